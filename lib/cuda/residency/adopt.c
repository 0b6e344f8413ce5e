#include "cuda/residency/adopt.h"

#include "cuda/residency/growth.h"
#include "cuda/residency/home.h"
#include "graph/overlap.h"
#include "plan/model/problem.h"

enum {
    MOST_DIRTY_BOXES = 256, /* beyond the plan's own; a replica with more goes home, so that its list stays short */
    MOST_COPIES = 2         /* replicas that overlap on a GPU may hold so many times their datum's bytes */
};

static bool is_flat(const spli_box *box)
{
    return spli_box_is_contiguous(box);
}

static bool covers(const spli_box *whole, const spli_box *part)
{
    return !spli_compare_boxes(whole, part) ||
           (is_flat(whole) && whole->offset <= part->offset && spli_box_end(part) <= spli_box_end(whole));
}

static bool are_equal(const spli_part *a, const spli_part *b)
{
    return !spli_compare_boxes(&a->host, &b->host) && !spli_compare_boxes(&a->device, &b->device);
}

static int64_t shift_into(const spli_part *whole, const spli_part *part)
{
    return whole->device.offset + (part->host.offset - whole->host.offset) - part->device.offset;
}

static spli_replica *find_equal(const spli_datum *datum, const spli_entry *entry)
{
    for (size_t p = spli_first_replica_from(datum, entry->part.host.offset);
         p < datum->replicas.count && datum->replicas.at[p]->part.host.offset == entry->part.host.offset; p++)
        if (datum->replicas.at[p]->gpu == entry->gpu && are_equal(&datum->replicas.at[p]->part, &entry->part))
            return datum->replicas.at[p];
    return NULL;
}

static spli_replica *find_containing(const spli_datum *datum, const spli_entry *entry)
{
    const spli_part *part = &entry->part;
    if (!is_flat(&part->host) || !is_flat(&part->device))
        return NULL;
    for (size_t p = spli_first_replica_from(datum, part->host.offset + 1); p-- > 0;) {
        spli_replica *replica = datum->replicas.at[p];
        const spli_part *whole = &replica->part;
        if (!replica->is_stale && replica->gpu == entry->gpu && is_flat(&whole->host) && is_flat(&whole->device) &&
            covers(&whole->host, &part->host) && shift_into(whole, part) % SPLI_ALIGNMENT == 0)
            return replica;
    }
    return NULL;
}

/* Whether the launch uses the replica's bytes only through the replica. It needs the reaches. */
static bool is_only_way(const spli_needs *needs, uint32_t buffer, const spli_replica *replica)
{
    for (uint32_t e = needs->first_entries[buffer]; e != SPLI_NONE; e = needs->entries[e].next)
        if (needs->entries[e].replica != replica && spli_spans_meet(&needs->entries[e].part.host, &replica->part.host))
            return false;
    return !spli_needs_reach(needs, buffer, SPLI_ON_HOST, &replica->part.host);
}

static void settle_for_equal(spli_needs *needs, const spli_kept_buffer *kept, const spli_replica *given_up)
{
    for (uint32_t e = needs->first_entries[kept->buffer]; e != SPLI_NONE; e = needs->entries[e].next)
        if (needs->entries[e].replica == given_up)
            needs->entries[e].replica = find_equal(kept->datum, &needs->entries[e]);
}

static bool choose(spli_tenant *tenant, spli_replica *replica)
{
    return spli_push(&tenant->chosen, replica);
}

/* The rest of a larger replica must stay right too. A writer could make it stale by another way, and so does without
 * it. A reader could find the host's copy stale by another way, and so sends it home. */
static spl_status check_larger_replicas(spli_tenant *tenant, const spli_kept_buffer *kept)
{
    spli_needs *needs = &tenant->needs;
    const spli_replica *checked = NULL;
    for (uint32_t e = needs->first_entries[kept->buffer]; e != SPLI_NONE; e = needs->entries[e].next) {
        spli_replica *replica = needs->entries[e].replica;
        if (!replica || replica == checked || are_equal(&replica->part, &needs->entries[e].part) ||
            (!kept->writes && !replica->dirty.count))
            continue;
        checked = replica;
        if (spli_needs_find_reaches(needs) != SPL_OK)
            return SPL_NO_MEMORY;
        if (is_only_way(needs, kept->buffer, replica))
            continue;
        if (kept->writes)
            settle_for_equal(needs, kept, replica);
        else if (!choose(tenant, replica))
            return SPL_NO_MEMORY;
    }
    return SPL_OK;
}

