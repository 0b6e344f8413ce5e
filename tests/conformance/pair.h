/* Two contexts, each with a stream, a function and memory of its own. The first is current between calls. */
#ifndef TESTS_CONFORMANCE_PAIR_H
#define TESTS_CONFORMANCE_PAIR_H

#include "conformance/expect.h"

enum { MEMBER_INTS = 64, MEMBER_BYTES = MEMBER_INTS * sizeof(int) };

typedef struct {
    CUcontext context;
    CUdevice device;
    CUstream stream;
    CUevent event;      /* with timing */
    CUfunction store;   /* kernel_store */
    CUdeviceptr memory; /* MEMBER_INTS zeros */
} member;

bool needs_two_gpus(void); /* see skips_without() */
/* The second is device 1's primary context. Where there is only one GPU, it is another context of that. */
void open_pair(member pair[2]);
void close_pair(const member pair[2]);   /* and expect_all_held() */
void abandon_pair(const member pair[2]); /* likewise, where a context is ruined and the process about to end */
void use(const member *current);
CUresult launch_store(CUfunction function, CUstream stream, CUdeviceptr to, int value);
int read_int(const member *owner, CUdeviceptr at);

#endif
