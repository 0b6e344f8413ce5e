#include "cuda/kept/leftovers.h"

#include <string.h>

#include "graph/hash.h"
#include "graph/likeness.h"

enum { PAUSED_SUBMITS = 16 };

/* Never 0. To mistake one graph for another costs only time. */
static uint64_t hash_of_graph(const spli_program *program)
{
    uint64_t hash = spli_hash_structure(program);
    for (const spli_buffer *buffer = program->buffers.at; buffer < program->buffers.at + program->buffers.count;
         buffer++) {
        const uint64_t marks[] = {(uint64_t)buffer->bytes, buffer->kept ? (uintptr_t)buffer->data : 0};
        hash = spli_hash_bytes(hash, marks, sizeof marks);
    }
    for (size_t u = 0; u < program->uses.count; u++)
        hash = spli_hash_bytes(hash, &program->uses.at[u].box, sizeof(spli_box));
    return hash | 1;
}

bool spli_graph_recurs(spli_keeper *keeper, const spli_program *program)
{
    spli_fair_acquire(&keeper->lock);
    const uint64_t graph = keeper->leftovers.pause ? 0 : keeper->leftovers.graph;
    spli_fair_release(&keeper->lock);
    return graph && graph == hash_of_graph(program);
}

static size_t prefetched_count(const spli_tenant *tenant)
{
    return tenant->needs.plan ? tenant->needs.plan->kept.count - tenant->needs.resident_count : 0;
}

static spli_leftover nth_prefetched(const spli_tenant *tenant, size_t nth)
{
    const spli_needs *needs = &tenant->needs;
    const size_t e = needs->resident_count + nth;
    return (spli_leftover){spli_tenant_datum(tenant, needs->plan->kept.at[e].move.from.buffer), needs->entries[e].part,
                           needs->entries[e].gpu};
}

static bool has_leftovers_on(const spli_leftovers *left, uint32_t gpu)
{
    for (size_t n = 0; n < left->prefetched.count; n++)
        if (left->prefetched.at[n].gpu == gpu)
            return true;
    return false;
}

uint64_t spli_claim_leftovers(const spli_tenant *tenant, uint32_t gpu, spli_block *arena)
{
    spli_leftovers *left = &tenant->keeper->leftovers;
    const size_t count = prefetched_count(tenant);
    bool is_found = arena->stamp == left->prefetched_at && count == left->prefetched.count;
    arena->stamp = 0;
    for (size_t n = 0; is_found && n < count; n++) {
        const spli_leftover wanted = nth_prefetched(tenant, n);
        is_found = wanted.datum == left->prefetched.at[n].datum && wanted.gpu == left->prefetched.at[n].gpu &&
                   !memcmp(&wanted.part, &left->prefetched.at[n].part, sizeof wanted.part);
    }
    if (!is_found && tenant->recurs && has_leftovers_on(left, gpu))
        left->pause = PAUSED_SUBMITS + 1;
    return is_found ? left->prefetched_at : 0;
}

/* Only a plan that its budget holds back streams anything. */
void spli_note_leftovers(const spli_tenant *tenant, const spli_slot *slot, bool is_submit)
{
    spli_leftovers *left = &tenant->keeper->leftovers;
    const spl_plan *plan = tenant->needs.plan;
    const size_t count = prefetched_count(tenant);
    left->graph = left->prefetched_at = left->prefetched.count = 0;
    if (!is_submit || !plan || !plan->unbounded_ns || !spli_reserve(&left->prefetched, count))
        return;
    left->graph = hash_of_graph(plan->program);
    left->prefetched_at = slot->prefetched_at;
    left->pause -= left->pause > 0;
    for (size_t n = 0; n < count; n++)
        left->prefetched.at[left->prefetched.count++] = nth_prefetched(tenant, n);
}
