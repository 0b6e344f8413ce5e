#include "cuda/kept/keeper.h"

#include <string.h>

#include "cuda/context.h"
#include "cuda/kept/errand.h"
#include "graph/handles.h"

enum { LAST_TRIES = 3 }; /* to bring data home, where the application cannot try again */

void spli_keeper_init(spli_keeper *keeper, int64_t budget_bytes)
{
    *keeper = (spli_keeper){.budget_bytes = budget_bytes};
    pthread_mutex_init(&keeper->lock, NULL);
}

void spli_keeper_lock(spl_context *context)
{
    pthread_mutex_lock(&context->keeper.lock);
}

void spli_keeper_unlock(spl_context *context)
{
    pthread_mutex_unlock(&context->keeper.lock);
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

/* Whether other data has some of the handle's memory, and one of the two is written. */
static bool has_rival(const spli_keeper *keeper, const spli_handle *handle, bool writes)
{
    const uintptr_t start = (uintptr_t)handle->host;
    for (size_t d = handle->bytes ? first_datum_from(keeper, (char *)handle->host + handle->bytes) : 0; d-- > 0;) {
        const spli_datum *other = keeper->data.at[d];
        if ((uintptr_t)other->host < start && start - (uintptr_t)other->host >= (uintptr_t)keeper->longest_bytes)
            break;
        if (other != handle->datum && other->bytes && (uintptr_t)other->host + (uintptr_t)other->bytes > start &&
            (writes || other->is_written))
            return true;
    }
    return false;
}

static spl_status add_datum(spl_context *context, spli_handle *handle)
{
    spli_keeper *keeper = &context->keeper;
    spli_datum *made = spli_reserve(&keeper->data, 1) ? spli_allocate(1, sizeof *made) : NULL;
    if (!made)
        return SPL_NO_MEMORY;
    *made = (spli_datum){.context = context,
                         .name = handle->name,
                         .host = handle->host,
                         .bytes = handle->bytes,
                         .references = 1,
                         .is_lost = handle->is_lost};
    const size_t at = first_datum_from(keeper, made->host);
    memmove((void *)&keeper->data.at[at + 1], (const void *)&keeper->data.at[at],
            (keeper->data.count++ - at) * sizeof(spli_datum *));
    handle->datum = keeper->data.at[at] = made;
    keeper->longest_bytes = spli_max(keeper->longest_bytes, made->bytes);
    keeper->users++;
    return SPL_OK;
}

/* NULL if nothing speaks against it. */
static const char *obstacle_to_joining(const spl_context *context, const spli_handle *handle, bool writes)
{
    if (!handle)
        return "has been destroyed; declare the graph again with a new handle";
    if (handle->datum && handle->datum->context != context)
        return "belongs to another context, until that and its runs are destroyed; make a handle for each context";
    const bool is_news = !handle->datum || (writes && !handle->datum->is_written);
    if (is_news && has_rival(&context->keeper, handle, writes))
        return "shares host memory with another handle, and one of the two is written; make one handle for that "
               "memory, and use spl_range() for its parts";
    return NULL;
}

spl_status spli_datum_join(spl_context *context, const spli_program *program, uint32_t buffer, bool writes,
                           spli_datum **datum)
{
    spl_status status = SPL_OK;
    spli_handles_lock();
    spli_handle *handle = spli_handle_find(program->buffers.at[buffer].data);
    const char *obstacle = obstacle_to_joining(context, handle, writes);
    if (obstacle)
        status = spli_fail(SPL_INVALID, "the data of %s %s", spli_buffer_label(program, buffer).text, obstacle);
    else if (!handle->datum)
        status = add_datum(context, handle);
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
    spli_clear(&datum->pieces);
    spli_clear(&datum->readers);
    free(datum);
}

static void forget_launch(const spli_datum *datum, spli_launch **launch)
{
    spli_queue *queue = &datum->context->launcher.queue;
    pthread_mutex_lock(&queue->lock);
    spli_launch_release(queue, launch);
    pthread_mutex_unlock(&queue->lock);
}

static void make_stale(spli_datum *datum)
{
    for (size_t p = 0; p < datum->pieces.count; p++) {
        datum->pieces.at[p]->is_stale = true;
        datum->pieces.at[p]->dirty.count = 0;
    }
    datum->changed_at = ++datum->context->keeper.clock;
}

/* A piece that is dirty after a failed upload has a writer which fails for that. */
void spli_datum_review(spli_datum *datum)
{
    const bool gpu_is_lost = datum->context->gpus[0].is_lost;
    bool is_lost = datum->writer && (datum->writer->stopped || (gpu_is_lost && !datum->writer->complete));
    for (size_t p = 0; p < datum->pieces.count; p++) {
        spli_piece *piece = datum->pieces.at[p];
        is_lost |= gpu_is_lost && piece->dirty.count;
        if (!piece->filler || !(piece->filler->complete || piece->filler->stopped))
            continue;
        piece->is_stale |= piece->filler->stopped && !piece->dirty.count;
        forget_launch(datum, &piece->filler);
    }
    if (is_lost)
        make_stale(datum);
    datum->is_lost |= is_lost;
}

void spli_datum_await(spli_datum *datum)
{
    spli_queue *queue = &datum->context->launcher.queue;
    spli_launch_await(queue, datum->writer);
    for (size_t r = 0; r < datum->readers.count; r++)
        spli_launch_await(queue, datum->readers.at[r]);
    spli_datum_review(datum);
    pthread_mutex_lock(&queue->lock);
    spli_launch_release(queue, &datum->writer);
    while (datum->readers.count)
        spli_launch_release(queue, &datum->readers.at[--datum->readers.count]);
    for (size_t p = 0; p < datum->pieces.count; p++)
        spli_launch_release(queue, &datum->pieces.at[p]->filler);
    pthread_mutex_unlock(&queue->lock);
}

/* Other threads go on meanwhile, so only the launches that they add are awaited with the lock held. */
static spl_status await_politely(spli_datum *datum)
{
    spl_context *context = datum->context;
    spli_queue *queue = &context->launcher.queue;
    for (size_t r = datum->readers.count + 1; r-- > 0;) {
        pthread_mutex_lock(&queue->lock);
        spli_launch *launch = spli_launch_retain(r < datum->readers.count ? datum->readers.at[r] : datum->writer);
        pthread_mutex_unlock(&queue->lock);
        spli_keeper_unlock(context);
        spli_launch_await(queue, launch);
        spli_keeper_lock(context);
        forget_launch(datum, &launch);
    }
    spli_datum_await(datum);
    return datum->name ? SPL_OK : spli_refuse_unknown_handle();
}

size_t spli_first_piece_from(const spli_datum *datum, int64_t offset)
{
    size_t low = 0;
    for (size_t high = datum->pieces.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (datum->pieces.at[middle]->part.host.offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

spl_status spli_piece_create(spli_datum *datum, const spli_part *part, spli_piece **piece)
{
    spli_keeper *keeper = &datum->context->keeper;
    spli_piece *made = spli_reserve(&datum->pieces, 1) ? spli_allocate(1, sizeof *made) : NULL;
    if (!made)
        return SPL_NO_MEMORY;
    *made = (spli_piece){.datum = datum, .part = *part, .serial = ++keeper->clock, .is_stale = true};
    const spl_status status =
        spli_device_block_create(&datum->context->gpus[0].pools, spli_box_end(&part->device), &made->block);
    if (status != SPL_OK) {
        free(made);
        return status;
    }
    const size_t at = spli_first_piece_from(datum, part->host.offset + 1);
    memmove((void *)&datum->pieces.at[at + 1], (const void *)&datum->pieces.at[at],
            (datum->pieces.count++ - at) * sizeof(spli_piece *));
    *piece = datum->pieces.at[at] = made;
    keeper->piece_footprint += spli_footprint(made->block.bytes);
    return SPL_OK;
}

/* Its datum must have been awaited. */
static void free_piece(spli_piece *piece)
{
    spli_datum *datum = piece->datum;
    size_t at = spli_first_piece_from(datum, piece->part.host.offset);
    while (datum->pieces.at[at] != piece)
        at++;
    memmove((void *)&datum->pieces.at[at], (const void *)&datum->pieces.at[at + 1],
            (--datum->pieces.count - at) * sizeof(spli_piece *));
    datum->context->keeper.piece_footprint -= spli_footprint(piece->block.bytes);
    spli_device_block_free(&datum->context->gpus[0].pools, piece->block);
    spli_clear(&piece->dirty);
    free(piece);
}

static void free_pieces(spli_datum *datum)
{
    while (datum->pieces.count)
        free_piece(datum->pieces.at[datum->pieces.count - 1]);
}

static void await_data_of(spli_piece *const *pieces, size_t count)
{
    for (size_t p = 0; p < count; p++)
        if (pieces[p]->datum->writer || pieces[p]->datum->readers.count)
            spli_datum_await(pieces[p]->datum);
}

spl_status spli_bring_home(spl_context *context, spli_piece *const *pieces, size_t count)
{
    spli_errand errand = {0};
    await_data_of(pieces, count);
    for (size_t p = 0; p < count; p++)
        for (size_t d = 0; d < pieces[p]->dirty.count; d++)
            spli_errand_add(&errand, SPLI_DOWN, pieces[p]->datum, pieces[p]->block, &pieces[p]->dirty.at[d]);
    const spl_status status = spli_errand_do(context, &errand);
    for (size_t p = 0; p < count; p++) {
        if (status == SPL_OK)
            pieces[p]->dirty.count = 0;
        else if (pieces[p]->dirty.count)
            spli_datum_review(pieces[p]->datum);
    }
    return status;
}

spl_status spli_evict(spl_context *context, spli_piece *const *pieces, size_t count)
{
    const spl_status status = spli_bring_home(context, pieces, count);
    for (size_t p = count; status == SPL_OK && p-- > 0;)
        free_piece(pieces[p]);
    return status;
}

static spl_status fetch_awaited(spli_datum *datum, int tries)
{
    spl_status status = SPL_OK;
    do
        status = spli_bring_home(datum->context, datum->pieces.at, datum->pieces.count);
    while (status != SPL_OK && --tries > 0);
    if (datum->is_lost)
        return spli_refuse_lost("the data");
    datum->is_unfetched &= status != SPL_OK;
    return status;
}

spl_status spli_datum_fetch(spli_datum *datum)
{
    const spl_status status = await_politely(datum);
    return status == SPL_OK ? fetch_awaited(datum, 1) : status;
}

/* What has come home depends on the budget, so the refusal does not go by that. */
spl_status spli_datum_change(spli_datum *datum)
{
    const spl_status status = await_politely(datum);
    if (status != SPL_OK)
        return status;
    if (datum->is_unfetched && !datum->is_lost)
        return spli_fail(SPL_INVALID, "a launch has written the data since it was last fetched, so its host memory is "
                                      "the library's; call spl_data_fetch() before you change it");
    make_stale(datum);
    datum->is_lost = datum->is_unfetched = false;
    return SPL_OK;
}

/* Takes an awaited datum out of the context. Its handle stays, unless `ends_handle`. */
static spl_status leave(spli_datum *datum, bool ends_handle)
{
    spli_keeper *keeper = &datum->context->keeper;
    const spl_status status = fetch_awaited(datum, LAST_TRIES);
    free_pieces(datum);
    size_t at = first_datum_from(keeper, datum->host);
    while (keeper->data.at[at] != datum)
        at++;
    memmove((void *)&keeper->data.at[at], (const void *)&keeper->data.at[at + 1],
            (--keeper->data.count - at) * sizeof(spli_datum *));
    keeper->users--;
    spli_handles_lock();
    spli_handle *handle = spli_handle_find(datum->name);
    handle->datum = NULL;
    handle->is_lost = status != SPL_OK;
    if (ends_handle)
        spli_handle_remove(handle);
    spli_handles_announce_leaving();
    spli_handles_unlock();
    datum->name = NULL;
    spli_datum_release(datum);
    return status;
}

spl_status spli_datum_destroy(spli_datum *datum)
{
    const spl_status status = await_politely(datum);
    return status == SPL_OK ? leave(datum, true) : status;
}

void spli_keeper_trim(spl_context *context)
{
    spli_error before;
    spli_error_keep(&before);
    for (size_t d = 0; d < context->keeper.data.count; d++) {
        spli_datum *datum = context->keeper.data.at[d];
        if (spli_bring_home(context, datum->pieces.at, datum->pieces.count) == SPL_OK)
            free_pieces(datum);
    }
    context->keeper.usable_bytes = 0;
    spli_error_restore(&before);
}

void spli_keeper_close(spl_context *context)
{
    spli_keeper *keeper = &context->keeper;
    spli_error before;
    spli_error_keep(&before);
    while (keeper->data.count) {
        spli_datum *datum = keeper->data.at[keeper->data.count - 1];
        spli_datum_await(datum);
        (void)leave(datum, false);
    }
    spli_error_restore(&before);
    spli_clear(&keeper->data);
    pthread_mutex_destroy(&keeper->lock);
}
