/* What all launches of a context share: the locks, and the list of those that wait for the issuer.
 * Locks are taken in this order: a run's `call_lock`, the keeper's, the staging pool's, `issue_lock`, `lock`. Those of
 * the lanes, the GPU, its pools, a worker and the machine come last, and never two at once. */
#ifndef SPLI_CUDA_LAUNCH_QUEUE_H
#define SPLI_CUDA_LAUNCH_QUEUE_H

#include "base/error.h"
#include "base/threads.h"

typedef struct spli_launch spli_launch;

typedef struct spli_queue {
    pthread_mutex_t issue_lock; /* held while anything is put on the context's streams, callbacks included */
    const struct spli_queue *issuing_before; /* the queue whose callback took issue_lock, if any */
    atomic_int urgent_waiters;               /* threads that want it for an urgent launch */

    pthread_mutex_t lock;   /* launches and their lists, the runs' histories, and the staging ranges */
    pthread_cond_t changed; /* a launch has been issued */
    spli_launch *last_submit, *spare_launches;
    spli_launch *_Atomic first_deferred; /* what the issuer has yet to issue, oldest first */
    spli_launch *last_deferred;
    atomic_bool in_pass; /* a thread is going through that list, and no other may */
    uint64_t passes;     /* counts those */
    spli_bell bell;      /* tells the issuer that something has happened which a launch may be waiting for */
    struct spli_crew *_Atomic staging_crew; /* once a plan has staged */
    int cores;                              /* that the process may use, which decides how long threads spin */
} spli_queue;

void spli_queue_init(spli_queue *queue);
void spli_queue_free(spli_queue *queue);

void spli_issue_lock(spli_queue *queue, bool urgent);
bool spli_issue_try_lock(spli_queue *queue);
void spli_issue_unlock(spli_queue *queue);
/* Between two steps of a long launch: lends the lock to the urgent launches that wait for it. */
void spli_issue_give_way(spli_queue *queue);

/* Marks the calling thread as one of the queue's workers. */
void spli_serve(const spli_queue *queue);
/* Whether this thread is inside one of the queue's calls or host tasks, where waiting for it could never end. */
bool spli_in_callback(const spli_queue *queue);

#endif
