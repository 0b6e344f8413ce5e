/* What lasts from one routine to the next. */
#ifndef SPLI_LINALG_HANDLE_H
#define SPLI_LINALG_HANDLE_H

#include <stdbool.h>
#include <streamplan/linalg.h>

#include "linalg/failure.h"

/* Pinned memory that grows on demand. */
typedef enum { SPLI_INFOS, SPLI_VECTOR, SPLI_DIAGONAL_BLOCKS, SPLI_SCREENS, SPLI_SCRATCHES } spli_scratch;

enum { SPLI_LA_MOST_GPUS = 8 };

typedef struct spli_lanes spli_lanes;
typedef struct spli_kept_memory spli_kept_memory;

struct spl_linalg {
    spl_linalg_desc desc; /* with its defaults filled in; a dry run has no context */
    spl_context *own_context;
    spl_machine *own_machine;
    spli_lanes *lanes;
    spli_kept_memory *kept; /* a list */
    spli_failure failure;
    struct {
        int device;
        size_t free_bytes;
    } gpus[SPLI_LA_MOST_GPUS];          /* when that was last asked */
    _Atomic int64_t first_large_column; /* of the LU under way, as far as it is known: see overflow.h */
    spl_plan *plan;
    struct {
        void *at;
        size_t bytes;
    } scratch[SPLI_SCRATCHES];
};

const spl_machine *spli_la_machine(const spl_linalg *linalg);
/* The status for a run that may have begun. SPL_NO_MEMORY and its like would promise that no matrix has changed. */
spl_status spli_la_late_failure(spl_status status);
spl_status spli_la_run_once(spl_context *context, const spl_graph *graph, spl_stream after);
/* Calls the function for one GPU after another, with that device current, which only a task has. Its `user` is
 * `linalg`. */
spl_status spli_la_run_on_devices(spl_linalg *linalg, spl_callback_desc callback);
/* NULL if memory runs out. Growing loses the contents. */
void *spli_la_scratch(spl_linalg *linalg, spli_scratch which, size_t bytes);

#endif
