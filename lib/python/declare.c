/* Declaring buffers and tasks. Each takes one call, in which the GIL is held. */
#include "python/arguments.h"
#include "python/callback.h"
#include "python/tables.h"

/* No Python code may run between this and the declaration. NULL after raising. */
static spl_graph *changeable(PyObject *object)
{
    splpy_handle *graph = splpy_use(object, SPLPY_GRAPH);
    splpy_done(graph);
    if (graph && graph->users)
        return (spl_graph *)splpy_refuse("the graph cannot change while it is being planned, prepared or saved");
    return graph ? graph->object : NULL;
}

static PyObject *declared(const spl_graph *graph, spl_task task)
{
    return task.graph ? splpy_from_task(task) : splpy_raise(spl_graph_status(graph), NULL);
}

static int to_dim(PyObject *object, void *dim)
{
    Py_ssize_t x = 1, y = 1, z = 1;
    if (object == Py_None)
        return 1;
    if (PyLong_CheckExact(object) || !PySequence_Check(object)) {
        x = PyNumber_AsSsize_t(object, PyExc_OverflowError);
    } else {
        PyObject *sizes = PySequence_Tuple(object);
        if (sizes)
            (void)PyArg_ParseTuple(sizes, "n|nn;a grid, block or cluster has one to three whole numbers", &x, &y, &z);
        Py_XDECREF(sizes);
    }
    *(spl_dim *)dim = spl_dim3(x, y, z);
    return !PyErr_Occurred();
}

static int to_loop(PyObject *object, void *loop)
{
    size_t items = 0;
    if (object == Py_None)
        return 1;
    const int is_converted = splpy_to_count(object, &items);
    *(spl_loop *)loop = spl_items((int64_t)items);
    return is_converted;
}

static int to_gpu(PyObject *object, void *gpu)
{
    if (object == Py_None)
        return 1;
    *(spl_gpu *)gpu = spl_on_gpu(PyNumber_AsSsize_t(object, PyExc_OverflowError));
    return !PyErr_Occurred();
}

static int to_cost(PyObject *object, void *cost)
{
    spl_cost *to = cost;
    if (object == Py_None)
        return 1;
    if (PyTuple_Check(object))
        return PyArg_ParseTuple(object, "dddd;a cost is a streamplan.Cost", &to->us, &to->flops, &to->bytes, &to->sms);
    PyErr_SetString(PyExc_TypeError, "a cost is a streamplan.Cost, such as Cost(us=50)");
    return 0;
}

static PyObject *graph_create(PyObject *module, PyObject *args)
{
    splpy_handle *handle = splpy_handle_new(SPLPY_GRAPH, NULL);
    spl_graph *graph = handle ? spl_graph_create() : NULL;
    return handle ? splpy_handle_made(handle, spl_graph_status(graph), graph) : NULL;
}

static PyObject *add_buffer(PyObject *module, PyObject *args)
{
    PyObject *handle, *data;
    spl_buffer_desc desc = {0};
    if (!PyArg_ParseTuple(args, "OzO&O&O&O&OO&", &handle, &desc.name, splpy_to_count, &desc.bytes, splpy_to_pointer,
                          &desc.host, splpy_to_pointer, &desc.device, splpy_to_count, &desc.flags, &data, to_gpu,
                          &desc.gpu))
        return NULL;
    splpy_handle *kept = data == Py_None ? NULL : splpy_use(data, SPLPY_DATA);
    splpy_done(kept);
    spl_graph *graph = kept || data == Py_None ? changeable(handle) : NULL;
    if (!graph)
        return NULL;
    desc.data = kept ? kept->object : NULL;
    const spl_region region = spl_buffer_add(graph, &desc, sizeof desc);
    return region.graph ? splpy_from_region(region) : splpy_raise(spl_graph_status(graph), NULL);
}

static spl_task h2d(spl_graph *graph, spl_region to, spl_region from)
{
    return spl_h2d(graph, to);
}

static spl_task d2h(spl_graph *graph, spl_region to, spl_region from)
{
    return spl_d2h(graph, to);
}

static PyObject *named(spl_graph *graph, spl_task task, const char *name)
{
    if (name && task.graph)
        spl_name(graph, task, name);
    return declared(graph, task);
}

static PyObject *add_copy(PyObject *module, PyObject *args)
{
    static spl_task (*const kinds[])(spl_graph *, spl_region, spl_region) = {h2d, d2h, spl_upload, spl_download,
                                                                             spl_d2d};
    PyObject *handle;
    unsigned char kind;
    spl_region to, from;
    const char *name;
    if (!PyArg_ParseTuple(args, "ObO&O&z", &handle, &kind, splpy_to_region, &to, splpy_to_region, &from, &name))
        return NULL;
    spl_graph *graph = changeable(handle);
    return graph ? named(graph, kinds[kind % 5](graph, to, from), name) : NULL;
}

static PyObject *add_fill(PyObject *module, PyObject *args)
{
    PyObject *handle;
    spl_region region;
    int byte;
    const char *name;
    if (!PyArg_ParseTuple(args, "OO&iz", &handle, splpy_to_region, &region, &byte, &name))
        return NULL;
    spl_graph *graph = changeable(handle);
    return graph ? named(graph, spl_fill(graph, region, byte), name) : NULL;
}

