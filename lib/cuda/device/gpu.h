/* One GPU: its primary CUDA context, and all that the library keeps there between runs. A context has an array of them,
 * in which a device may come twice. Its calls run with the first current, and visit the others. */
#ifndef SPLI_CUDA_DEVICE_GPU_H
#define SPLI_CUDA_DEVICE_GPU_H

#include <stdatomic.h>

#include "cuda/device/background.h"
#include "cuda/device/pools.h"
#include "machine/device.h"

enum { SPLI_ADMITTED_LAUNCHES = 64 };

/* Some entries of that array: a bit for each. */
typedef uint8_t spli_gpu_set;
#define SPLI_ANY_GPU ((spli_gpu_set)UINT8_MAX)

static inline spli_gpu_set spli_only_gpu(uint32_t index)
{
    return (spli_gpu_set)(1U << index);
}

static inline spli_gpu_set spli_gpus_below(uint32_t count)
{
    return (spli_gpu_set)((1U << count) - 1);
}

static inline bool spli_has_gpu(spli_gpu_set set, uint32_t index)
{
    return (unsigned)set >> index & 1U;
}

/* The set must not be empty. */
static inline uint32_t spli_lowest_gpu(spli_gpu_set set)
{
    return (uint32_t)__builtin_ctz(set);
}

typedef struct {
    uint32_t index, count; /* in that array */
    spli_gpu_set twins;    /* the entries that are this device, itself included */
    uint32_t sharers;      /* how many those are */
    int ordinal;
    CUdevice handle;
    CUcontext cuda;
    CUcontext visited; /* for spli_visit(): `cuda`, or NULL if it is the only one */
    spli_device device;
    int high_priority; /* of streams */
    atomic_bool has_urgent_lanes;
    spli_pools pools;
    spli_background background;  /* for the gathering kernel and for graphs */
    _Atomic int64_t ample_bytes; /* what plans could use when CUDA was last asked; 0 if that held one back */
    _Atomic uint64_t admitted[SPLI_ADMITTED_LAUNCHES]; /* see steps/attributes.c */
    atomic_uint admissions;

    pthread_mutex_t lock; /* for what follows. All but the last are set once */
    spli_error lost;      /* the fault that ruined the CUDA context */
    atomic_bool is_lost;
    atomic_bool is_stuck; /* see drain.h */
    CUstream idle_stream; /* one of several has it from the start */
    SPLI_ARRAY(CUstream) streams;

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

/* Loads the driver if need be, and gives the array. `kept_bytes` is as in spl_context_desc. After a failure there is
 * nothing to close. */
spl_status spli_gpus_open(const int64_t *ordinals, uint32_t count, size_t kept_bytes, spli_gpu **gpus);
void spli_gpus_close(spli_gpu *gpus);

static inline spli_gpu *spli_first_gpu(spli_gpu *gpu)
{
    return gpu - gpu->index;
}

/* Whether an earlier entry is the same device. */
static inline bool spli_gpu_is_repeated(const spli_gpu *gpu)
{
    return spli_lowest_gpu(gpu->twins) != gpu->index;
}

/* For messages: "GPU 1", or "GPU 1 (device 3)" where CUDA has another number for it. */
typedef struct {
    char text[48];
} spli_gpu_name;
spli_gpu_name spli_name_gpu(const spli_gpu *gpu);
/* " on " and that name; or nothing if it is the only one. */
spli_gpu_name spli_on_which_gpu(const spli_gpu *gpu);

/* Its part of the device's memory. */
static inline int64_t spli_gpu_memory_bytes(const spli_gpu *gpu)
{
    return gpu->device.memory_bytes / gpu->sharers;
}

/* As spli_free_memory(), but entries that share a device each get their part of what is free. */
spl_status spli_gpu_free_memory(spli_gpu *gpu, int64_t *free_bytes, int64_t *kept_bytes);
/* The ordinal of the GPU that was opened last, or 0. */
int spli_latest_device(void);

/* As spli_scope_enter(), but refuses a GPU that is lost, and leaves no scope open if it fails. */
spl_status spli_gpu_enter(spli_gpu *gpu, spli_scope *scope);
/* Passes `status` on. If the thread's error is a fault that ruins the CUDA context, marks the GPUs lost. */
spl_status spli_gpu_note(spli_gpu *gpu, spl_status status);
/* Keeps the thread's error as the one that every later prepare and launch returns, on all of the GPUs. */
void spli_gpu_lose(spli_gpu *gpu);

/* For a launch that would gather so many pieces: loads the kernel in the background, if it is worth it. */
void spli_gpu_want_gather(spli_gpu *gpu, size_t pieces);
/* For a launch that would use the copying kernel, likewise. Gives it once it is loaded, and NULL until then. */
CUfunction spli_gpu_want_copy(spli_gpu *gpu);

/* A stream that does not wait for the legacy stream, and lasts until the GPU is closed. It needs the GPU current, or
 * one of several. */
spl_status spli_gpu_create_stream(spli_gpu *gpu, int priority, CUstream *stream);

/* These create what they give on first use. They need the GPU current, or one of several. */
/* See gather.h. Gives NULL if the driver cannot load it, as when it may not compile PTX. That is for good, unless it
 * only lacked memory. */
spl_status spli_gpu_gather(spli_gpu *gpu, CUfunction *kernel);
/* See while_test.h. */
spl_status spli_gpu_while_test(spli_gpu *gpu, CUfunction *kernel);
/* A stream that never gets work. */
spl_status spli_gpu_idle_stream(spli_gpu *gpu, CUstream *stream);

#endif
