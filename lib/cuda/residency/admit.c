#include "cuda/residency/admit.h"

#include <stdio.h>

#include "cuda/graphs/replay.h"
#include "cuda/kept/leftovers.h"
#include "cuda/launch/executable.h"
#include "cuda/residency/adopt.h"
#include "cuda/residency/errand.h"
#include "cuda/residency/growth.h"
#include "cuda/residency/home.h"
#include "cuda/residency/room.h"

static const spli_error writer_failed = {
    .status = SPL_TASK_FAILED,
    .message = "the launch did not start, because an earlier one that writes its kept data failed"};
static const spli_error filler_failed = {
    .status = SPL_TASK_FAILED,
    .message = "the launch did not start, because the upload of its kept data for an earlier one failed"};

static spl_status check_data(const spl_run *run)
{
    for (size_t b = 0; b < run->tenant.buffers.count; b++) {
        const spli_kept_buffer *kept = &run->tenant.buffers.at[b];
        if (kept->datum->name && !kept->datum->is_lost)
            continue;
        char subject[sizeof(spli_label) + sizeof "the data of "];
        (void)snprintf(subject, sizeof subject, "the data of %s", spli_buffer_label(run->program, kept->buffer).text);
        if (kept->datum->name)
            return spli_refuse_lost(subject);
        return spli_fail(SPL_INVALID, "%s has been destroyed; prepare a graph with a new handle", subject);
    }
    return SPL_OK;
}

static spl_status create_replica(spl_run *run, spli_datum *datum, spli_entry *entry, const spli_part *part,
                                 uint64_t now)
{
    spl_status status = SPL_OK;
    while ((status = spli_replica_create(datum, entry->gpu, part, now, &entry->replica)) == SPL_NO_MEMORY)
        if ((status = spli_reclaim_more(run, entry->gpu, spli_box_end(&part->device), now)) != SPL_OK)
            return status;
    return status;
}

/* Those that the run lacks, for which there is room. Growth may take half of what is free beyond that. */
static spl_status create_replicas(spl_run *run, const spli_room *lacking, bool grows, uint64_t now)
{
    spli_tenant *tenant = &run->tenant;
    spli_needs *needs = &tenant->needs;
    int64_t spare_bytes[SPLI_MAX_GPUS] = {0};
    spl_status status = grows ? spli_needs_find_reaches(needs) : SPL_OK;
    for (uint32_t g = 0; status == SPL_OK && grows && g < run->executable->gpu_count; g++) {
        status = spli_find_spare_bytes(run, g, lacking[g], &spare_bytes[g]);
        spare_bytes[g] /= 2;
    }
    for (const spli_kept_buffer *kept = tenant->buffers.at; kept < tenant->buffers.at + tenant->buffers.count; kept++) {
        for (uint32_t e = needs->first_entries[kept->buffer]; status == SPL_OK && e != SPLI_NONE;
             e = needs->entries[e].next) {
            spli_entry *entry = &needs->entries[e];
            const spli_part part =
                entry->has_outgrown ? spli_grown_part(needs, kept, entry->part, &spare_bytes[entry->gpu]) : entry->part;
            if (!entry->replica)
                status = create_replica(run, kept->datum, entry, &part, now);
        }
    }
    return status;
}

/* The run may hold more than its plan counts: replicas that are larger than its entries, or arenas with room to grow.
 * If that leaves too little, a second try is `exact`. */
static spl_status take_memory(spl_run *run, bool exact, bool *is_short)
{
    spli_tenant *tenant = &run->tenant;
    const spli_needs *needs = &tenant->needs;
    const uint64_t now = tenant->used_at = ++run->context->keeper.clock;
    spl_status status = spli_adopt_replicas(run, now, exact);
    spli_room lacking[SPLI_MAX_GPUS] = {0};
    bool lacks = false;
    bool grows = false;
    for (uint32_t e = 0; status == SPL_OK && e < needs->resident_count; e++) {
        const spli_entry *entry = &needs->entries[e];
        if (!entry->replica)
            lacking[entry->gpu] = spli_room_with_block(lacking[entry->gpu], spli_box_end(&entry->part.device));
        lacks |= !entry->replica;
        grows |= entry->has_outgrown;
    }
    if (status == SPL_OK)
        status = spli_make_room(run, run->executable, lacking, now, exact, is_short);
    if (status == SPL_OK && lacks && (exact || !*is_short))
        status = create_replicas(run, lacking, grows, now);
    return status;
}

