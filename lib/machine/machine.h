/* A machine: what things cost. Rates are in GB/s, which is also bytes a nanosecond. */
#ifndef SPLI_MACHINE_MACHINE_H
#define SPLI_MACHINE_MACHINE_H

#include <pthread.h>

#include <streamplan/streamplan.h>

#include "machine/learned.h"

/* One compute stream for what fills the GPU, and 32 for what does not. */
enum { SPLI_MAX_COMPUTE_STREAMS = 33, SPLI_MAX_HOST_THREADS = 256, SPLI_MAX_STAGING_THREADS = 32 };

typedef struct {
    double gb_per_s, duplex_gb_per_s;
    double latency_us; /* how long the engine is held by a copy beyond its bytes */
} spli_link;

/* Out of each GPU to the others. With a rate of 0 there is none, and bytes go through the host. */
typedef struct {
    double gb_per_s, latency_us;
} spli_peer_link;

/* "overheads": "none" makes all of them zero. */
typedef struct {
    double launch_us;       /* the issuing thread's time for a kernel or call */
    double copy_issue_us;   /* ... for a copy or fill */
    double event_us;        /* ... for recording an event and waiting for it on another stream */
    double kernel_gap_us;   /* how long a stream is held by a kernel, call or device copy beyond its cost */
    double wait_us;         /* from a step's end to the start of one on another stream that waits for it */
    double handover_us;     /* the same where either step runs on a host thread */
    double batch_copy_us;   /* for each member of a batch call */
    double gather_copy_us;  /* for each member of a gathering kernel */
    double row_us;          /* the least time of one row of a 2-D or 3-D copy over the link */
    double graph_node_us;   /* in a CUDA Graph: what a node adds to its chain, in place of kernel_gap_us */
    double graph_issue_us;  /* ... the least time of a node, however many chains run side by side */
    double graph_update_us; /* ... the issuing thread's time for giving a kernel's node new arguments */
    double graph_build_us;  /* ... for building, instantiating and uploading a node */
    double far_row_us;      /* as row_us, where the rows lie 128 KiB or more apart in host memory */
} spli_overheads;

struct spl_machine {
    char name[128];
    char source[256]; /* measured, or from a data sheet */
    int64_t sms, threads_per_sm, blocks_per_sm, shared_bytes_per_sm;
    int64_t copy_engines, memory_bytes;
    int64_t host_threads;                   /* for host tasks */
    int64_t staging_threads, staging_bytes; /* the threads and the pinned pool that move pageable memory */
    spli_link h2d, d2h;
    int64_t gpus; /* that are all as described here, each with those links */
    spli_peer_link peer;
    double host_gb_per_s;    /* bounds the links of all GPUs together, in each direction; 0: nothing does */
    double device_gb_per_s;  /* bytes read plus bytes written */
    double gflops;           /* the peak in single precision */
    double half_gflops;      /* that of dense 16-bit matrix products; 0 if it is to be derived */
    double thread_gb_per_s;  /* one thread's memcpy to or from pinned memory */
    double staging_gb_per_s; /* all staging threads together */
    spli_overheads overheads;
    spli_learned *learned; /* may be NULL */
    /* NULL but for a context's own machine, whose rates and learned costs any launch may change while the application
     * reads it. Then this guards those. */
    pthread_mutex_t *lock;
};

/* A measured rate, held within what a machine file takes. */
static inline double spli_sane_rate(double gb_per_s)
{
    if (gb_per_s > 1e6)
        return 1e6;
    return gb_per_s > 1e-3 ? gb_per_s : 1e-3;
}

/* A sixteenth of a staging pool, in whole MiB, is left to urgent launches: else they would wait for a large one. */
static inline int64_t spli_ordinary_staging_bytes(int64_t pool_bytes)
{
    return pool_bytes - (pool_bytes / 16 >> 20 << 20);
}

/* NULL if there is none of that name; the default one for NULL. */
const spl_machine *spli_builtin_machine(const char *name);
/* The built-in that a GPU's name mentions, as "NVIDIA H100 NVL" does the h100; or NULL. */
const spl_machine *spli_builtin_in(const char *name);
/* These two take the machine's lock, if it has one. */
spl_status spli_machine_copy(const spl_machine *machine, spl_machine **copy);
/* If `*machine` may change, points it to a new `*copy`, which is otherwise NULL. */
spl_status spli_machine_hold_still(const spl_machine **machine, spl_machine **copy);

#endif
