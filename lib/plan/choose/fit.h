/* Whether a graph fits its budget. That is settled before the search, and with no look at the costs, so no measurement
 * can turn a program that works into one that is refused.
 *
 * The candidates form a series that follows from the graph and the options alone: the loops whole; then cut into 2, 4,
 * 8, ... pieces, with skew and without; then each buffer as one live range; then, for a near miss, the small counts in
 * between; and last, those counts with private copies (tile/private.h), with every loop cut, and with whole transfers.
 * Each is listed in every order that ignores costs (place/placer.h), and placed tightly (place/tight.h). The graph fits
 * if one of them does. The budget only says what to leave out, so what fits one budget fits every larger one.
 *
 * Take a loop that reads 64 MB and writes 64 MB. It needs 128, 64, 32 and 16 MB in 1, 2, 4 and 8 pieces, so in a budget
 * of 20 MB the series ends at 8. A budget of 8 bytes would lead it on to the limit of 2^20 tiles, which takes seconds.
 * So once a candidate is large, the trend decides: the need halves each time, and will end at 128 bytes, which is too
 * much. The same trend gives the least budget for the refusal: 896 bytes, with room for alignment. For a budget of 1000
 * bytes it skips the counts that must need more.
 *
 * The trend cannot see gaps and alignment. So before a very large candidate is built, a sample of it is: the first few
 * tiles of each loop. With a halo, the first 1024 of those 2^20 tiles need 836 bytes, so a budget of 600 is refused. */
#ifndef SPLI_PLAN_CHOOSE_FIT_H
#define SPLI_PLAN_CHOOSE_FIT_H

#include "plan/choose/evaluate.h"
#include "plan/place/refusal.h"

typedef struct {
    bool fits;
    spli_tiling tiling; /* if it fits: with this and `whole_buffers`, some placer that ignores costs does */
    bool whole_buffers;
    bool is_cut_to_fit;   /* the loops do not fit whole. The evaluator then holds `tiling` */
    spli_refusal refusal; /* if it does not */
} spli_fit;

/* `evaluator` is this problem's. A caller that has a plan already may set `most_steps` below INT64_MAX. That cuts the
 * series short, and leaves out the slow ways to list and a refusal's least budget. */
spl_status spli_find_fit(const spli_problem *problem, const spli_loops *loops, spli_evaluator *evaluator,
                         int64_t most_steps, spli_fit *fit);

#endif
