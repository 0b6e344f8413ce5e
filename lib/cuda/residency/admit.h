/* Starting a tenant's launch. All but the last step happen under the keeper's lock, so launches that share data are
 * ordered as they got that. The first two may step aside (kept/lock.h), and then it all starts again.
 *
 * 1. Its entries adopt replicas, and others go home where they must (adopt.h).
 * 2. It gets room for its arenas and for the replicas that it lacks (room.h).
 * 3. An errand uploads what is stale, behind all that the launch itself follows.
 * 4. It is published behind that errand, the writers of its data, and the readers of what it writes.
 * 5. It is issued.
 *
 * If everything is in place, the first three find nothing to do and call no CUDA. If the keeper's clock has stood still
 * since the run's last launch, the first two are skipped. */
#ifndef SPLI_CUDA_RESIDENCY_ADMIT_H
#define SPLI_CUDA_RESIDENCY_ADMIT_H

#include "cuda/launch/start.h"
#include "cuda/run.h"

/* As spli_start_launch(), for a run that is bound but for its resident data. */
spl_status spli_tenant_launch(spl_run *run, const spli_launch_request *request, int64_t *ticket);
/* Only takes the memory for that, and uploads nothing. */
spl_status spli_tenant_move_in(spl_run *run);

#endif
