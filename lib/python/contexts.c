/* Contexts and kept data. */
#include "python/plans.h"
#include "python/tables.h"

static PyObject *context_create(PyObject *module, PyObject *args)
{
    spl_context_desc desc = {0};
    PyObject *machine, *kept;
    splpy_handle *machine_handle;
    Py_ssize_t list_bytes;
    if (!PyArg_ParseTuple(args, "y#O&O&O&OO&O&O&O", &desc.devices, &list_bytes, splpy_to_count, &desc.threads,
                          splpy_to_count, &desc.staging_bytes, splpy_to_count, &desc.kept_device_bytes, &machine,
                          splpy_to_count, &desc.flags, splpy_to_count, &desc.memory_bytes, splpy_to_pointer,
                          &desc.arena, &kept) ||
        !splpy_use_machine(machine, &machine_handle, &desc.machine))
        return NULL;
    desc.device_count = (size_t)list_bytes / sizeof *desc.devices;
    splpy_handle *handle = splpy_handle_new(SPLPY_CONTEXT, kept);
    spl_context *context = NULL;
    spl_status status = SPL_OK;
    if (handle) {
        PyThreadState *thread = PyEval_SaveThread();
        status = spl_context_create(&desc, sizeof desc, &context);
        PyEval_RestoreThread(thread);
    }
    splpy_done(machine_handle);
    return handle ? splpy_handle_made(handle, status, context) : NULL;
}

static PyObject *context_trim(PyObject *module, PyObject *args)
{
    splpy_handle *context = splpy_use_only_argument(args, SPLPY_CONTEXT);
    if (!context)
        return NULL;
    splpy_wait wait;
    splpy_begin_wait(&wait);
    spl_context_trim(context->object);
    (void)splpy_end_wait(&wait);
    splpy_done(context);
    return splpy_result(SPL_OK, NULL);
}

static PyObject *context_streams(PyObject *module, PyObject *args)
{
    splpy_handle *context = splpy_use_only_argument(args, SPLPY_CONTEXT);
    splpy_done(context);
    return context ? PyLong_FromLongLong(spl_context_streams(context->object)) : NULL;
}

/* It runs on the calibrating thread, so an exception stays set there until that call returns. */
static void report_progress(double done, void *function)
{
    PyGILState_STATE state;
    if (!splpy_enter_python(&state))
        return;
    if (!PyErr_Occurred())
        Py_XDECREF(PyObject_CallFunction(function, "d", done));
    splpy_leave_python(state);
}

static PyObject *context_calibrate(PyObject *module, PyObject *args)
{
    PyObject *object, *progress;
    splpy_handle *context = PyArg_ParseTuple(args, "OO", &object, &progress) ? splpy_use(object, SPLPY_CONTEXT) : NULL;
    if (!context)
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const spl_status status = spl_calibrate(context->object, progress == Py_None ? NULL : report_progress, progress);
    PyEval_RestoreThread(thread);
    splpy_done(context);
    return PyErr_Occurred() ? NULL : splpy_result(status, NULL);
}

static PyObject *data_create(PyObject *module, PyObject *args)
{
    void *host;
    size_t bytes;
    PyObject *kept;
    if (!PyArg_ParseTuple(args, "O&O&O", splpy_to_pointer, &host, splpy_to_count, &bytes, &kept))
        return NULL;
    splpy_handle *handle = splpy_handle_new(SPLPY_DATA, kept);
    spl_data *data = handle ? spl_data_create(host, (int64_t)bytes) : NULL;
    return handle ? splpy_handle_made(handle, data ? SPL_OK : SPL_INVALID, data) : NULL;
}

static PyObject *call_on_data(PyObject *args, spl_status (*call)(spl_data *))
{
    splpy_handle *data = splpy_use_only_argument(args, SPLPY_DATA);
    if (!data)
        return NULL;
    splpy_wait wait;
    splpy_begin_wait(&wait);
    const spl_status status = call(data->object);
    (void)splpy_end_wait(&wait);
    splpy_done(data);
    return splpy_result(status, NULL);
}

static PyObject *data_fetch(PyObject *module, PyObject *args)
{
    return call_on_data(args, spl_data_fetch);
}

static PyObject *data_changed(PyObject *module, PyObject *args)
{
    return call_on_data(args, spl_data_changed);
}

PyMethodDef splpy_context_functions[] = {SPLPY_FUNCTION(context_create),  SPLPY_FUNCTION(context_trim),
                                         SPLPY_FUNCTION(context_streams), SPLPY_FUNCTION(context_calibrate),
                                         SPLPY_FUNCTION(data_create),     SPLPY_FUNCTION(data_fetch),
                                         SPLPY_FUNCTION(data_changed),    {0}};