static spl_status give_up_large_arenas(const spl_run *run)
{
    spli_executable *executable = run->executable;
    bool has_slack = false;
    for (size_t d = 0; d < executable->depth; d++)
        for (uint32_t g = 0; g < executable->gpu_count; g++)
            has_slack |= executable->slots[d].arenas[g].bytes > spli_arena_bytes_on(executable->plan, g);
    return has_slack ? spli_take_arenas_from(run->tenant.keeper, executable) : SPL_OK;
}

/* A replay is tied to the allocations behind its addresses, so it goes whenever a replica is another. */
static spl_status bind_replicas(spl_run *run)
{
    const spli_needs *needs = &run->tenant.needs;
    bool has_changed = false;
    for (uint32_t e = 0; e < needs->resident_count; e++) {
        spli_entry *entry = &needs->entries[e];
        has_changed |= entry->serial != entry->replica->serial;
        entry->serial = entry->replica->serial;
        needs->addresses[e].address =
            (uintptr_t)entry->replica->block.at + (uintptr_t)(entry->part.device.offset + entry->shift);
    }
    if (has_changed) {
        spli_replay_forget(run->executable->replay);
        spli_bindings_release(&run->memory.bindings);
    }
    return run->memory.bindings ? SPL_OK : spli_run_memory_bind(&run->memory, &run->executable->memory);
}

static bool follow(spli_predecessors *before, spli_launch *earlier, const spli_error *cause)
{
    if (!earlier || (earlier->issued && earlier->complete && !(cause && earlier->stopped)))
        return true;
    for (size_t b = before->count; b-- > 0;)
        if (before->at[b].launch == earlier && (before->at[b].cause || !cause))
            return true;
    return spli_push(before, (spli_predecessor){earlier, cause});
}

static bool follow_readers(spli_predecessors *before, const spli_datum *datum)
{
    bool has_room = true;
    for (size_t r = 0; has_room && r < datum->readers.count; r++)
        has_room = follow(before, datum->readers.at[r], NULL);
    return has_room;
}

/* It also makes room for the launch and its errand among the readers. */
static bool list_predecessors(spli_tenant *tenant)
{
    bool has_room = true;
    tenant->before.count = 0;
    for (size_t b = 0; has_room && b < tenant->buffers.count; b++) {
        spli_datum *datum = tenant->buffers.at[b].datum;
        has_room = spli_reserve(&datum->readers, 2) && follow(&tenant->before, datum->writer, &writer_failed) &&
                   (!tenant->buffers.at[b].writes || follow_readers(&tenant->before, datum));
    }
    for (uint32_t e = 0; has_room && e < tenant->needs.resident_count; e++) {
        const spli_replica *replica = tenant->needs.entries[e].replica;
        has_room = replica->is_stale || follow(&tenant->before, replica->filler, &filler_failed);
    }
    return has_room && spli_reserve(&tenant->before, 1);
}

static void list_prefetches(const spl_run *run, spli_slot *slot, uint32_t gpu, spli_errand *errand)
{
    const spli_needs *needs = &run->tenant.needs;
    const spl_plan *plan = run->executable->plan;
    const uint64_t intact_since =
        slot->prefetched_at ? spli_intact_since(slot) : spli_claim_leftovers(&run->tenant, gpu, &slot->arenas[gpu]);
    for (size_t e = needs->resident_count; e < plan->kept.count; e++) {
        if (needs->entries[e].gpu != gpu || plan->kept.at[e].is_overwritten)
            continue;
        spli_datum *datum = spli_tenant_datum(&run->tenant, plan->kept.at[e].move.from.buffer);
        if (datum->changed_at > intact_since)
            spli_errand_add(errand, SPLI_UP, datum, gpu, slot->arenas[gpu], &needs->entries[e].part);
    }
}

