/* A context's CUDA streams and worker threads, each made when a plan first needs it. */
#ifndef SPLI_CUDA_LAUNCH_LANES_H
#define SPLI_CUDA_LAUNCH_LANES_H

#include "cuda/launch/crew.h"

enum { SPLI_MAX_CALL_QUEUES = 32, SPLI_MAX_HOST_QUEUES = 1024 }; /* in one context */

/* The values of spl_frame.stream_index: for compute streams, for queues of calls, and for urgent compute streams.
 * Each further GPU has as many again. */
enum {
    SPLI_FIRST_QUEUE_INDEX = SPLI_MAX_COMPUTE_STREAMS,
    SPLI_FIRST_URGENT_INDEX = SPLI_FIRST_QUEUE_INDEX + SPLI_MAX_CALL_QUEUES,
    SPLI_STREAM_INDICES = SPLI_FIRST_URGENT_INDEX + SPLI_MAX_COMPUTE_STREAMS
};

/* No plan has this stream. Launches that use threads end on it. */
#define SPLI_JOIN_STREAM ((spli_stream){.kind = SPLI_STREAM_COPY, .index = UINT64_MAX})

typedef struct {
    spli_queue *queue;
    pthread_mutex_t lock;
    SPLI_ARRAY(spli_lane *) all;
    SPLI_ARRAY(spli_crew *) crews; /* the queue's staging crew is one of them */
} spli_lanes;

void spli_lanes_init(spli_lanes *lanes, spli_queue *queue);
/* No launch may be under way. */
void spli_lanes_free(spli_lanes *lanes);

/* The lane for one of a plan's streams. Threads serve every GPU.
 * Urgent runs have lanes apart from the others, but for queues, whose order holds across all runs. */
spl_status spli_lane_for(spli_lanes *lanes, spli_gpu *gpu, spli_stream key, bool urgent, spli_lane **lane);
/* Of the first `threads` for host tasks, the one that the fewest executables use. */
uint64_t spli_quietest_host_thread(spli_lanes *lanes, uint64_t threads);

#endif