static PyObject *add_order(PyObject *module, PyObject *args)
{
    PyObject *handle;
    spl_task later, earlier;
    if (!PyArg_ParseTuple(args, "OO&O&", &handle, splpy_to_task, &later, splpy_to_task, &earlier))
        return NULL;
    spl_graph *graph = changeable(handle);
    if (!graph)
        return NULL;
    /* spl_graph_status() looks at every buffer, so it is asked only if the declaration has left a message. */
    (void)spl_set_error(SPL_OK, "");
    spl_after(graph, later, earlier);
    return splpy_result(*spl_error() ? spl_graph_status(graph) : SPL_OK, NULL);
}

typedef struct {
    enum { KERNEL, CALL, HOST, SECTION, CUDA_GRAPH } kind;
    PyObject *graph, *packer, *arguments;
    const void *desc;
} declaration;

static spl_task add(spl_graph *graph, const declaration *task, const spl_arg *args, size_t count)
{
    switch (task->kind) {
    case KERNEL:
        return spl_kernel_add(graph, task->desc, sizeof(spl_kernel_desc), args, count);
    case CALL:
        return spl_call_add(graph, task->desc, sizeof(spl_callback_desc), args, count);
    case HOST:
        return spl_host_add(graph, task->desc, sizeof(spl_callback_desc), args, count);
    case SECTION:
        return spl_section_add(graph, task->desc, sizeof(spl_section_desc), args, count);
    default:
        return spl_cuda_graph_add(graph, task->desc, sizeof(spl_cuda_graph_desc), args, count);
    }
}

static PyObject *declare(const declaration *task)
{
    splpy_arguments list;
    spl_graph *graph = splpy_arguments_read(&list, task->arguments, task->packer) ? changeable(task->graph) : NULL;
    PyObject *result = graph ? declared(graph, add(graph, task, list.at, list.count)) : NULL;
    splpy_arguments_free(&list);
    return result;
}

static PyObject *add_kernel(PyObject *module, PyObject *args)
{
    spl_kernel_desc desc = {0};
    declaration task = {.kind = KERNEL, .desc = &desc};
    void *entry;
    const char *function_name;
    int is_library_kernel, is_cooperative;
    if (!PyArg_ParseTuple(args, "OOOO&pzzO&O&O&O&O&O&O&O&O&pO&:kernel", &task.graph, &task.packer, &task.arguments,
                          splpy_to_pointer, &entry, &is_library_kernel, &function_name, &desc.name, to_dim, &desc.grid,
                          to_dim, &desc.block, splpy_to_count, &desc.shared_bytes, to_loop, &desc.loop, splpy_to_count,
                          &desc.axis, splpy_to_count, &desc.items_per_block, splpy_to_count, &desc.grain, to_cost,
                          &desc.cost, to_dim, &desc.cluster, &is_cooperative, to_gpu, &desc.gpu))
        return NULL;
    if (entry)
        desc.fn = is_library_kernel ? spl_library_kernel(entry) : spl_function(entry);
    desc.fn.name = function_name;
    desc.flags = is_cooperative ? SPL_COOPERATIVE : 0;
    return declare(&task);
}

static PyObject *add_callback(PyObject *module, PyObject *args)
{
    spl_callback_desc desc = {.fn = splpy_call_back};
    declaration task = {.desc = &desc};
    int is_on_host, is_capturable, is_movable;
    if (!PyArg_ParseTuple(args, "OOOpO!szO&O&O&O&ppO&", &task.graph, &task.packer, &task.arguments, &is_on_host,
                          &PyTuple_Type, &desc.user, &desc.fn_name, &desc.name, to_loop, &desc.loop, splpy_to_count,
                          &desc.grain, to_cost, &desc.cost, splpy_to_count, &desc.queue, &is_capturable, &is_movable,
                          to_gpu, &desc.gpu))
        return NULL;
    task.kind = is_on_host ? HOST : CALL;
    desc.flags = (is_capturable ? SPL_CAPTURABLE : 0U) | (is_movable ? SPL_MOVABLE : 0U);
    return declare(&task);
}

static PyObject *add_section(PyObject *module, PyObject *args)
{
    spl_section_desc desc = {0};
    declaration task = {.kind = SECTION, .desc = &desc};
    if (!PyArg_ParseTuple(args, "OOOzO&O&:section", &task.graph, &task.packer, &task.arguments, &desc.name, to_cost,
                          &desc.cost, splpy_to_task, &desc.inside))
        return NULL;
    return declare(&task);
}

static PyObject *add_cuda_graph(PyObject *module, PyObject *args)
{
    spl_cuda_graph_desc desc = {0};
    declaration task = {.kind = CUDA_GRAPH, .desc = &desc};
    void *cuda_graph;
    if (!PyArg_ParseTuple(args, "OOOO&zO&:cuda_graph", &task.graph, &task.packer, &task.arguments, splpy_to_pointer,
                          &cuda_graph, &desc.name, to_cost, &desc.cost))
        return NULL;
    desc.graph = cuda_graph;
    return declare(&task);
}

PyMethodDef splpy_declare_functions[] = {SPLPY_FUNCTION(graph_create),   SPLPY_FUNCTION(add_buffer),
                                         SPLPY_FUNCTION(add_copy),       SPLPY_FUNCTION(add_fill),
                                         SPLPY_FUNCTION(add_order),      SPLPY_FUNCTION(add_kernel),
                                         SPLPY_FUNCTION(add_callback),   SPLPY_FUNCTION(add_section),
                                         SPLPY_FUNCTION(add_cuda_graph), {0}};