static void list_uploads(const spl_run *run, spli_slot *slot, spli_errand *errand)
{
    const spli_needs *needs = &run->tenant.needs;
    const spl_plan *plan = run->executable->plan;
    for (uint32_t e = 0; e < needs->resident_count; e++) {
        spli_replica *replica = needs->entries[e].replica;
        const bool is_overwritten =
            plan->kept.at[e].is_overwritten &&
            spli_box_volume(&replica->part.host) == spli_box_volume(&needs->entries[e].part.host);
        if (!replica->is_stale || replica->is_filling || is_overwritten)
            continue;
        replica->is_filling = true;
        spli_errand_add(errand, SPLI_UP, replica->datum, replica->gpu, replica->block, &replica->part);
    }
    for (uint32_t g = 0; g < run->executable->gpu_count; g++)
        list_prefetches(run, slot, g, errand);
}

/* Beyond what the launch follows for its data: those that may still read a stale replica, the last in the arena, and
 * those that may write the host's copy as a plain buffer. */
static bool list_errands_predecessors(spl_run *run, const spli_slot *slot)
{
    spli_tenant *tenant = &run->tenant;
    bool has_room = follow(&tenant->before, slot->last, NULL);
    for (size_t f = 0; has_room && f < run->history.follows.count; f++)
        has_room = follow(&tenant->before, run->history.follows.at[f], NULL);
    for (uint32_t e = 0; has_room && e < tenant->needs.resident_count; e++)
        if (tenant->needs.entries[e].replica->is_filling)
            has_room = follow_readers(&tenant->before, tenant->needs.entries[e].replica->datum);
    return has_room;
}

/* `filler` is NULL if the errand did not start. */
static void note_filling(const spl_run *run, spli_launch *filler)
{
    spli_queue *queue = run->history.queue;
    pthread_mutex_lock(&queue->lock);
    for (uint32_t e = 0; e < run->tenant.needs.resident_count; e++) {
        spli_replica *replica = run->tenant.needs.entries[e].replica;
        if (replica->is_filling && filler) {
            spli_launch_release(queue, &replica->filler);
            replica->filler = spli_launch_retain(filler);
            replica->is_stale = false;
        }
        replica->is_filling = false;
    }
    for (size_t b = 0; filler && b < run->tenant.buffers.count; b++)
        spli_datum_add_reader(run->tenant.buffers.at[b].datum, filler);
    pthread_mutex_unlock(&queue->lock);
}

/* Gives NULL if there is nothing to upload. Else the launch need follow only that, which follows all the rest. */
static spl_status upload(spl_run *run, spli_slot *slot, spli_launch_request request, spl_run **started)
{
    spli_tenant *tenant = &run->tenant;
    spli_errand errand = {0};
    list_uploads(run, slot, &errand);
    if (!errand.gpus)
        return SPL_OK;
    spl_status status = SPL_NO_MEMORY;
    if (list_errands_predecessors(run, slot)) {
        request.timer = NULL;
        request.before = tenant->before.at;
        request.before_count = tenant->before.count;
        status = spli_errand_start(run->context, &errand, &request, run->executable->urgent, started);
    }
    spl_graph_destroy(errand.graph);
    spli_launch *filler = status == SPL_OK ? (*started)->history.newest : NULL;
    note_filling(run, filler);
    if (filler) {
        tenant->before.at[0] = (spli_predecessor){filler, &(*started)->history.failure};
        tenant->before.count = 1;
    }
    return status;
}

static void note_launch(spl_run *run, spli_slot *slot, spli_launch *launch)
{
    spli_tenant *tenant = &run->tenant;
    spli_queue *queue = run->history.queue;
    launch->epoch = tenant->keeper->lock.epoch;
    if (!tenant->buffers.count)
        return;
    slot->prefetched_at = ++run->context->keeper.clock;
    pthread_mutex_lock(&queue->lock);
    for (const spli_kept_buffer *kept = tenant->buffers.at; kept < tenant->buffers.at + tenant->buffers.count; kept++) {
        if (kept->writes) {
            spli_datum_set_writer(kept->datum, launch);
            kept->datum->changed_at = slot->prefetched_at;
            kept->datum->is_unfetched = true;
        } else {
            spli_datum_add_reader(kept->datum, launch);
        }
    }
    for (uint32_t e = 0; e < tenant->needs.resident_count; e++) {
        spli_replica *replica = tenant->needs.entries[e].replica;
        if (replica->is_stale) /* the launch overwrites it */
            spli_launch_release(queue, &replica->filler);
        replica->is_stale = false;
    }
    pthread_mutex_unlock(&queue->lock);
    spli_add_dirty_boxes(&tenant->needs);
}