/* A repeated launch finds each box where it put it, so the search starts at `hint`. */
static bool any_covers(const spli_part *parts, size_t count, size_t hint, const spli_box *box)
{
    for (size_t i = 0; i < count; i++)
        if (covers(&parts[(hint + i) % count].host, box))
            return true;
    return false;
}

/* A plan takes the host's copy to be stale only where its own launches leave it so. */
static bool is_dirtier_than_planned(const spli_needs *needs, const spli_entry *entry)
{
    for (size_t d = 0; d < entry->replica->dirty.count; d++)
        if (!any_covers(&needs->owed[entry->first_owed], entry->owed_count, d, &entry->replica->dirty.at[d].host))
            return true;
    return false;
}

static spl_status check_adopted(spli_tenant *tenant, const spli_kept_buffer *kept, const spli_entry *entry)
{
    spli_needs *needs = &tenant->needs;
    bool goes_home = entry->replica->dirty.count > MOST_DIRTY_BOXES + needs->plan->owed.count && entry->owed_count;
    if (!goes_home && is_dirtier_than_planned(needs, entry)) {
        if (spli_needs_find_reaches(needs) != SPL_OK)
            return SPL_NO_MEMORY;
        goes_home = spli_needs_reach(needs, kept->buffer, SPLI_ON_HOST, &entry->part.host);
    }
    return !goes_home || choose(tenant, entry->replica) ? SPL_OK : SPL_NO_MEMORY;
}

static bool is_dirty_in(const spli_replica *replica, const spli_box *box)
{
    for (size_t d = 0; d < replica->dirty.count && spli_spans_meet(&replica->part.host, box); d++)
        if (spli_boxes_overlap(&replica->dirty.at[d].host, box))
            return true;
    return false;
}

/* Entries on two GPUs may share bytes. One that is yet to be uploaded takes them from the
 * host, so the other's replica must not have them dirty. */
static bool choose_sources(spli_tenant *tenant, const spli_kept_buffer *kept)
{
    const spli_needs *needs = &tenant->needs;
    const spli_datum *datum = kept->datum;
    for (uint32_t e = needs->first_entries[kept->buffer]; e != SPLI_NONE; e = needs->entries[e].next) {
        const spli_entry *entry = &needs->entries[e];
        if (entry->replica && !entry->replica->is_stale)
            continue;
        for (size_t p = spli_first_replica_from(datum, spli_box_end(&entry->part.host)); p-- > 0;)
            if (is_dirty_in(datum->replicas.at[p], &entry->part.host) && !choose(tenant, datum->replicas.at[p]))
                return false;
    }
    return true;
}

/* Adds the replicas that must go home to `chosen`. */
static spl_status adopt_for(spli_tenant *tenant, const spli_kept_buffer *kept, uint64_t now, bool only_equal)
{
    spli_needs *needs = &tenant->needs;
    const spli_datum *datum = kept->datum;
    for (uint32_t e = needs->first_entries[kept->buffer]; e != SPLI_NONE; e = needs->entries[e].next) {
        spli_entry *entry = &needs->entries[e];
        spli_replica *equal = find_equal(datum, entry);
        spli_replica *larger = only_equal || (equal && !equal->is_stale) ? NULL : find_containing(datum, entry);
        entry->replica = larger ? larger : equal;
        entry->has_outgrown = !entry->replica && !only_equal && spli_has_outgrown(datum, entry);
    }
    spl_status status = check_larger_replicas(tenant, kept);
    for (uint32_t e = needs->first_entries[kept->buffer]; status == SPL_OK && e != SPLI_NONE;
         e = needs->entries[e].next) {
        spli_entry *entry = &needs->entries[e];
        entry->shift = entry->replica ? shift_into(&entry->replica->part, &entry->part) : 0;
        if (!entry->replica)
            continue;
        entry->replica->used_at = now;
        status = check_adopted(tenant, kept, entry);
    }
    if (status == SPL_OK && spli_plan_gpu_count(needs->plan) > 1 && !choose_sources(tenant, kept))
        status = SPL_NO_MEMORY;
    for (size_t p = 0; status == SPL_OK && p < datum->replicas.count; p++) {
        spli_replica *replica = datum->replicas.at[p];
        if (replica->used_at == now || replica->is_stale || (!kept->writes && !replica->dirty.count))
            continue;
        status = spli_needs_find_reaches(needs);
        if (status == SPL_OK && replica->dirty.count &&
            spli_needs_reach(needs, kept->buffer, SPLI_USED, &replica->part.host) && !choose(tenant, replica))
            status = SPL_NO_MEMORY;
    }
    return status;
}

