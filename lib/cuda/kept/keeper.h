/* What a context knows of its kept data, and of the runs that share its device memory.
 *
 * A *datum* is a handle that has joined the context. A *replica* is a box of its bytes in a device block of its own,
 * on one of the GPUs, which any run may adopt. These hold between launches, counting each launch as done once it is
 * published:
 *
 * - A replica that is not stale has the newest value of all its bytes.
 * - So has the host, but for the *dirty* boxes of the replicas. Only a plan that writes its entries on two GPUs alike
 *   leaves another replica fresh in those bytes.
 *
 * Everything here needs the keeper's lock and the first GPU current, unless it says otherwise. */
#ifndef SPLI_CUDA_KEPT_KEEPER_H
#define SPLI_CUDA_KEPT_KEEPER_H

#include "cuda/kept/lock.h"

/* Some bytes of a datum, and where they lie in a device block. The two boxes have one shape. */
typedef struct {
    spli_box host, device;
} spli_part;

typedef struct spli_replica {
    struct spli_datum *datum;
    spli_part part;
    spli_block block;
    uint32_t gpu;
    uint64_t serial; /* tells it from one that had its address before */
    uint64_t used_at;
    SPLI_ARRAY(spli_part) dirty;
    spli_launch *filler; /* the errand that uploads it, until that is known to have ended */
    bool is_stale;
    bool is_filling;      /* these two only while a launch is admitted */
    size_t boxes_to_come; /* that it will make dirty */
} spli_replica;

typedef SPLI_ARRAY(spli_replica *) spli_replicas;

typedef struct spli_datum {
    struct spli_keeper *keeper;
    const spl_data *name; /* NULL once the handle is destroyed */
    char *host;
    int64_t bytes;
    unsigned references;    /* the keeper's, and those of runs and of threads that wait */
    spli_replicas replicas; /* by their first byte */

    spli_launch *writer;               /* the newest; it follows all launches before it */
    SPLI_ARRAY(spli_launch *) readers; /* since then: the newest of each run */
    spli_launch *download;             /* one of those, which brings all that is dirty home */
    uint64_t changed_at;
    bool is_written;   /* by some graph that has been prepared */
    bool is_unfetched; /* a launch has written it since the application last had it */
    bool is_lost;
    spl_region in_errand; /* its host memory in the last errand's graph */
} spli_datum;

typedef struct {
    const spli_datum *datum; /* only compared: a later one at its address has changed since */
    spli_part part;
    uint32_t gpu;
} spli_leftover;

/* Of the newest launch of any tenant, if that was a submit which streamed kept data: see leftovers.h. */
typedef struct {
    uint64_t graph; /* a hash; 0 if it was not */
    uint64_t prefetched_at;
    SPLI_ARRAY(spli_leftover) prefetched;
    unsigned pause; /* so many such submits are yet to do without prefetching */
} spli_leftovers;

typedef struct spli_keeper {
    spl_context *context;
    spli_gpu *gpu; /* the first */
    spli_queue *queue;
    int64_t budget_bytes;   /* of each GPU; 0 for none. It never changes, and needs no lock */
    atomic_size_t users;    /* data and tenants. With none, other runs need no lock either */
    _Atomic uint64_t joins; /* counts the data that has joined */

    spli_fair_lock lock;
    uint64_t clock;                /* for the `_at` fields. It moves when memory changes hands or goes stale */
    SPLI_ARRAY(spli_datum *) data; /* by host address. The handles' lock is enough to look at their memory */
    int64_t longest_bytes;         /* that any of those has had */
    struct spli_tenant *tenants;   /* see tenant.h */
    int64_t replica_footprints[SPLI_MAX_GPUS]; /* see spli_footprint() */
    spli_leftovers leftovers;

    /* What the tenants could have of each GPU when CUDA was last asked, or 0; and whether that held no plan back. These
     * need no lock. */
    _Atomic int64_t usable_bytes;
    atomic_bool is_ample;
} spli_keeper;

/* These two need no lock. Only a keeper without data or tenants may be freed. */
void spli_keeper_init(spli_keeper *keeper, spl_context *context, spli_gpu *gpu, spli_queue *queue,
                      int64_t budget_bytes);
void spli_keeper_free(spli_keeper *keeper);

/* The next datum that has some of this memory, or NULL. The cursor starts at SIZE_MAX. */
spli_datum *spli_next_datum_in(const spli_keeper *keeper, const char *host, int64_t bytes, size_t *cursor);

/* Gives a new reference to the datum of a kept buffer, which joins the context if it has not yet. */
spl_status spli_datum_join(spli_keeper *keeper, const spli_program *program, uint32_t buffer, bool writes,
                           spli_datum **datum);
void spli_datum_release(spli_datum *datum);
/* Takes in the failures that are known by now, without waiting. */
void spli_datum_review(spli_datum *datum);
/* Waits for all its launches, and then reviews it. It fails only by stepping aside. */
spl_status spli_datum_await(spli_datum *datum);
/* These two need the queue's `lock` too, and the first needs room among the readers. */
void spli_datum_add_reader(spli_datum *datum, spli_launch *launch);
void spli_datum_set_writer(spli_datum *datum, spli_launch *launch);
void spli_datum_make_stale(spli_datum *datum);
/* Takes an awaited datum without replicas out of the context. */
void spli_datum_leave(spli_datum *datum, bool is_lost, bool ends_handle);

/* These two need no lock. */
spl_status spli_refuse_lost(const char *subject);
spl_status spli_refuse_unknown_handle(void);

/* Where the replicas of a datum that start at `offset` or later begin. */
size_t spli_first_replica_from(const spli_datum *datum, int64_t offset);
/* A new one, which is stale. */
spl_status spli_replica_create(spli_datum *datum, uint32_t gpu, const spli_part *part, uint64_t now,
                               spli_replica **replica);
/* Its datum must have been awaited. */
void spli_replica_free(spli_replica *replica);

#endif
