#include "cuda/residency/home.h"

#include "cuda/residency/errand.h"
#include "cuda/run.h"

enum { LAST_TRIES = 3 }; /* to bring data home, where the application cannot try again */

/* From the last, since the list may be a datum's own. */
static void free_replicas(spli_replica *const *replicas, size_t count)
{
    for (size_t r = count; r-- > 0;)
        spli_replica_free(replicas[r]);
}

static spl_status await_data_of(spli_replica *const *replicas, size_t count)
{
    spl_status status = SPL_OK;
    for (size_t p = 0; status == SPL_OK && p < count; p++)
        if (replicas[p]->datum->writer || replicas[p]->datum->readers.count)
            status = spli_datum_await(replicas[p]->datum);
    return status;
}

/* Gives no run if nothing is dirty. */
static spl_status start_download(spl_context *context, spli_replica *const *replicas, size_t count, spl_run **run)
{
    spli_errand errand = {0};
    for (size_t p = 0; p < count; p++)
        for (size_t d = 0; d < replicas[p]->dirty.count; d++)
            spli_errand_add(&errand, SPLI_DOWN, replicas[p]->datum, replicas[p]->gpu, replicas[p]->block,
                            &replicas[p]->dirty.at[d]);
    const spli_launch_request at_once = {.after = SPL_NO_STREAM};
    return errand.gpus ? spli_errand_start(context, &errand, &at_once, false, run) : SPL_OK;
}

spl_status spli_bring_home(spl_context *context, spli_replica *const *replicas, size_t count)
{
    spl_run *run = NULL;
    spl_status status = await_data_of(replicas, count);
    if (status != SPL_OK)
        return status;
    status = start_download(context, replicas, count, &run);
    if (run)
        status = spli_errand_finish(run);
    for (size_t p = 0; p < count; p++) {
        if (status == SPL_OK)
            replicas[p]->dirty.count = 0;
        else if (replicas[p]->dirty.count)
            spli_datum_review(replicas[p]->datum);
    }
    return status;
}

spl_status spli_evict(spl_context *context, spli_replica *const *replicas, size_t count)
{
    const spl_status status = spli_bring_home(context, replicas, count);
    if (status == SPL_OK)
        free_replicas(replicas, count);
    return status;
}

/* For an awaited datum. It lets the lock go while the bytes move, so only launches that write them wait for that. */
static spl_status download(spli_datum *datum)
{
    spli_keeper *keeper = datum->keeper;
    spl_run *run = NULL;
    if (!spli_reserve(&datum->readers, 1))
        return SPL_NO_MEMORY;
    spl_status status = start_download(keeper->context, datum->replicas.at, datum->replicas.count, &run);
    if (run) {
        pthread_mutex_lock(&keeper->queue->lock);
        datum->download = spli_launch_retain(run->history.newest);
        spli_datum_add_reader(datum, datum->download);
        pthread_mutex_unlock(&keeper->queue->lock);
        spli_fair_release(&keeper->lock);
        status = spli_errand_finish(run);
        spli_fair_acquire(&keeper->lock);
    }
    spli_datum_review(datum);
    return status;
}

spl_status spli_datum_fetch(spli_datum *datum)
{
    spl_status status = spli_datum_await(datum);
    if (status != SPL_OK)
        return status;
    const uint64_t changed_at = datum->changed_at;
    status = download(datum);
    if (datum->is_lost)
        return spli_refuse_lost("the data");
    if (status == SPL_OK && datum->changed_at == changed_at)
        datum->is_unfetched = false;
    return status;
}

/* What has come home depends on the budget, so the refusal does not go by that. */
spl_status spli_datum_change(spli_datum *datum)
{
    const spl_status status = spli_datum_await(datum);
    if (status != SPL_OK)
        return status;
    if (datum->is_unfetched && !datum->is_lost)
        return spli_fail(SPL_INVALID, "a launch has written the data since it was last fetched, so its host memory is "
                                      "the library's; call spl_data_fetch() before you change it");
    spli_datum_make_stale(datum);
    datum->is_lost = datum->is_unfetched = false;
    return SPL_OK;
}

static spl_status leave(spli_datum *datum, bool ends_handle)
{
    spl_status status = spli_datum_await(datum);
    if (status != SPL_OK)
        return status;
    int tries = LAST_TRIES;
    do
        status = spli_bring_home(datum->keeper->context, datum->replicas.at, datum->replicas.count);
    while (status != SPL_OK && --tries > 0);
    if (datum->is_lost)
        status = spli_refuse_lost("the data");
    free_replicas(datum->replicas.at, datum->replicas.count);
    spli_datum_leave(datum, status != SPL_OK, ends_handle);
    return status;
}

/* The fetch is only for other threads' sake: what it leaves undone, leaving does with the lock. */
spl_status spli_datum_destroy(spli_datum *datum)
{
    if (spli_datum_fetch(datum) == SPL_TIMEOUT)
        return SPL_TIMEOUT;
    return datum->name ? leave(datum, true) : spli_refuse_unknown_handle();
}

spl_status spli_evict_all(spli_keeper *keeper)
{
    spli_error before;
    spli_error_keep(&before);
    for (size_t d = 0; d < keeper->data.count && !keeper->lock.obstacle; d++)
        (void)spli_evict(keeper->context, keeper->data.at[d]->replicas.at, keeper->data.at[d]->replicas.count);
    keeper->usable_bytes = 0;
    spli_error_restore(&before);
    return keeper->lock.obstacle ? SPL_TIMEOUT : SPL_OK;
}

void spli_dismiss_data(spli_keeper *keeper)
{
    for (size_t d = keeper->data.count; d-- > 0;)
        (void)leave(keeper->data.at[d], false);
}
