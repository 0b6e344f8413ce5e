/* Partners: which loop's tiles a copy or fill is cut to match.
 *
 * A tile can start early only if its own bytes arrive early. So a transfer looks, among the tiled regions of the same
 * buffer, for the next that uses what it writes (its consumer), or the last that used what it reads (its producer).
 *
 *     h2d(x)                         its partner is blur's region of x
 *     blur: in each(x), out each(y)
 *     d2h(y)                         its partner is blur's region of y
 *
 * One transfer may serve several regions. If x has 1000 bytes, and one loop runs over bytes 0 to 400 and another over
 * the rest, the upload has two shares, which start at 0 and at 400. Each is cut to match its own loop.
 *
 * The choice of a partner affects speed alone: see cut.h. */
#ifndef SPLI_PLAN_TILE_PARTNERS_H
#define SPLI_PLAN_TILE_PARTNERS_H

#include "base/sort.h"
#include "graph/sides.h"

/* A loop's region with `each`. */
typedef struct {
    uint32_t side;
    uint32_t use;      /* in the program's uses */
    uint32_t loop;     /* counting the loops in declared order */
    uint32_t position; /* among all uses: its own, or that of the device copy which carries its cut to this side */
} spli_tiled_use;
typedef SPLI_ARRAY(spli_tiled_use) spli_tiled_uses;

/* Sorts the uses by side and then by position, as the functions below need them. A device copy between like regions
 * of two buffers adds one at its far end, so that the transfers there are cut too. */
bool spli_index_tiled_uses(const spli_program *program, spli_tiled_uses *uses);

/* The nearest tiled use of the same bytes before, or after, one end of a copy or fill. NULL if there is none. */
const spli_tiled_use *spli_tiled_use_before(const spli_program *program, const spli_tiled_uses *uses,
                                            const spli_task *copy, uint32_t end);
const spli_tiled_use *spli_tiled_use_after(const spli_program *program, const spli_tiled_uses *uses,
                                           const spli_task *copy, uint32_t end);

/* The tiled use whose cut a copy or fill should follow, or NULL. `end` becomes the task's use that meets it. */
const spli_tiled_use *spli_partner_of(const spli_program *program, const spli_tiled_uses *uses, uint32_t task,
                                      uint32_t *end);

/* The copy that takes a transfer's bytes from where a loop may have left them: itself, unless it is an upload of what
 * another GPU has just downloaded, as GPUs with no link pass data on. */
const spli_task *spli_first_leg(const spli_program *program, const spli_task *copy);

/* Whether a copy between two GPUs moves only the edge of a loop's region, as for a halo. Such a copy does not make the
 * loops at its ends one pipeline: each GPU overlaps its own copies and kernels. */
bool spli_passes_only_an_edge(const spli_program *program, const spli_task *first_leg, const spli_task *copy,
                              const spli_tiled_use *partner);

/* By address. `key` is where a share starts among the transfer's bytes, and `index` its tiled use. */
typedef struct {
    spli_keyed *at;
    size_t count, capacity;
    size_t further; /* over all transfers so far: shares beyond each one's first, which are rationed */
} spli_shares;

/* Replaces what `shares` held. None if the transfer has no partner, and at most one unless both its ends are
 * contiguous. `end` becomes the task's use that meets them. */
bool spli_find_shares(const spli_program *program, const spli_tiled_uses *uses, uint32_t task, uint32_t *end,
                      spli_shares *shares);

#endif
