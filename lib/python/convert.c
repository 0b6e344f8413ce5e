#include "python/convert.h"

static PyObject *make_exception;

bool splpy_convert_init(void)
{
    PyObject *errors = PyImport_ImportModule("streamplan._errors");
    make_exception = errors ? PyObject_GetAttrString(errors, "make_exception") : NULL;
    Py_XDECREF(errors);
    return make_exception != NULL;
}

int splpy_to_count(PyObject *number, void *size)
{
    const Py_ssize_t value = number == Py_None ? 0 : PyNumber_AsSsize_t(number, PyExc_OverflowError);
    if (value < 0 && !PyErr_Occurred())
        splpy_refuse("a size, count or address cannot be negative, and one is %zd", value);
    *(size_t *)size = (size_t)value;
    return value >= 0;
}

int splpy_to_pointer(PyObject *number, void *pointer)
{
    size_t address = 0;
    const int is_converted = splpy_to_count(number, &address);
    *(void **)pointer = (void *)address;
    return is_converted;
}

int splpy_to_stream(PyObject *number, void *stream)
{
    void *handle = SPL_NO_STREAM;
    const int is_converted = number == Py_None || splpy_to_pointer(number, (void *)&handle);
    *(spl_stream *)stream = handle;
    return is_converted;
}

int splpy_to_task(PyObject *number, void *task)
{
    const uint64_t both = number == Py_None ? 0 : PyLong_AsUnsignedLongLong(number);
    *(spl_task *)task = (spl_task){.graph = (uint32_t)(both >> 32U), .id = (uint32_t)both};
    return both != UINT64_MAX || !PyErr_Occurred();
}

PyObject *splpy_from_task(spl_task task)
{
    return PyLong_FromUnsignedLongLong((uint64_t)task.graph << 32U | task.id);
}

int splpy_to_region(PyObject *bytes, void *region)
{
    if (!PyBytes_Check(bytes) || PyBytes_Size(bytes) != sizeof(spl_region)) {
        PyErr_SetString(PyExc_TypeError, "expected a region");
        return 0;
    }
    memcpy(region, PyBytes_AsString(bytes), sizeof(spl_region));
    return 1;
}

PyObject *splpy_from_region(spl_region region)
{
    return PyBytes_FromStringAndSize((const char *)&region, sizeof region);
}

int splpy_to_options(PyObject *tuple, void *options)
{
    spl_options *to = options;
    *to = (spl_options){0};
    return PyArg_ParseTuple(tuple, "O&O&O&O&O&O&O&O&O&O&", splpy_to_count, &to->memory_bytes, splpy_to_count,
                            &to->streams, splpy_to_count, &to->order, splpy_to_count, &to->effort, splpy_to_count,
                            &to->tiles, splpy_to_count, &to->depth, splpy_to_count, &to->flags, splpy_to_count,
                            &to->priority, splpy_to_count, &to->spill_bytes, splpy_to_count, &to->gpus);
}

PyObject *splpy_raise(spl_status status, PyObject *raised)
{
    if (PyErr_Occurred())
        return NULL;
    /* Both are read before any Python code runs, since a finaliser may call the library on this thread. */
    const int cuda_result = spl_cuda_error();
    PyObject *message = PyBytes_FromString(spl_error());
    if (!message)
        return NULL;
    PyObject *exception =
        PyObject_CallFunction(make_exception, "iNiO", (int)status, message, cuda_result, raised ? raised : Py_None);
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return NULL;
}

PyObject *splpy_result(spl_status status, PyObject *raised)
{
    return status == SPL_OK && !PyErr_Occurred() ? Py_NewRef(Py_None) : splpy_raise(status, raised);
}

PyObject *splpy_refuse(const char *format, ...)
{
    char message[256];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(message, sizeof message, format, values);
    va_end(values);
    return splpy_raise(spl_set_error(SPL_INVALID, message), NULL);
}
