#include "conformance/expect.h"

#include <inttypes.h>

static int disagreements;

void expect_at(const char *file, int line, const char *what, int64_t found, int64_t wanted)
{
    if (wanted == ANY_ERROR ? found != CUDA_SUCCESS : found == wanted)
        return;
    disagreements++;
    (void)fprintf(stderr, "%s:%d: %s gave %" PRId64 ", not %" PRId64 "%s\n", file, line, what, found, wanted,
                  wanted == ANY_ERROR ? " (any error)" : "");
}

void expect_all_held(void)
{
    const int count = disagreements;
    disagreements = 0;
    ck_assert_msg(count == 0, "%d expectations failed", count);
}

CUstream new_stream(unsigned flags)
{
    CUstream stream;
    assert_cuda(StreamCreate(&stream, flags));
    /* Loading a kernel may wait for the GPU, so it must not happen behind a closed gate or under capture. */
    assert_cuda(FuncLoad(gpu_function(&kernel_store)));
    assert_cuda(FuncLoad(gpu_function(&kernel_gate)));
    return stream;
}

CUevent new_event(unsigned flags)
{
    CUevent event;
    assert_cuda(EventCreate(&event, flags));
    return event;
}

int *new_ints(size_t count)
{
    return memset(gpu_alloc_pinned(count * sizeof(int)), 0, count * sizeof(int));
}

CUresult store(CUstream stream, int *to, int value)
{
    return gpu_launch(&kernel_store, 1, 1, stream, (void *[]){(void *)&to, &value, &(int){0}});
}

CUresult hold(CUstream stream, int *flag)
{
    return gpu_launch(&kernel_gate, 1, 1, stream, (void *[]){(void *)&flag});
}
