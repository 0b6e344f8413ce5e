/* Contents: where the newest value of each byte of the automatic buffers lies, and the copies that take it to where a
 * task needs it.
 *
 * A unit has a list of pieces that do not overlap. A piece is on the GPU, or is owed to the host, or both. The host has
 * every other byte. For a buffer of 300 bytes:
 *
 *     task                      copies                          pieces afterwards
 *     0  kernel reads [0, 200)  upload [0, 200)                 [0, 200) on the GPU
 *     1  kernel writes [100, 300)                               [0, 100) on the GPU; [100, 300) too, and owed
 *        the unit is evicted                                    [100, 300) owed
 *     2  host writes [200, 300)                                 [100, 200) owed
 *        the launch ends        download [100, 200), after 1
 *
 * A debt is paid only once someone needs it, so a value that is overwritten never travels. But its download stands
 * right after the task that wrote it. There it overlaps the most work, and holds no memory that an eviction has freed.
 *
 * Every launch starts with no pieces and ends with no debts, but for two kinds of unit:
 *
 * - Scratch owes its bytes to the spill area, and its debts lapse at the end.
 * - A resident unit is on the GPU throughout, and its debts outlast the launch. So what a host task reads of it before
 *   the GPU writes is downloaded first, and what a host task writes is uploaded at once.
 *
 * With several GPUs, a shared unit (sharing.h) also looks at the pieces of those that overlap it. A write makes them
 * void, so only the last writer of a byte can owe it. A read takes from them what it can (peers.h), and has their debts
 * paid for the rest. With a peer link:
 *
 *     task                        copies                      GPU 0                     GPU 1
 *     0  GPU 0 writes [0, 100)                                [0, 100), owed
 *     1  GPU 1 reads [96, 200)    [96, 100) from GPU 0,       [0, 100), owed            [96, 200)
 *                                 and upload [100, 200)
 *     2  GPU 1 writes [98, 200)                               [0, 98), owed             [96, 98); [98, 200), owed
 *
 * If a resident unit shares written bytes, it is followed like any other. It starts on its GPU and owed, and ends with
 * a read of all of it, which takes over the debts of those that do not reside. */
#ifndef SPLI_PLAN_INFER_CONTENTS_H
#define SPLI_PLAN_INFER_CONTENTS_H

#include "plan/infer/peers.h"

/* It stands just before a task that reads its bytes, or just after the one that wrote them. */
typedef struct {
    spli_box box;
    int64_t spill_at; /* if it uses the spill area: where its first byte lies there */
    uint32_t unit;    /* SPLI_NONE for the first half of a declared copy between GPUs with no link */
    uint32_t source;  /* of a peer copy, which counts as up: the unit that it reads. Else SPLI_NONE */
    uint32_t task;
    uint8_t direction;
    bool follows_task;
    bool is_compact_in_spill; /* its rows lie end to end there */
} spli_inferred_copy;
typedef SPLI_ARRAY(spli_inferred_copy) spli_inferred_copies;

/* What would be copied each way if nothing were resident, counting only units that are followed byte for byte. */
typedef struct {
    int64_t kept[SPLI_DIRECTIONS], others[SPLI_DIRECTIONS];
} spli_exact_bytes;

typedef struct {
    spli_inferred_copies copies; /* in no order */
    spli_inferred_copies owed;   /* downloads of resident units that are left undone */
    spli_indices overwritten;    /* resident units that are all written before any byte is read; ascending */
    spli_exact_bytes exact_bytes;
} spli_traffic;

typedef struct {
    const spli_program *program;
    const spli_units *units;
    const uint8_t *fates;
    spli_traffic *traffic;
    spli_unit_contents *of_units;
    spli_peers peers;
    bool has_link;
    uint32_t task;                         /* in hand; SPLI_NONE after the last */
    bool is_ending;                        /* the copies in hand follow that task, which was the last */
    uint32_t heir;                         /* the resident unit that takes over debts */
    spli_cuboids wanted, missing, present; /* working memory */
} spli_contents;

static inline bool spli_uses_spill_area(const uint8_t *fates, const spli_inferred_copy *copy)
{
    return copy->unit == SPLI_NONE || (fates[copy->unit] == SPLI_SPILLS && copy->source == SPLI_NONE);
}

/* Replaces what `traffic` held. These give false if memory runs out. Free the contents even then. */
bool spli_contents_start(const spli_problem *problem, const spli_units *units, const uint8_t *fates,
                         spli_peer_route route, spli_traffic *traffic, spli_contents *contents);
/* The tasks come in an order that gives the declared result. */
bool spli_contents_follow(spli_contents *contents, uint32_t task);
void spli_contents_evict(spli_contents *contents, uint32_t unit);
bool spli_contents_finish(spli_contents *contents);
void spli_contents_free(spli_contents *contents);

#endif