/* In the application's arena, the run's own blocks may lie so that no gap is large enough. All others are gone by now.
 */
static spl_status start_afresh(spl_run *run)
{
    bool is_short = false;
    run->tenant.lacked_room = false;
    spl_status status = spli_take_arenas_from(run->tenant.keeper, run->executable);
    if (status == SPL_OK)
        status = spli_evict_all(run->tenant.keeper);
    if (status != SPL_OK)
        return status;
    spli_arenas_trim(&run->gpu->pools);
    return take_memory(run, true, &is_short);
}

static spl_status move_in(spl_run *run)
{
    bool is_short = false;
    spl_status status = take_memory(run, false, &is_short);
    if (status == SPL_OK ? is_short : run->tenant.lacked_room) {
        run->tenant.lacked_room = false;
        if ((status = give_up_large_arenas(run)) == SPL_OK)
            status = take_memory(run, true, &is_short);
    }
    if (status != SPL_OK && run->tenant.lacked_room && run->gpu->pools.borrowed.at)
        status = start_afresh(run);
    if (status == SPL_OK) /* a wait for room may have shown a failure */
        status = check_data(run);
    return status == SPL_OK ? bind_replicas(run) : status;
}

static spl_status make_ready(spl_run *run)
{
    spli_tenant *tenant = &run->tenant;
    for (size_t b = 0; b < tenant->buffers.count; b++)
        spli_datum_review(tenant->buffers.at[b].datum);
    spl_status status = check_data(run);
    if (status == SPL_OK && tenant->launched_at != tenant->keeper->clock)
        status = move_in(run);
    if (status == SPL_OK)
        status = spli_reserve_dirty_boxes(&tenant->needs);
    return status == SPL_OK && !list_predecessors(tenant) ? SPL_NO_MEMORY : status;
}

typedef struct {
    spl_run *run;
    const spli_launch_request *request;
    spli_launch *launch;
} admission;

static spl_status publish(void *argument)
{
    admission *job = argument;
    spl_run *run = job->run;
    spli_launch_request request = *job->request;
    spli_tenant *tenant = &run->tenant;
    spli_slot *slot = spli_next_slot(&run->history, run->executable);
    spl_run *errand = NULL;
    spl_status status = make_ready(run);
    if (status == SPL_OK)
        status = upload(run, slot, request, &errand);
    request.before = tenant->before.at;
    request.before_count = tenant->before.count;
    if (status == SPL_OK)
        status = spli_publish_launch(&run->history, run->executable, run->memory.bindings, &request, &job->launch);
    if (status == SPL_OK) {
        note_launch(run, slot, job->launch);
        spli_note_leftovers(tenant, slot, request.is_submit);
    }
    tenant->launched_at = status == SPL_OK ? tenant->keeper->clock : 0;
    if (request.is_submit) /* most are never launched again, so their arenas go first */
        tenant->used_at = tenant->launched_at = 0;
    if (errand && status == SPL_OK) {
        errand->served_ticket = job->launch->inputs.ticket;
        errand->older_errand = run->errands;
        run->errands = errand;
    } else if (errand) { /* nothing else would keep the arena for it */
        slot->prefetched_at = 0;
        spli_run_destroy(errand);
    }
    return status;
}

spl_status spli_tenant_launch(spl_run *run, const spli_launch_request *request, int64_t *ticket)
{
    admission job = {run, request, NULL};
    spli_run_end_errands(run);
    spli_limit_unissued(&run->history); /* so that this wait holds up no other run */
    run->tenant.lacked_room = false;
    const spl_status status = spli_call_locked(&run->context->keeper.lock, publish, &job);
    if (status != SPL_OK)
        return status;
    *ticket = job.launch->inputs.ticket;
    spli_issue_published(job.launch);
    return SPL_OK;
}

static spl_status move_in_ahead(void *argument)
{
    spl_run *run = argument;
    const spl_status status = make_ready(run);
    run->tenant.launched_at = status == SPL_OK ? run->tenant.keeper->clock : 0;
    return status;
}

spl_status spli_tenant_move_in(spl_run *run)
{
    run->tenant.lacked_room = false;
    return spli_call_locked(&run->context->keeper.lock, move_in_ahead, run);
}
