/* Machines and plans, and what is written and read as text. A context stands for its machine, and a run for its plan.
 */
#include "python/plans.h"

#include "python/tables.h"

bool splpy_use_machine(PyObject *object, splpy_handle **handle, const spl_machine **machine)
{
    const bool of_context = splpy_is(object, SPLPY_CONTEXT);
    *handle = object == Py_None ? NULL : splpy_use(object, of_context ? SPLPY_CONTEXT : SPLPY_MACHINE);
    *machine = NULL;
    if (*handle)
        *machine = of_context ? spl_context_machine((*handle)->object) : (*handle)->object;
    return *handle || object == Py_None;
}

static splpy_handle *use_plan(PyObject *object, const spl_plan **plan)
{
    const bool of_run = splpy_is(object, SPLPY_RUN);
    splpy_handle *handle = splpy_use(object, of_run ? SPLPY_RUN : SPLPY_PLAN);
    if (handle)
        *plan = of_run ? spl_run_plan(handle->object) : handle->object;
    return handle;
}

static int to_path(PyObject *object, void *path)
{
    return object == Py_None || !PyBytes_AsStringAndSize(object, (char **)path, NULL);
}

static PyObject *machine_load(PyObject *module, PyObject *args)
{
    const char *name = NULL;
    splpy_handle *handle = PyArg_ParseTuple(args, "O&", to_path, &name) ? splpy_handle_new(SPLPY_MACHINE, NULL) : NULL;
    if (!handle)
        return NULL;
    spl_machine *machine = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const spl_status status = spl_machine_load(name, &machine);
    PyEval_RestoreThread(thread);
    return splpy_handle_made(handle, status, machine);
}

static PyObject *machine_builtin(PyObject *module, PyObject *args)
{
    size_t index;
    return PyArg_ParseTuple(args, "O&", splpy_to_count, &index) ? Py_BuildValue("z", spl_machine_builtin(index)) : NULL;
}

static PyObject *machine_names(PyObject *module, PyObject *args)
{
    PyObject *object;
    splpy_handle *handle;
    const spl_machine *machine;
    if (!PyArg_ParseTuple(args, "O", &object) || !splpy_use_machine(object, &handle, &machine))
        return NULL;
    PyObject *names = Py_BuildValue("zz", spl_machine_name(machine), spl_machine_source(machine));
    splpy_done(handle);
    return names;
}

static PyObject *machine_figure(PyObject *module, PyObject *args)
{
    PyObject *object;
    int figure;
    splpy_handle *handle;
    const spl_machine *machine;
    if (!PyArg_ParseTuple(args, "Oi", &object, &figure) || !splpy_use_machine(object, &handle, &machine))
        return NULL;
    const double value = spl_machine_figure(machine, (spl_figure)figure);
    splpy_done(handle);
    return PyFloat_FromDouble(value);
}

static PyObject *graph_load(PyObject *module, PyObject *args)
{
    const char *path;
    splpy_handle *handle = PyArg_ParseTuple(args, "y", &path) ? splpy_handle_new(SPLPY_GRAPH, NULL) : NULL;
    if (!handle)
        return NULL;
    spl_graph *graph = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    FILE *file = fopen(path, "re");
    const int error = errno;
    const spl_status status = file ? spl_graph_load(file, &graph) : SPL_OK;
    if (file)
        (void)fclose(file);
    PyEval_RestoreThread(thread);
    PyObject *made = splpy_handle_made(handle, status, graph);
    if (file)
        return made;
    Py_DECREF(made);
    errno = error;
    return PyErr_SetFromErrnoWithFilename(PyExc_OSError, path);
}

/* What a graph is planned with. */
typedef struct {
    splpy_handle *graph, *machine_handle;
    const spl_machine *machine;
    spl_options options;
} request;

static bool begin_request(PyObject *tuple, request *asked)
{
    PyObject *graph, *machine;
    if (!PyArg_ParseTuple(tuple, "OOO&", &graph, &machine, splpy_to_options, &asked->options) ||
        !(asked->graph = splpy_use(graph, SPLPY_GRAPH)))
        return false;
    return splpy_use_machine(machine, &asked->machine_handle, &asked->machine);
}

static void end_request(const request *asked)
{
    splpy_done(asked->graph);
    splpy_done(asked->machine_handle);
}

static PyObject *plan_create(PyObject *module, PyObject *args)
{
    request asked = {0};
    splpy_handle *handle = begin_request(args, &asked) ? splpy_handle_new(SPLPY_PLAN, NULL) : NULL;
    spl_plan *plan = NULL;
    spl_status status = SPL_OK;
    if (handle) {
        PyThreadState *thread = PyEval_SaveThread();
        status = spl_plan_create(asked.graph->object, asked.machine, &asked.options, sizeof asked.options, &plan);
        PyEval_RestoreThread(thread);
    }
    end_request(&asked);
    return handle ? splpy_handle_made(handle, status, plan) : NULL;
}

