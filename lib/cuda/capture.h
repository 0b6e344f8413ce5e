/* Recording a run into the graph that the application is capturing. These need the GPU current and a stream that
 * is being captured, and recording needs the run's `call_lock`.
 *
 * The context's streams never join that capture, since other runs share them. The steps become a graph of their own,
 * and only once that is whole is it added, as one child node. So a refusal leaves the capture as it was.
 *
 * The application's graph may outlive the context. So it takes over the run's arena and spill area, and has none of the
 * library's kernels. The run gets new ones if it is launched again, so a run that is only recorded needs its memory
 * once. Its recordings in one capture follow each other, as launches do, and share that memory. */
#ifndef SPLI_CUDA_CAPTURE_H
#define SPLI_CUDA_CAPTURE_H

#include "cuda/run.h"

spl_status spli_run_record(spl_run *run, CUstream stream);
/* Makes the stream follow the run's latest recording, which must be in the same capture. */
spl_status spli_run_join_recording(const spl_run *run, CUstream stream);

#endif
