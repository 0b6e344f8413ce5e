#include "python/callback.h"

PyObject *splpy_frame_parameters(const spl_frame *frame, PyObject *sizes)
{
    if (sizes != Py_None && PyTuple_Size(sizes) != frame->count)
        return PyErr_Format(PyExc_SystemError, "the frame has other parameters than its task");
    PyObject *parameters = PyTuple_New(frame->count);
    for (Py_ssize_t i = 0; parameters && i < frame->count; i++) {
        const Py_ssize_t size = sizes == Py_None ? 0 : PyLong_AsSsize_t(PyTuple_GetItem(sizes, i));
        PyObject *one = size ? PyBytes_FromStringAndSize(frame->args[i], size) : PyLong_FromVoidPtr(frame->args[i]);
        if (!one || PyTuple_SetItem(parameters, i, one))
            Py_CLEAR(parameters);
    }
    return parameters;
}

/* glibc's, behind C++'s thread_local. Unlike a key's destructor, its function runs while Python still knows the thread.
 */
extern int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *in_this_library);

static void end_thread_state(void *unused)
{
    PyGILState_STATE state;
    if (!splpy_enter_python(&state))
        return;
    PyGILState_Release(PyGILState_LOCKED);
    splpy_leave_python(state);
}

/* Python forgets a foreign thread at the end of each callback, and with it the thread's local objects, such as CuPy's
 * handle of cuBLAS. One more reference keeps them until the thread ends. */
static void keep_thread_state(void)
{
    static char in_this_library;
    if (!__cxa_thread_atexit_impl(end_thread_state, NULL, &in_this_library))
        (void)PyGILState_Ensure();
}

/* A launch reports only its first failure, so the exceptions of tasks that ran beside that one are never asked for. */
enum { MOST_UNCLAIMED = 256 };

/* Moves the thread's exception into the dict, under a new number above 0, and gives that. */
static int keep_exception(PyObject *raised)
{
    static int last_number;
    const int number = last_number = last_number % (INT_MAX - 1) + 1;
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback)
        (void)PyException_SetTraceback(exception, traceback);
    PyObject *key = PyLong_FromLong(number), *oldest = NULL;
    if (key && !PyDict_SetItem(raised, key, exception) && PyDict_Size(raised) > MOST_UNCLAIMED &&
        PyDict_Next(raised, &(Py_ssize_t){0}, &oldest, NULL))
        (void)PyDict_DelItem(raised, oldest);
    PyErr_Clear(); /* without memory, the launch only says that the task raised */
    Py_XDECREF(key);
    Py_XDECREF(type);
    Py_XDECREF(exception);
    Py_XDECREF(traceback);
    return number;
}

int splpy_call_back(const spl_frame *frame)
{
    const bool is_new_thread = !PyGILState_GetThisThreadState();
    PyGILState_STATE state;
    if (!splpy_enter_python(&state))
        return -1;
    if (is_new_thread)
        keep_thread_state();
    PyObject *function = PyTuple_GetItem(frame->user, 1);
    PyObject *parameters = splpy_frame_parameters(frame, PyTuple_GetItem(frame->user, 0));
    PyObject *result = parameters ? PyObject_CallFunction(function, "Nnnnnnnn", parameters, (Py_ssize_t)frame->stream,
                                                          frame->stream_index, frame->first, frame->items,
                                                          frame->ticket, frame->gpu, frame->device)
                                  : NULL;
    const int returned = result ? 0 : keep_exception(PyTuple_GetItem(frame->user, 2));
    Py_XDECREF(result);
    splpy_leave_python(state);
    return returned;
}
