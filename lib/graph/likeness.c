#include "graph/likeness.h"

#include <string.h>

/* A plan is reused on the word of these comparisons, so a new field must find its place in one of them. */
_Static_assert(sizeof(spli_buffer) == 40 && sizeof(spli_task) == 32 && sizeof(spli_use) == 80 &&
                   sizeof(spli_work) == 200,
               "compare the new field, if the planner reads it");

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15) + (hash >> 32U);
}

uint64_t spli_hash_structure(const spli_program *program)
{
    uint64_t hash = mix(program->buffers.count, program->afters.count);
    for (size_t t = 0; t < program->tasks.count; t++)
        hash = mix(hash, (uint64_t)program->tasks.at[t].use_count << 8U | program->tasks.at[t].kind);
    for (size_t u = 0; u < program->uses.count; u++)
        hash = mix(hash, (uint64_t)program->uses.at[u].buffer << 8U | program->uses.at[u].mode);
    return hash;
}

static bool same_buffer(const spli_buffer *a, const spli_buffer *b)
{
    return a->host_kind == b->host_kind && a->external == b->external && a->fixed == b->fixed &&
           a->automatic == b->automatic && a->kept == b->kept && a->gpu == b->gpu;
}

static bool same_task(const spli_task *a, const spli_task *b)
{
    return a->kind == b->kind && a->first_use == b->first_use && a->use_count == b->use_count && a->work == b->work &&
           a->copy_us == b->copy_us && a->empty == b->empty && a->gpu == b->gpu && a->movable == b->movable;
}

static bool same_use(const spli_use *a, const spli_use *b)
{
    return a->buffer == b->buffer && a->mode == b->mode && a->each == b->each && a->axis == b->axis &&
           a->halo[0] == b->halo[0] && a->halo[1] == b->halo[1] && a->packed == b->packed && a->depend == b->depend;
}

static bool same_work(const spli_work *a, const spli_work *b)
{
    return (a->items < 0) == (b->items < 0) && a->grain == b->grain && a->items_per_block == b->items_per_block &&
           a->axis == b->axis && a->queue == b->queue && a->capturable == b->capturable &&
           a->cooperative == b->cooperative && a->shared_bytes == b->shared_bytes &&
           !memcmp(a->block, b->block, sizeof a->block) && !memcmp(a->cluster, b->cluster, sizeof a->cluster);
}

bool spli_same_structure(const spli_program *a, const spli_program *b)
{
    bool same = a->buffers.count == b->buffers.count && a->tasks.count == b->tasks.count &&
                a->uses.count == b->uses.count && a->works.count == b->works.count &&
                a->afters.count == b->afters.count;
    for (size_t i = 0; same && i < a->buffers.count; i++)
        same = same_buffer(&a->buffers.at[i], &b->buffers.at[i]);
    for (size_t i = 0; same && i < a->tasks.count; i++)
        same = same_task(&a->tasks.at[i], &b->tasks.at[i]);
    for (size_t i = 0; same && i < a->uses.count; i++)
        same = same_use(&a->uses.at[i], &b->uses.at[i]);
    for (size_t i = 0; same && i < a->works.count; i++)
        same = same_work(&a->works.at[i], &b->works.at[i]);
    for (size_t i = 0; same && i < a->afters.count; i++)
        same = a->afters.at[i].earlier == b->afters.at[i].earlier && a->afters.at[i].later == b->afters.at[i].later;
    return same;
}

bool spli_same_sizes(const spli_program *a, const spli_program *b)
{
    bool same = true;
    for (size_t i = 0; same && i < a->buffers.count; i++)
        same = a->buffers.at[i].bytes == b->buffers.at[i].bytes;
    for (size_t i = 0; same && i < a->uses.count; i++)
        same = !memcmp(&a->uses.at[i].box, &b->uses.at[i].box, sizeof(spli_box));
    for (size_t i = 0; same && i < a->works.count; i++) {
        const spli_work *x = &a->works.at[i];
        const spli_work *y = &b->works.at[i];
        same = x->items == y->items && x->blocks == y->blocks && !memcmp(x->grid, y->grid, sizeof x->grid);
    }
    return same;
}

int64_t spli_program_bytes(const spli_program *program)
{
    return (int64_t)(sizeof *program + spli_held_bytes(program->buffers) + spli_held_bytes(program->tasks) +
                     spli_held_bytes(program->works) + spli_held_bytes(program->uses) + spli_held_bytes(program->args) +
                     spli_held_bytes(program->afters) + spli_held_bytes(program->text) +
                     spli_held_bytes(program->values));
}
