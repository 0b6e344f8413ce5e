#include "cuda/residency/home.h"

#include "cuda/residency/errand.h"

enum { LAST_TRIES = 3 }; /* to bring data home, where the application cannot try again */

/* From the last, since the list may be a datum's own. */
static void free_replicas(spli_replica *const *replicas, size_t count)
{
    for (size_t r = count; r-- > 0;)
        spli_replica_free(replicas[r]);
}

static void await_data_of(spli_replica *const *replicas, size_t count)
{
    for (size_t p = 0; p < count; p++)
        if (replicas[p]->datum->writer || replicas[p]->datum->readers.count)
            spli_datum_await(replicas[p]->datum);
}

spl_status spli_bring_home(spl_context *context, spli_replica *const *replicas, size_t count)
{
    spli_errand errand = {0};
    await_data_of(replicas, count);
    for (size_t p = 0; p < count; p++)
        for (size_t d = 0; d < replicas[p]->dirty.count; d++)
            spli_errand_add(&errand, SPLI_DOWN, replicas[p]->datum, replicas[p]->block, &replicas[p]->dirty.at[d]);
    const spl_status status = spli_errand_do(context, &errand);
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

static spl_status fetch_awaited(spli_datum *datum, int tries)
{
    spl_status status = SPL_OK;
    do
        status = spli_bring_home(datum->keeper->context, datum->replicas.at, datum->replicas.count);
    while (status != SPL_OK && --tries > 0);
    if (datum->is_lost)
        return spli_refuse_lost("the data");
    datum->is_unfetched &= status != SPL_OK;
    return status;
}

spl_status spli_datum_fetch(spli_datum *datum)
{
    const spl_status status = spli_datum_await_unlocked(datum);
    return status == SPL_OK ? fetch_awaited(datum, 1) : status;
}

/* What has come home depends on the budget, so the refusal does not go by that. */
spl_status spli_datum_change(spli_datum *datum)
{
    const spl_status status = spli_datum_await_unlocked(datum);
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
    const spl_status status = fetch_awaited(datum, LAST_TRIES);
    free_replicas(datum->replicas.at, datum->replicas.count);
    spli_datum_leave(datum, status != SPL_OK, ends_handle);
    return status;
}

spl_status spli_datum_destroy(spli_datum *datum)
{
    const spl_status status = spli_datum_await_unlocked(datum);
    return status == SPL_OK ? leave(datum, true) : status;
}

void spli_evict_all(spli_keeper *keeper)
{
    spli_error before;
    spli_error_keep(&before);
    for (size_t d = 0; d < keeper->data.count; d++)
        (void)spli_evict(keeper->context, keeper->data.at[d]->replicas.at, keeper->data.at[d]->replicas.count);
    keeper->usable_bytes = 0;
    spli_error_restore(&before);
}

void spli_dismiss_data(spli_keeper *keeper)
{
    for (size_t d = keeper->data.count; d-- > 0;) {
        spli_datum_await(keeper->data.at[d]);
        (void)leave(keeper->data.at[d], false);
    }
}