static void outdate_others(const spli_needs *needs, const spli_kept_buffer *kept, uint64_t now)
{
    for (size_t p = 0; kept->writes && p < kept->datum->replicas.count; p++) {
        spli_replica *replica = kept->datum->replicas.at[p];
        if (replica->used_at != now && !replica->is_stale)
            replica->is_stale = spli_needs_reach(needs, kept->buffer, SPLI_WRITTEN, &replica->part.host);
    }
}

/* Graphs that use ever new boxes would otherwise fill the GPU with copies of the same bytes. */
static bool choose_surplus(spli_tenant *tenant, const spli_kept_buffer *kept, uint32_t gpu, uint64_t now)
{
    const spli_needs *needs = &tenant->needs;
    const spli_datum *datum = kept->datum;
    int64_t bytes = 0;
    for (uint32_t e = needs->first_entries[kept->buffer]; e != SPLI_NONE; e = needs->entries[e].next)
        if (!needs->entries[e].replica && needs->entries[e].gpu == gpu)
            bytes += spli_box_span(&needs->entries[e].part.device);
    for (size_t p = 0; bytes && p < datum->replicas.count; p++)
        if (datum->replicas.at[p]->gpu == gpu)
            bytes += spli_box_span(&datum->replicas.at[p]->part.device);
    for (size_t p = 0; bytes > MOST_COPIES * datum->bytes && p < datum->replicas.count; p++)
        if (datum->replicas.at[p]->gpu == gpu && datum->replicas.at[p]->used_at != now &&
            !choose(tenant, datum->replicas.at[p]))
            return false;
    return true;
}

static int by_serial(const void *left, const void *right)
{
    const spli_replica *a = *(const spli_replica *const *)left;
    const spli_replica *b = *(const spli_replica *const *)right;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

/* Several entries may have chosen one replica. */
static spl_status send_chosen_home(spl_run *run)
{
    spli_replicas *chosen = &run->tenant.chosen;
    if (!chosen->count)
        return SPL_OK;
    qsort((void *)chosen->at, chosen->count, sizeof(spli_replica *), by_serial);
    size_t distinct = 1;
    for (size_t p = 1; p < chosen->count; p++)
        if (chosen->at[p] != chosen->at[distinct - 1])
            chosen->at[distinct++] = chosen->at[p];
    chosen->count = 0;
    return spli_bring_home(run->context, chosen->at, distinct);
}

spl_status spli_adopt_replicas(spl_run *run, uint64_t now, bool only_equal)
{
    spli_tenant *tenant = &run->tenant;
    spl_status status = SPL_OK;
    tenant->chosen.count = 0;
    for (size_t b = 0; status == SPL_OK && b < tenant->buffers.count; b++)
        status = adopt_for(tenant, &tenant->buffers.at[b], now, only_equal);
    if (status == SPL_OK)
        status = send_chosen_home(run);
    for (size_t b = 0; status == SPL_OK && b < tenant->buffers.count; b++) {
        outdate_others(&tenant->needs, &tenant->buffers.at[b], now);
        for (uint32_t g = 0; status == SPL_OK && g < run->executable->gpu_count; g++)
            status = choose_surplus(tenant, &tenant->buffers.at[b], g, now) ? SPL_OK : SPL_NO_MEMORY;
    }
    return status == SPL_OK ? spli_evict(run->context, tenant->chosen.at, tenant->chosen.count) : status;
}

spl_status spli_reserve_dirty_boxes(const spli_needs *needs)
{
    const uint32_t count = needs->resident_count && needs->plan->owed.count ? needs->resident_count : 0;
    for (uint32_t e = 0; e < count; e++)
        needs->entries[e].replica->boxes_to_come = 0;
    for (uint32_t e = 0; e < count; e++) {
        spli_replica *replica = needs->entries[e].replica;
        replica->boxes_to_come += needs->entries[e].owed_count;
        if (!spli_reserve(&replica->dirty, replica->boxes_to_come))
            return SPL_NO_MEMORY;
    }
    return SPL_OK;
}

void spli_add_dirty_boxes(const spli_needs *needs)
{
    for (const spli_entry *entry = needs->entries; entry && entry < needs->entries + needs->resident_count; entry++) {
        spli_replica *replica = entry->replica;
        const size_t earlier = replica->dirty.count;
        for (uint32_t o = 0; o < entry->owed_count; o++) {
            spli_part part = needs->owed[entry->first_owed + o];
            part.device.offset += entry->shift;
            if (!any_covers(replica->dirty.at, earlier, o, &part.host))
                replica->dirty.at[replica->dirty.count++] = part;
        }
    }
}
