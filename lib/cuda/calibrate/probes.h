/* The work that calibration times. */
#ifndef SPLI_CUDA_CALIBRATE_PROBES_H
#define SPLI_CUDA_CALIBRATE_PROBES_H

#include "cuda/device/gpu.h"

enum {
    SPLI_PROBE_CHAIN = 64,     /* steps queued behind a long copy */
    SPLI_PROBE_MEMBERS = 1024, /* of a batch or a gathering */
    SPLI_PROBE_SMALL_BYTES = 1024,
    SPLI_PROBE_NODES = 256,
    SPLI_PROBE_PAGEABLE_COPIES = 4, /* pageable memory is this many long copies large, so that no cache holds it */
    SPLI_PROBE_JOINT_COPIES = 2     /* long ones of each GPU, when all copy at once */
};

/* One GPU's, in an array with one for each. Each way has a stream, and its half of the pinned and the device memory. */
typedef struct spli_rig {
    spl_status *status; /* the first failure of any rig, after which nothing more is issued */
    spli_gpu *gpu;
    size_t bytes; /* of a long copy */
    CUstream streams[2];
    CUevent start, end, handoff;
    char *pinned;
    char *pageable; /* only the first has it */
    CUdeviceptr device;
    CUfunction gather; /* NULL if the driver would not load it: the figures that need a kernel then stay as they are */
    CUgraphExec chain;
    int64_t staging_threads;
    const struct spli_rig *peer; /* to which its peer copies go */
} spli_rig;

typedef enum {
    SPLI_PROBE_UPLOAD,
    SPLI_PROBE_DOWNLOAD,
    SPLI_PROBE_DUPLEX_UPLOAD,
    SPLI_PROBE_DUPLEX_DOWNLOAD,
    SPLI_PROBE_SMALL_UPLOADS,
    SPLI_PROBE_SMALL_DOWNLOADS,
    SPLI_PROBE_KERNELS,
    SPLI_PROBE_WAITS,
    SPLI_PROBE_BATCH,
    SPLI_PROBE_GATHER,
    SPLI_PROBE_ROWS,
    SPLI_PROBE_REPLAY,
    SPLI_PROBE_PEER_COPY, /* those before it are of one GPU */
    SPLI_PROBE_SMALL_PEER_COPIES,
    SPLI_PROBE_JOINT_UPLOADS, /* these four are for the first rig */
    SPLI_PROBE_JOINT_DOWNLOADS,
    SPLI_PROBE_ONE_THREAD,
    SPLI_PROBE_ALL_THREADS
} spli_probe;

/* Medians; 0 where nothing was timed. */
typedef struct {
    double issue_ns, gpu_ns, wall_ns; /* wall: from the first call to an idle stream */
} spli_timing;

/* These need the first GPU current. A rig comes with `status`, `gpu`, `bytes` and `staging_threads`, and is otherwise
 * all zero. Close it after a failure too, once all have been drained. */
void spli_rig_open(spli_rig *r);
void spli_rig_drain(const spli_rig *r);
void spli_rig_close(spli_rig *r);
spli_timing spli_time_probe(spli_rig *r, spli_probe probe);

/* How many the probe of rows copies. */
size_t spli_probe_rows(const spli_rig *r);

#endif
