/* A run on a GPU is dear, so these note each disagreement and go on. A test ends with expect_all_held(). */
#ifndef TESTS_CONFORMANCE_EXPECT_H
#define TESTS_CONFORMANCE_EXPECT_H

#include "support/gpu.h"

enum { ANY_ERROR = -1 };

void expect_at(const char *file, int line, const char *what, int64_t found, int64_t wanted);
void expect_all_held(void);

#define expect_equal(found, wanted) expect_at(__FILE__, __LINE__, #found, (int64_t)(found), (int64_t)(wanted))
#define expect(call, wanted) expect_at(__FILE__, __LINE__, #call, gpu_driver()->call, wanted)
#define accepted(call) expect(call, CUDA_SUCCESS)
#define refused(call) expect(call, ANY_ERROR) /* where CUDA's documents do not say with which error */

CUstream new_stream(unsigned flags);
CUevent new_event(unsigned flags);
int *new_ints(size_t count); /* pinned zeros */
CUresult store(CUstream stream, int *to, int value);
CUresult hold(CUstream stream, int *flag); /* until gpu_open_gate(flag) */

#endif
