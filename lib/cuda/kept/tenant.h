/* A *tenant* is a run that has kept data, or any run of a context with a budget. Between its launches its arenas may be
 * taken for another run (room.h). So the keeper's lock guards them, its replay, and which executable it has. */
#ifndef SPLI_CUDA_KEPT_TENANT_H
#define SPLI_CUDA_KEPT_TENANT_H

#include "cuda/kept/needs.h"

typedef struct {
    spli_datum *datum;
    uint32_t buffer;
    bool writes;
} spli_kept_buffer;

typedef SPLI_ARRAY(spli_predecessor) spli_predecessors;

typedef struct {
    bool is_tenant;
    spl_run *previous, *next; /* among the keeper's */
    uint64_t used_at;

    /* The rest is the run's own. */
    SPLI_ARRAY(spli_kept_buffer) buffers;
    spli_needs needs; /* of its plan, if it has such buffers */
    spli_predecessors before;
    spli_pieces chosen;
    bool lacked_room; /* the GPU no longer had what the plan counted on */

    spl_run *_Atomic errands; /* newest first, while the launches that follow them may be under way */
    spl_run *older_errand;    /* these two are for an errand */
    int64_t served_ticket;
} spli_tenant;

/* Makes the run a tenant if it is to be one, and has its data join the context. */
spl_status spli_tenant_enter(spl_run *run);
/* Once all its launches are complete, also after a failure to enter. */
void spli_tenant_leave(spl_run *run);
/* Destroys the errands whose launches are complete. */
void spli_tenant_end_errands(spl_run *run);

/* These do nothing for other runs. */
void spli_tenant_lock(const spl_run *run);
void spli_tenant_unlock(const spl_run *run);

#endif
