/* An *alias* is a plain buffer in the host memory of kept data. A launch that uses one is refused while that memory may
 * be stale. One that writes it makes the GPU's copies stale, as spl_data_changed() would. */
#ifndef SPLI_CUDA_RESIDENCY_ALIASES_H
#define SPLI_CUDA_RESIDENCY_ALIASES_H

#include "cuda/run.h"

/* Before each launch of a bound run. It takes the keeper's lock only if the run has an alias. */
spl_status spli_check_aliases(spl_run *run);
/* Before a recording, whose launches the library does not see. */
spl_status spli_check_no_alias(const spl_run *run);

#endif
