/* Brief copies go by a kernel. On one stream, each change between a copy engine and the SMs idles the GPU for longer
 * than a small copy takes. A solver's iteration of three kernels and a download of 8 bytes shows it:
 *
 *     by the copy engine    kernel kernel kernel . . . copy      13 us
 *     by a kernel           kernel kernel kernel copy            10 us
 *
 * The kernel may stand in for a copy only if all of this holds:
 * - The plan has one stream, on the first GPU, with kernels on it. So it waits for the SMs anyway.
 * - The copy is one range, whose host memory is pinned at its own address: see spli_run_memory_check().
 * - It writes no device memory of the application's, which may be a `__constant__` that kernels must not write.
 *
 * The kernel is loaded in the background once a context has shown a use for it. Until then the engines serve. */
#ifndef SPLI_CUDA_STEPS_BRIEF_COPIES_H
#define SPLI_CUDA_STEPS_BRIEF_COPIES_H

#include "cuda/steps/state.h"

/* At the start of a launch, with the queue's `issue_lock`. True if the executable has only now got the kernel. */
bool spli_adopt_copy_kernel(const spli_inputs *inputs);
/* Whether the step goes by that kernel. If so, `range` gets its move. */
bool spli_is_brief_copy(const spli_inputs *inputs, const spli_step *step, spli_move *range);

#endif
