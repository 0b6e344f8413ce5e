/* A problem: a request that has been checked, with all that every pass needs to know of it, in nanoseconds. */
#ifndef SPLI_PLAN_MODEL_PROBLEM_H
#define SPLI_PLAN_MODEL_PROBLEM_H

#include "plan/model/dag.h"
#include "plan/model/resources.h"

enum { SPLI_MAX_QUEUES = 1024, SPLI_ALIGNMENT = 256 };

/* No step is taken to last longer, and no plan may: sums of a few such times cannot overflow. */
#define SPLI_LONGEST_NS ((int64_t)1 << 58)

/* Rounded up, though not for the last bit of a double. */
static inline int64_t spli_whole_ns(double ns)
{
    return ns < (double)SPLI_LONGEST_NS ? (int64_t)(ns + 0.999) : SPLI_LONGEST_NS;
}

static inline int64_t spli_us_to_ns(double us)
{
    return spli_whole_ns(us * 1000);
}

typedef struct {
    const spli_program *program;
    const spl_machine *machine;
    spl_options options;       /* unchecked. The arena gets memory_bytes / depth */
    const uint8_t *host_kinds; /* an spli_host_kind for each buffer; NULL: as declared */
    const spli_cost *costs;    /* for each of program->works; NULL: spli_estimate() */
    const char *budget_note;   /* NULL, or a sentence on where the budget comes from, for a refusal */
    const spli_recipe *recipe; /* NULL: search for the best */
    spli_replay_wish replay_wish;
    bool is_one_off; /* it will probably be launched only once, so what only later launches repay is left out */
    bool recurs;     /* but equal graphs will probably follow it, so it prefetches for those */
    bool explain;    /* also work out what only a reader needs, such as the gain from pinning */
} spli_request;

typedef struct {
    const spli_program *program;
    const spl_machine *machine;
    spl_options options;
    const uint8_t *host_kinds; /* pinned, pageable, direct or none */
    const spli_cost *costs;
    const uint32_t *asked_tiles; /* for each work, in place of options.tiles, which a loop's portions share; or NULL */
    SPLI_ARRAY(spli_stream) queues;          /* as on the first GPU */
    uint32_t gpus;                           /* that `hardware` describes */
    int64_t budget_bytes;                    /* of the GPU that has most: see spli_budget_on() */
    int64_t own_budget_bytes[SPLI_MAX_GPUS]; /* of one that may have less; else 0 */
    uint32_t streams;                        /* for the kernels of one GPU */
    uint32_t slots;                          /* threads that the SMs of one GPU hold at once */
    const char *budget_note;
    spli_replay_wish replay_wish;
    bool is_one_off, recurs, explain, has_loops, has_pageable;
    bool is_tentative; /* the caller has other programs to try, so a refusal need not be the last word, and comes sooner
                        */
    bool spills;       /* the program's last buffer stands for the spill area */

    spli_hardware hardware;
    int64_t issue_ns[SPLI_NODE_KINDS];
    spli_link links[SPLI_DIRECTIONS]; /* of one GPU, and no faster than the host's */
    int64_t latency_ns[SPLI_DIRECTIONS];
    int64_t event_ns, gap_ns, wait_ns, handover_ns;

    uint8_t *owned_host_kinds;
    spli_cost *owned_costs;
} spli_problem;

static inline uint32_t spli_gpus_of(const spli_request *request)
{
    return (uint32_t)(request->options.gpus ? (int64_t)request->options.gpus : request->machine->gpus);
}

/* What one arena may take. */
int64_t spli_budget_of(const spli_request *request);

/* What the arena of one GPU may take. */
static inline int64_t spli_budget_on(const spli_problem *problem, uint32_t gpu)
{
    const int64_t bytes = problem->own_budget_bytes[gpu];
    return bytes ? spli_min(bytes, problem->budget_bytes) : problem->budget_bytes;
}

/* Gives each of the problem's GPUs its own budget. One below a byte counts as a byte. */
void spli_set_budgets(spli_problem *problem, const int64_t *bytes);

/* What a GPU's budget lacks of the largest. Counting that as in use lets one figure stand for the need of them all: if
 * budgets of 10 and 6 MB must hold 7 and 5, the second is the fuller, with 5 + 4 of 10. */
static inline int64_t spli_budget_lack(const spli_problem *problem, uint32_t gpu)
{
    return problem->budget_bytes - spli_budget_on(problem, gpu);
}

/* That figure for so many bytes on each GPU. They fit if it is within `budget_bytes`. */
int64_t spli_fullest_bytes(const spli_problem *problem, const int64_t *bytes);

/* Of all planned buffers, side by side and aligned: on the GPU that has most, or as spli_fullest_bytes() counts. */
int64_t spli_planned_bytes(const spli_program *program);
int64_t spli_fullest_planned_bytes(const spli_problem *problem);

/* A shallow copy, whose budget is at most this share of spli_planned_bytes(). With 0 it stays as it is. */
spli_problem spli_with_memory_share(const spli_problem *problem, double share);

/* A shallow copy for the first so many GPUs. */
spli_problem spli_with_gpus(const spli_problem *problem, uint32_t gpus);

spl_status spli_problem_create(const spli_request *request, spli_problem *problem);
void spli_problem_free(spli_problem *problem);

/* 1 + the index of a task's queue, or 0 if it is in none. */
uint16_t spli_queue_of(const spli_problem *problem, uint32_t task);

/* How many streams a schedule may use: those of the resources, and then those of the queues, GPU by GPU. */
static inline size_t spli_stream_count(const spli_problem *problem)
{
    return problem->hardware.first_queue_stream + problem->gpus * problem->queues.count;
}

static inline const spli_resource *spli_resource_of(const spli_problem *problem, const spli_node *node)
{
    return &problem->hardware.resources.at[node->resource];
}

/* 0 for a node that is on none. */
static inline uint32_t spli_gpu_of(const spli_problem *problem, const spli_node *node)
{
    return spli_resource_of(problem, node)->gpu;
}

#endif
