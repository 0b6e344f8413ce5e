#include "cuda/kept/keeper.h"

#include <string.h>

#include "graph/handles.h"

void spli_keeper_init(spli_keeper *keeper, spl_context *context, spli_gpu *gpu, spli_queue *queue, int64_t budget_bytes)
{
    *keeper = (spli_keeper){.context = context, .gpu = gpu, .queue = queue, .budget_bytes = budget_bytes};
    spli_fair_lock_init(&keeper->lock, queue);
}

void spli_keeper_free(spli_keeper *keeper)
{
    spli_clear(&keeper->data);
    spli_clear(&keeper->leftovers.prefetched);
    spli_fair_lock_free(&keeper->lock);
}

spl_status spli_refuse_lost(const char *subject)
{
    return spli_fail(SPL_TASK_FAILED,
                     "%s was lost in the failure of a launch; put a value in its host memory, and call "
                     "spl_data_changed()",
                     subject);
}

spl_status spli_refuse_unknown_handle(void)
{
    return spli_fail(SPL_INVALID, "the data is NULL or has been destroyed; pass what spl_data_create() returned");
}

static size_t first_datum_from(const spli_keeper *keeper, const char *host)
{
    size_t low = 0;
    for (size_t high = keeper->data.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if ((uintptr_t)keeper->data.at[middle]->host < (uintptr_t)host)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

spli_datum *spli_next_datum_in(const spli_keeper *keeper, const char *host, int64_t bytes, size_t *cursor)
{
    if (*cursor == SIZE_MAX)
        *cursor = bytes ? first_datum_from(keeper, host + bytes) : 0;
    while (*cursor) {
        spli_datum *datum = keeper->data.at[--*cursor];
        if ((uintptr_t)datum->host + (uintptr_t)keeper->longest_bytes <= (uintptr_t)host)
            break;
        if (datum->bytes && (uintptr_t)datum->host + (uintptr_t)datum->bytes > (uintptr_t)host)
            return datum;
    }
    return NULL;
}

/* Whether other data has some of the handle's memory, and one of the two is written. */
static bool has_rival(const spli_keeper *keeper, const spli_handle *handle, bool writes)
{
    size_t cursor = SIZE_MAX;
    for (const spli_datum *other = NULL; (other = spli_next_datum_in(keeper, handle->host, handle->bytes, &cursor));)
        if (other != handle->datum && (writes || other->is_written))
            return true;
    return false;
}

static spl_status add_datum(spli_keeper *keeper, spli_handle *handle)
{
    spli_datum *made = spli_reserve(&keeper->data, 1) ? spli_allocate(1, sizeof *made) : NULL;
    if (!made)
        return SPL_NO_MEMORY;
    *made = (spli_datum){.keeper = keeper,
                         .name = handle->name,
                         .host = handle->host,
                         .bytes = handle->bytes,
                         .references = 1,
                         .changed_at = ++keeper->clock,
                         .is_lost = handle->is_lost};
    const size_t at = first_datum_from(keeper, made->host);
    memmove((void *)&keeper->data.at[at + 1], (const void *)&keeper->data.at[at],
            (keeper->data.count++ - at) * sizeof(spli_datum *));
    handle->datum = keeper->data.at[at] = made;
    keeper->longest_bytes = spli_max(keeper->longest_bytes, made->bytes);
    keeper->users++;
    keeper->joins++;
    return SPL_OK;
}

/* NULL if nothing speaks against it. */
static const char *obstacle_to_joining(const spli_keeper *keeper, const spli_handle *handle, bool writes)
{
    if (!handle)
        return "has been destroyed; declare the graph again with a new handle";
    if (handle->datum && handle->datum->keeper != keeper)
        return "belongs to another context, until that and its runs are destroyed; make a handle for each context";
    const bool is_news = !handle->datum || (writes && !handle->datum->is_written);
    if (is_news && has_rival(keeper, handle, writes))
        return "shares host memory with another handle, and one of the two is written; make one handle for that "
               "memory, and use spl_range() for its parts";
    return NULL;
}

spl_status spli_datum_join(spli_keeper *keeper, const spli_program *program, uint32_t buffer, bool writes,
                           spli_datum **datum)
{
    spl_status status = SPL_OK;
    spli_handles_lock();
    spli_handle *handle = spli_handle_find(program->buffers.at[buffer].data);
    const char *obstacle = obstacle_to_joining(keeper, handle, writes);
    if (obstacle)
        status = spli_fail(SPL_INVALID, "the data of %s %s", spli_buffer_label(program, buffer).text, obstacle);
    else if (!handle->datum)
        status = add_datum(keeper, handle);
    if (status == SPL_OK) {
        *datum = handle->datum;
        (*datum)->references++;
        (*datum)->is_written |= writes;
    }
    spli_handles_unlock();
    return status;
}

void spli_datum_release(spli_datum *datum)
{
    if (--datum->references)
        return;
    spli_clear(&datum->replicas);
    spli_clear(&datum->readers);
    free(datum);
}

static void forget_launch(const spli_datum *datum, spli_launch **launch)
{
    spli_queue *queue = datum->keeper->queue;
    pthread_mutex_lock(&queue->lock);
    spli_launch_release(queue, launch);
    pthread_mutex_unlock(&queue->lock);
}

void spli_datum_make_stale(spli_datum *datum)
{
    for (size_t p = 0; p < datum->replicas.count; p++) {
        datum->replicas.at[p]->is_stale = true;
        datum->replicas.at[p]->dirty.count = 0;
    }
    datum->changed_at = ++datum->keeper->clock;
}

/* For a download that has ended. */
static void note_download(spli_datum *datum)
{
    for (size_t p = 0; p < datum->replicas.count && !datum->download->stopped && !datum->keeper->gpu->is_lost; p++)
        datum->replicas.at[p]->dirty.count = 0;
    forget_launch(datum, &datum->download);
}

/* A replica that is dirty after a failed upload has a writer which fails for that. */
void spli_datum_review(spli_datum *datum)
{
    if (datum->download && datum->download->complete)
        note_download(datum);
    const bool gpu_is_lost = datum->keeper->gpu->is_lost;
    bool is_lost = datum->writer && (datum->writer->stopped || (gpu_is_lost && !datum->writer->complete));
    for (size_t p = 0; p < datum->replicas.count; p++) {
        spli_replica *replica = datum->replicas.at[p];
        is_lost |= gpu_is_lost && replica->dirty.count;
        if (!replica->filler || !(replica->filler->complete || replica->filler->stopped))
            continue;
        if (replica->filler->stopped && !replica->dirty.count) {
            replica->is_stale = true;
            datum->keeper->clock++;
        }
        forget_launch(datum, &replica->filler);
    }
    if (is_lost)
        spli_datum_make_stale(datum);
    datum->is_lost |= is_lost;
}

spl_status spli_datum_await(spli_datum *datum)
{
    spli_queue *queue = datum->keeper->queue;
    spl_status status = spli_await_or_step_aside(&datum->keeper->lock, datum->writer);
    for (size_t r = 0; status == SPL_OK && r < datum->readers.count; r++)
        status = spli_await_or_step_aside(&datum->keeper->lock, datum->readers.at[r]);
    if (status != SPL_OK)
        return status;
    if (datum->download)
        note_download(datum);
    spli_datum_review(datum);
    pthread_mutex_lock(&queue->lock);
    spli_datum_set_writer(datum, NULL);
    for (size_t p = 0; p < datum->replicas.count; p++)
        spli_launch_release(queue, &datum->replicas.at[p]->filler);
    pthread_mutex_unlock(&queue->lock);
    return SPL_OK;
}

/* A run's newest launch stands for its earlier ones. */
void spli_datum_add_reader(spli_datum *datum, spli_launch *launch)
{
    size_t count = 0;
    for (size_t r = 0; r < datum->readers.count; r++) {
        spli_launch *reader = datum->readers.at[r];
        if (reader->history == launch->history || (reader->issued && reader->complete))
            spli_launch_release(datum->keeper->queue, &reader);
        else
            datum->readers.at[count++] = reader;
    }
    datum->readers.at[count] = spli_launch_retain(launch);
    datum->readers.count = count + 1;
}

void spli_datum_set_writer(spli_datum *datum, spli_launch *launch)
{
    spli_queue *queue = datum->keeper->queue;
    while (datum->readers.count)
        spli_launch_release(queue, &datum->readers.at[--datum->readers.count]);
    spli_launch_release(queue, &datum->download);
    spli_launch_release(queue, &datum->writer);
    datum->writer = spli_launch_retain(launch);
}

void spli_datum_leave(spli_datum *datum, bool is_lost, bool ends_handle)
{
    spli_keeper *keeper = datum->keeper;
    size_t at = first_datum_from(keeper, datum->host);
    while (keeper->data.at[at] != datum)
        at++;
    spli_handles_lock();
    memmove((void *)&keeper->data.at[at], (const void *)&keeper->data.at[at + 1],
            (--keeper->data.count - at) * sizeof(spli_datum *));
    keeper->users--;
    spli_handle *handle = spli_handle_find(datum->name);
    handle->datum = NULL;
    handle->is_lost = is_lost;
    if (ends_handle)
        spli_handle_remove(handle);
    spli_handles_announce_leaving();
    spli_handles_unlock();
    datum->name = NULL;
    spli_datum_release(datum);
}

size_t spli_first_replica_from(const spli_datum *datum, int64_t offset)
{
    size_t low = 0;
    for (size_t high = datum->replicas.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (datum->replicas.at[middle]->part.host.offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

spl_status spli_replica_create(spli_datum *datum, uint32_t gpu, const spli_part *part, uint64_t now,
                               spli_replica **replica)
{
    spli_keeper *keeper = datum->keeper;
    spli_replica *made = spli_reserve(&datum->replicas, 1) ? spli_allocate(1, sizeof *made) : NULL;
    if (!made)
        return SPL_NO_MEMORY;
    *made = (spli_replica){
        .datum = datum, .part = *part, .gpu = gpu, .serial = ++keeper->clock, .used_at = now, .is_stale = true};
    const spl_status status =
        spli_device_block_create(&keeper->gpu[gpu].pools, spli_box_end(&part->device), &made->block);
    if (status != SPL_OK) {
        free(made);
        return status;
    }
    const size_t at = spli_first_replica_from(datum, part->host.offset + 1);
    memmove((void *)&datum->replicas.at[at + 1], (const void *)&datum->replicas.at[at],
            (datum->replicas.count++ - at) * sizeof(spli_replica *));
    *replica = datum->replicas.at[at] = made;
    keeper->replica_footprints[gpu] += spli_footprint(made->block.bytes);
    return SPL_OK;
}

void spli_replica_free(spli_replica *replica)
{
    spli_datum *datum = replica->datum;
    size_t at = spli_first_replica_from(datum, replica->part.host.offset);
    while (datum->replicas.at[at] != replica)
        at++;
    memmove((void *)&datum->replicas.at[at], (const void *)&datum->replicas.at[at + 1],
            (--datum->replicas.count - at) * sizeof(spli_replica *));
    datum->keeper->replica_footprints[replica->gpu] -= spli_footprint(replica->block.bytes);
    spli_device_block_free(&datum->keeper->gpu[replica->gpu].pools, replica->block);
    datum->keeper->clock++;
    spli_clear(&replica->dirty);
    free(replica);
}