static PyObject *plan_figures(PyObject *module, PyObject *args)
{
    PyObject *object;
    const spl_plan *plan = NULL;
    splpy_handle *handle = PyArg_ParseTuple(args, "O", &object) ? use_plan(object, &plan) : NULL;
    if (!handle)
        return NULL;
    PyObject *figures =
        Py_BuildValue("dddnn", spl_plan_makespan_us(plan), spl_plan_lower_bound_us(plan), spl_plan_serial_us(plan),
                      (Py_ssize_t)spl_plan_device_bytes(plan), (Py_ssize_t)spl_plan_gpus(plan));
    splpy_done(handle);
    return figures;
}

/* Something to write, to a path or else into a string. */
typedef struct {
    enum { GRAPH, MACHINE, PLAN, RUN, BUDGETS } kind;
    const void *subject;
    int format;
    const char *path;
    const spl_machine *machine; /* for BUDGETS, whose subject is a graph */
    const spl_options *options;
} writing;

static spl_status write_to(const writing *job, FILE *file)
{
    const spl_format format = (spl_format)job->format;
    switch (job->kind) {
    case GRAPH:
        return file ? spl_graph_save(job->subject, file) : spl_graph_save_file(job->subject, job->path);
    case MACHINE:
        return file ? spl_machine_save(job->subject, file) : spl_machine_save_file(job->subject, job->path);
    case PLAN:
        return file ? spl_plan_print(job->subject, format, file) : spl_plan_print_file(job->subject, format, job->path);
    case RUN:
        return spl_run_print(job->subject, format, file);
    default:
        return spl_budgets_print(job->subject, job->machine, job->options, sizeof *job->options, format, file);
    }
}

static PyObject *write_out(const writing *job)
{
    char *text = NULL;
    size_t length = 0;
    FILE *file = job->path ? NULL : open_memstream(&text, &length);
    if (!job->path && !file)
        return PyErr_NoMemory();
    PyThreadState *thread = PyEval_SaveThread();
    const spl_status status = write_to(job, file);
    const bool is_whole = !file || !fclose(file);
    PyEval_RestoreThread(thread);
    PyObject *result = NULL;
    if (status != SPL_OK)
        splpy_raise(status, NULL);
    else if (!is_whole)
        PyErr_NoMemory();
    else
        result = PyUnicode_DecodeUTF8(text ? text : "", (Py_ssize_t)length, "replace");
    free(text);
    return result;
}

static PyObject *write_and_let_go(const writing *job, splpy_handle *handle)
{
    PyObject *result = write_out(job);
    splpy_done(handle);
    return result;
}

static PyObject *write_graph(PyObject *module, PyObject *args)
{
    PyObject *object;
    writing job = {.kind = GRAPH};
    splpy_handle *graph =
        PyArg_ParseTuple(args, "OO&", &object, to_path, &job.path) ? splpy_use(object, SPLPY_GRAPH) : NULL;
    if (!graph)
        return NULL;
    job.subject = graph->object;
    return write_and_let_go(&job, graph);
}

static PyObject *write_machine(PyObject *module, PyObject *args)
{
    PyObject *object;
    writing job = {.kind = MACHINE};
    splpy_handle *handle;
    const spl_machine *machine;
    if (!PyArg_ParseTuple(args, "OO&", &object, to_path, &job.path) || !splpy_use_machine(object, &handle, &machine))
        return NULL;
    job.subject = machine;
    return write_and_let_go(&job, handle);
}

static PyObject *write_plan(PyObject *module, PyObject *args)
{
    PyObject *object;
    writing job = {.kind = PLAN};
    const spl_plan *plan = NULL;
    splpy_handle *handle =
        PyArg_ParseTuple(args, "OiO&", &object, &job.format, to_path, &job.path) ? use_plan(object, &plan) : NULL;
    job.subject = plan;
    return handle ? write_and_let_go(&job, handle) : NULL;
}

static PyObject *write_run(PyObject *module, PyObject *args)
{
    PyObject *object;
    writing job = {.kind = RUN};
    splpy_handle *run = PyArg_ParseTuple(args, "Oi", &object, &job.format) ? splpy_use(object, SPLPY_RUN) : NULL;
    if (!run)
        return NULL;
    job.subject = run->object;
    return write_and_let_go(&job, run);
}

static PyObject *write_budgets(PyObject *module, PyObject *args)
{
    PyObject *tuple;
    request asked = {0};
    int format;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O!i", &PyTuple_Type, &tuple, &format) && begin_request(tuple, &asked))
        result = write_out(&(writing){BUDGETS, asked.graph->object, format, NULL, asked.machine, &asked.options});
    end_request(&asked);
    return result;
}

PyMethodDef splpy_plan_functions[] = {SPLPY_FUNCTION(machine_load),
                                      SPLPY_FUNCTION(machine_builtin),
                                      SPLPY_FUNCTION(machine_names),
                                      SPLPY_FUNCTION(machine_figure),
                                      SPLPY_FUNCTION(graph_load),
                                      SPLPY_FUNCTION(plan_create),
                                      SPLPY_FUNCTION(plan_figures),
                                      SPLPY_FUNCTION(write_graph),
                                      SPLPY_FUNCTION(write_machine),
                                      SPLPY_FUNCTION(write_plan),
                                      SPLPY_FUNCTION(write_run),
                                      SPLPY_FUNCTION(write_budgets),
                                      {0}};
