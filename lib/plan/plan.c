/* A plan's copies, its end, and its getters. */
#include "plan/plan.h"

#include <string.h>

#define EACH_ARRAY(X) X(steps) X(streams) X(places) X(moves) X(waits) X(kept) X(owed) X(loops) X(lifetimes)

static size_t aligned(size_t bytes)
{
    return (size_t)spli_round_up((int64_t)bytes, sizeof(int64_t));
}

static void *carve(char **next, size_t bytes)
{
    char *part = *next;
    *next += aligned(bytes);
    return part;
}

/* `start` gives all but the arrays. */
static spl_plan *allocate_block(const spl_plan *start, const spli_plan_room *room)
{
    size_t bytes = sizeof *start;
#define COUNT(name) bytes += aligned(room->name * sizeof *start->name.at);
    EACH_ARRAY(COUNT)
#undef COUNT
    spl_plan *plan = spli_allocate(1, bytes);
    if (!plan)
        return NULL;
    *plan = *start;
    plan->is_one_block = true;
    char *next = (char *)(plan + 1);
#define CARVE(name)                                                   \
    plan->name.at = carve(&next, room->name * sizeof *plan->name.at); \
    plan->name.capacity = room->name;
    EACH_ARRAY(CARVE)
#undef CARVE
    return plan;
}

spl_plan *spli_plan_with_room(const spli_plan_room *room)
{
    static const spl_plan empty;
    return allocate_block(&empty, room);
}

spl_plan *spli_plan_copy(const spl_plan *plan, const spli_program *program)
{
#define ROOM(name) .name = plan->name.count,
    spl_plan *copy = allocate_block(plan, &(spli_plan_room){EACH_ARRAY(ROOM)});
#undef ROOM
    if (!copy)
        return NULL;
    copy->program = spli_program_retain(program);
#define COPY(name)        \
    if (plan->name.count) \
        memcpy(copy->name.at, plan->name.at, plan->name.count * sizeof *plan->name.at);
    EACH_ARRAY(COPY)
#undef COPY
    return copy;
}

int64_t spli_plan_bytes(const spl_plan *plan)
{
    size_t bytes = sizeof *plan;
#define COUNT(name) bytes += plan->name.count * sizeof *plan->name.at;
    EACH_ARRAY(COUNT)
#undef COUNT
    return (int64_t)bytes;
}

void spl_plan_destroy(spl_plan *plan)
{
    if (!plan)
        return;
    spli_program_release(plan->program);
#define FREE(name) free(plan->name.at);
    if (!plan->is_one_block) {
        EACH_ARRAY(FREE)
    }
#undef FREE
    free(plan);
}

double spl_plan_makespan_us(const spl_plan *plan)
{
    return plan ? (double)plan->makespan_ns / 1000 : 0;
}

double spl_plan_lower_bound_us(const spl_plan *plan)
{
    return plan ? (double)plan->lower_bound_ns / 1000 : 0;
}

double spl_plan_serial_us(const spl_plan *plan)
{
    return plan ? (double)plan->serial_ns / 1000 : 0;
}

size_t spl_plan_device_bytes(const spl_plan *plan)
{
    int64_t bytes = 0;
    for (uint32_t gpu = 0; plan && gpu < spli_plan_gpu_count(plan); gpu++)
        bytes = spli_max(bytes, plan->memories.at[spli_arena_row(gpu)].bytes +
                                    plan->memories.at[spli_resident_row(gpu)].bytes);
    return (size_t)bytes;
}

int64_t spl_plan_gpus(const spl_plan *plan)
{
    unsigned used = 0;
    for (size_t s = 0; plan && s < plan->streams.count; s++)
        if (!spli_stream_is_thread(&plan->streams.at[s]))
            used |= 1U << plan->streams.at[s].gpu;
    return spli_max(1, __builtin_popcount(used));
}

int64_t spli_busy_ns(const spl_plan *plan, spli_resource_kind kind)
{
    int64_t ns = 0;
    for (uint32_t r = 0; r < plan->resources.count; r++)
        if (plan->resources.at[r].kind == kind)
            ns = spli_max(ns, plan->busy_ns[r]);
    return ns;
}

void spli_list_memories(uint32_t gpus, spli_memories *memories)
{
    static const spli_memory first[] = {
        [SPLI_IN_ARENA] = {.kind = SPLI_ARENA},       [SPLI_IN_STAGING] = {.kind = SPLI_STAGING_POOL},
        [SPLI_IN_HOST] = {.kind = SPLI_HOST_BUFFERS}, [SPLI_IN_EXTERNAL] = {.kind = SPLI_EXTERNAL_BUFFERS},
        [SPLI_IN_SPILL] = {.kind = SPLI_SPILL_AREA},  [SPLI_IN_RESIDENT] = {.kind = SPLI_RESIDENT_DATA}};
    memcpy(memories->at, first, sizeof first);
    memories->count = sizeof first / sizeof *first;
    for (uint32_t gpu = 1; gpu < gpus; gpu++) {
        memories->at[memories->count++] = (spli_memory){.kind = SPLI_ARENA, .gpu = (uint8_t)gpu};
        memories->at[memories->count++] = (spli_memory){.kind = SPLI_EXTERNAL_BUFFERS, .gpu = (uint8_t)gpu};
        memories->at[memories->count++] = (spli_memory){.kind = SPLI_RESIDENT_DATA, .gpu = (uint8_t)gpu};
    }
}

static int64_t longest_of_kind(const spl_plan *plan, spli_memory_kind kind)
{
    int64_t bytes = 0;
    for (uint32_t m = 0; m < plan->memories.count; m++)
        if (plan->memories.at[m].kind == kind)
            bytes = spli_max(bytes, plan->memories.at[m].bytes);
    return bytes;
}

int64_t spli_arena_bytes(const spl_plan *plan)
{
    return longest_of_kind(plan, SPLI_ARENA);
}

int64_t spli_resident_bytes(const spl_plan *plan)
{
    return longest_of_kind(plan, SPLI_RESIDENT_DATA);
}

int64_t spli_step_bytes(const spl_plan *plan, const spli_step *step)
{
    int64_t bytes = 0;
    for (uint32_t m = 0; spli_step_has_moves(step) && m < step->count; m++) {
        const spli_move *move = &plan->moves.at[step->first + m];
        bytes = spli_add_saturated(bytes, move->bytes * move->rows * move->planes);
    }
    return bytes;
}

int64_t spli_moved_bytes(const spl_plan *plan, spli_direction direction)
{
    int64_t bytes = 0;
    for (size_t s = 0; s < plan->steps.count; s++) {
        const spli_step *step = &plan->steps.at[s];
        if (spli_crosses_link(step->kind) && spli_direction_of(step->kind) == direction)
            bytes = spli_add_saturated(bytes, spli_step_bytes(plan, step));
    }
    return bytes;
}
