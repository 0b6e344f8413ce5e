/* The public calls on kept data, but for making a handle (graph/handles.c). */
#include "base/error.h"
#include "graph/handles.h"

static spl_status find(const spl_data *data, bool removes)
{
    spli_handles_lock();
    spli_handle *handle = spli_handle_find(data);
    if (handle && removes)
        spli_handle_remove(handle);
    spli_handles_unlock();
    return handle ? SPL_OK : spli_fail(SPL_INVALID, "the data is NULL, or has been destroyed");
}

spl_status spl_data_fetch(spl_data *data)
{
    return find(data, false);
}

spl_status spl_data_changed(spl_data *data)
{
    return find(data, false);
}

spl_status spl_data_destroy(spl_data *data)
{
    return data ? find(data, true) : SPL_OK;
}
