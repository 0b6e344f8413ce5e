/* One GPU: its primary CUDA context, and all that the library keeps there between runs. */
#ifndef SPLI_CUDA_DEVICE_GPU_H
#define SPLI_CUDA_DEVICE_GPU_H

#include <stdatomic.h>

#include "cuda/device/background.h"
#include "cuda/device/pools.h"
#include "machine/device.h"

enum { SPLI_ADMITTED_LAUNCHES = 64 };

typedef struct {
    int ordinal;
    CUdevice handle;
    CUcontext cuda;
    spli_device device;
    int high_priority; /* of streams */
    atomic_bool has_urgent_lanes;
    spli_pools pools;
    spli_background background;  /* for the gathering kernel and for graphs */
    _Atomic int64_t ample_bytes; /* what plans could use when CUDA was last asked; 0 if that held one back */
    _Atomic uint64_t admitted[SPLI_ADMITTED_LAUNCHES]; /* see steps/attributes.c */
    atomic_uint admissions;

    pthread_mutex_t lock; /* for setting what follows, each of which is set once */
    spli_error lost;      /* the fault that ruined the CUDA context */
    atomic_bool is_lost;
    CUstream idle_stream;

    pthread_mutex_t gather_lock; /* held while the kernel loads */
    CUlibrary gather_library;
    _Atomic CUfunction gather, copy; /* NULL until they are loaded */
    atomic_bool lacks_gather;        /* the driver would not load it */
    atomic_bool was_gather_wanted;
    atomic_uint launches_without_copy;
    spli_background_job gather_job;
    CUlibrary while_library; /* these two with `gather_lock` too */
    _Atomic CUfunction while_test;
} spli_gpu;

/* Loads the driver if need be. `kept_bytes` is as in spl_context_desc. After a failure there is nothing to close. */
spl_status spli_gpu_open(spli_gpu *gpu, size_t ordinal, size_t kept_bytes);
void spli_gpu_close(spli_gpu *gpu);
/* The ordinal of the GPU that was opened last, or 0. */
int spli_latest_device(void);

/* As spli_scope_enter(), but refuses a GPU that is lost, and leaves no scope open if it fails. */
spl_status spli_gpu_enter(spli_gpu *gpu, spli_scope *scope);
/* Passes `status` on. If the thread's error is a fault that ruins the CUDA context, marks the GPU lost. */
spl_status spli_gpu_note(spli_gpu *gpu, spl_status status);
/* Keeps the thread's error as the one that every later prepare and launch returns. */
void spli_gpu_lose(spli_gpu *gpu);

/* For a launch that would gather so many pieces: loads the kernel in the background, if it is worth it. */
void spli_gpu_want_gather(spli_gpu *gpu, size_t pieces);
/* For a launch that would use the copying kernel, likewise. Gives it once it is loaded, and NULL until then. */
CUfunction spli_gpu_want_copy(spli_gpu *gpu);

/* These create what they give on first use, and need the GPU current. */
/* See gather.h. Gives NULL if the driver cannot load it, as when it may not compile PTX. That is for good, unless it
 * only lacked memory. */
spl_status spli_gpu_gather(spli_gpu *gpu, CUfunction *kernel);
/* See while_test.h. */
spl_status spli_gpu_while_test(spli_gpu *gpu, CUfunction *kernel);
/* A stream that never gets work. */
spl_status spli_gpu_idle_stream(spli_gpu *gpu, CUstream *stream);

#endif
