/* Reads a graph file. This checks each key's type and range; lib/graph checks what the tasks mean. */
#include <float.h>
#include <string.h>

#include "base/error.h"
#include "files/document.h"
#include "files/names.h"
#include "files/region_load.h"
#include "graph/build.h"

enum { DEFAULT_THREADS = 256, MOST_THREADS = 1024 };

typedef struct {
    spl_graph *graph;
    json_t *buffers; /* from name to index */
    SPLI_ARRAY(spli_use) uses;
} reader;

#define TASK_KEYS "kind", "name", "cost_us", "after"
#define SECTION_KEYS TASK_KEYS, "in", "out", "inout", "accum", "flops", "bytes", "sms", "family", "shape", "identity"
#define WORK_KEYS SECTION_KEYS, "items", "grain"

static const char *const copy_keys[] = {TASK_KEYS, "region", "from", "to", NULL};
static const char *const fill_keys[] = {TASK_KEYS, "region", "byte", NULL};
static const char *const kernel_keys[] = {WORK_KEYS, "blocks", "threads",     "shared_bytes", "items_per_block",
                                          "grid",    "axis",   "cooperative", "gpu",          "movable",
                                          NULL};
static const char *const call_keys[] = {WORK_KEYS, "queue", "gpu", "movable", NULL};
static const char *const host_keys[] = {WORK_KEYS, "queue", NULL};
static const char *const section_keys[] = {SECTION_KEYS, "inside", NULL};
static const char *const *const keys_of_kind[] = {copy_keys,   copy_keys, copy_keys, fill_keys,
                                                  kernel_keys, call_keys, host_keys, section_keys};

/* Puts before the thread's error which task or buffer it is about. */
static spl_status blame(spl_status status, const char *noun, size_t index, const json_t *object)
{
    const char *name = json_string_value(json_object_get(object, "name"));
    if (name && *name)
        return spli_fail(status, "%s '%.100s' (%s %zu): %s", noun, name, noun, index, spl_error());
    return spli_fail(status, "%s %zu: %s", noun, index, spl_error());
}

static spl_status read_buffer(reader *r, const json_t *object, size_t index)
{
    static const char *const keys[] = {"name", "bytes", "host", "device", "fixed", "auto", "keep", "gpu", NULL};
    static const char *const devices[] = {"planned", "external", NULL};
    spli_fields fields = spli_fields_of(object, keys);
    spli_require(&fields, "name");
    spli_require(&fields, "bytes");
    const char *name = spli_text(&fields, "name", SPLI_MAX_NAME_BYTES);
    spli_buffer buffer = {.bytes = spli_whole(&fields, "bytes", 0, SPLI_MAX_BYTES, 0)};
    buffer.host_kind = (uint8_t)spli_choice(&fields, "host", spli_host_kind_names, SPLI_HOST_NONE);
    buffer.external = spli_choice(&fields, "device", devices, 0);
    buffer.fixed = spli_flag(&fields, "fixed");
    buffer.automatic = spli_flag(&fields, "auto");
    buffer.kept = spli_flag(&fields, "keep");
    buffer.names_gpu = spli_field(&fields, "gpu");
    buffer.gpu = (uint8_t)spli_whole(&fields, "gpu", 0, SPLI_MAX_GPUS - 1, 0);
    if (name && !*name)
        spli_fields_fail(&fields, SPL_INVALID, "name", "it is empty; regions refer to a buffer by its name");
    if (name && json_object_get(r->buffers, name))
        spli_fields_fail(&fields, SPL_INVALID, "name", "buffer %lld has that name too; give each its own",
                         json_integer_value(json_object_get(r->buffers, name)));
    if (fields.status != SPL_OK)
        return blame(fields.status, "buffer", index, object);
    if (json_object_set_new_nocheck(r->buffers, name, json_integer((json_int_t)index)))
        return spli_no_memory();
    return spli_graph_add_buffer(r->graph, buffer, name);
}

static void read_end(reader *r, spli_fields *fields, const char *key, spli_use *use)
{
    int64_t position;
    spli_require(fields, key);
    if (fields->status == SPL_OK)
        spli_fields_adopt(
            fields, key,
            spli_load_region(spli_field(fields, key), spli_graph_contents(r->graph), r->buffers, use, &position));
}

static void read_transfer(reader *r, spli_fields *fields, spli_plain_task *task)
{
    const bool has_two_ends = spli_field(fields, "from") || spli_field(fields, "to");
    if (has_two_ends && spli_field(fields, "region"))
        spli_fields_fail(fields, SPL_INVALID, "region", "a copy has either 'region', or 'from' and 'to'");
    if (fields->status == SPL_OK && !spli_reserve(&r->uses, 2))
        fields->status = SPL_NO_MEMORY;
    if (fields->status != SPL_OK)
        return;
    read_end(r, fields, has_two_ends ? "from" : "region", &r->uses.at[0]);
    if (has_two_ends)
        read_end(r, fields, "to", &r->uses.at[1]);
    else
        r->uses.at[1] = r->uses.at[0];
    task->use_count = task->kind == SPLI_FILL ? 1 : 2;
    r->uses.at[task->use_count - 1].mode = SPLI_OUT;
    task->copy_us = spli_real(fields, "cost_us", 0, SPLI_MAX_COST_US, -1);
    task->fill_byte = (uint8_t)spli_whole(fields, "byte", 0, UINT8_MAX, 0);
}

/* A region goes to its "position" among the task's, or else to where it stands in the order in, out, inout, accum. */
static void read_regions(reader *r, spli_fields *fields, spli_plain_task *task)
{
    for (int mode = SPLI_IN; mode <= SPLI_ACCUM; mode++) {
        task->use_count += json_array_size(spli_list(fields, spli_mode_names[mode]));
        if (task->use_count > SPLI_MAX_REGIONS)
            spli_fields_fail(fields, SPL_LIMIT, spli_mode_names[mode], "the task is over the limit of %d regions",
                             SPLI_MAX_REGIONS);
    }
    if (fields->status == SPL_OK && !spli_reserve(&r->uses, task->use_count))
        fields->status = SPL_NO_MEMORY;
    for (size_t u = 0; fields->status == SPL_OK && u < task->use_count; u++)
        r->uses.at[u].buffer = SPLI_NONE;
    size_t standing = 0;
    for (int mode = SPLI_IN; mode <= SPLI_ACCUM; mode++) {
        const json_t *list = spli_field(fields, spli_mode_names[mode]);
        for (size_t i = 0; fields->status == SPL_OK && i < json_array_size(list); i++, standing++) {
            spli_use use;
            int64_t position;
            spl_status status =
                spli_load_region(json_array_get(list, i), spli_graph_contents(r->graph), r->buffers, &use, &position);
            const size_t slot = position < 0 ? standing : (size_t)position;
            if (status == SPL_OK && (slot >= task->use_count || r->uses.at[slot].buffer != SPLI_NONE))
                status = spli_fail(SPL_INVALID, "key 'position': the task's regions need each number below %zu once",
                                   task->use_count);
            use.mode = (uint8_t)mode;
            if (status == SPL_OK)
                r->uses.at[slot] = use;
            else
                spli_fields_fail(fields, status, spli_mode_names[mode], "region %zu: %s", i, spl_error());
        }
    }
}

static void read_grid(spli_fields *fields, spli_work *work)
{
    const json_t *grid = spli_list(fields, "grid");
    if (!grid)
        return;
    if (json_array_size(grid) != 3)
        spli_fields_fail(fields, SPL_INVALID, "grid", "expected three numbers of blocks: [x, y, z]");
    int64_t blocks = 1;
    for (size_t axis = 0; axis < 3; axis++) {
        const int64_t most = axis ? UINT16_MAX : INT32_MAX;
        work->grid[axis] = (uint32_t)spli_whole_value(fields, "grid", json_array_get(grid, axis), 1, most);
        blocks *= work->grid[axis];
    }
    if (work->blocks < 0)
        work->blocks = blocks;
    if (work->items < 0 && work->blocks != blocks)
        spli_fields_fail(fields, SPL_INVALID, "grid", "it has %lld blocks, which is not what 'blocks' says",
                         (long long)blocks);
}

static void read_work(spli_fields *fields, spli_work *work)
{
    static const char *const axes[] = {"x", "y", "z", NULL};
    work->cost_us = spli_real(fields, "cost_us", 0, SPLI_MAX_COST_US, -1);
    work->flops = spli_real(fields, "flops", 0, DBL_MAX, 0);
    work->bytes = spli_real(fields, "bytes", 0, DBL_MAX, 0);
    work->sms = spli_real(fields, "sms", 0, DBL_MAX, 0);
    work->items = spli_whole(fields, "items", 0, SPLI_MAX_BYTES, -1);
    work->grain = spli_whole(fields, "grain", 1, SPLI_MAX_BYTES, 1);
    work->family = spli_hash(fields, "family", 0);
    work->shape = spli_hash(fields, "shape", 0);
    work->identity = spli_hash(fields, "identity", 0);
    /* Jansson has no integers from 2^63 on. */
    work->queue = json_is_string(spli_field(fields, "queue")) ? spli_hash(fields, "queue", 0)
                                                              : (uint64_t)spli_whole(fields, "queue", 0, INT64_MAX, 0);
    work->blocks = spli_whole(fields, "blocks", 0, INT64_MAX, -1);
    work->block[0] = (uint32_t)spli_whole(fields, "threads", 1, MOST_THREADS, DEFAULT_THREADS);
    work->shared_bytes = (uint32_t)spli_whole(fields, "shared_bytes", 0, UINT32_MAX, 0);
    work->items_per_block = spli_whole(fields, "items_per_block", 1, SPLI_MAX_BYTES, 1);
    work->axis = (uint8_t)spli_choice(fields, "axis", axes, 0);
    work->cooperative = spli_flag(fields, "cooperative");
    read_grid(fields, work);
}

static void read_tie(spli_fields *fields, spli_plain_task *task)
{
    const bool may_move = spli_field(fields, "movable") ? spli_flag(fields, "movable") : task->kind == SPLI_KERNEL;
    task->gpu = (uint8_t)spli_whole(fields, "gpu", 0, SPLI_MAX_GPUS - 1, 0);
    task->movable = may_move && !spli_field(fields, "gpu");
}

static void read_inside(const reader *r, spli_fields *fields, spli_plain_task *task)
{
    const spli_program *program = spli_graph_contents(r->graph);
    const int64_t outer = spli_whole(fields, "inside", 0, INT64_MAX, -1);
    if (outer < 0)
        return;
    if ((size_t)outer >= program->tasks.count || program->tasks.at[outer].kind != SPLI_SECTION)
        spli_fields_fail(fields, SPL_INVALID, "inside", "task %lld is not an earlier section; tasks count from 0",
                         (long long)outer);
    task->is_inside = true;
    task->work.outer = (uint32_t)outer;
}

/* The graph's messages name the task but know no keys. A region that it refused is the one after those it took. */
static spl_status add_task(reader *r, const json_t *object, size_t index, const spli_plain_task *task)
{
    const spl_status status = spli_graph_add_task(r->graph, task);
    const spli_program *program = spli_graph_contents(r->graph);
    if (status == SPL_OK || status == SPL_NO_MEMORY || program->tasks.count <= index)
        return status;
    const uint32_t refused = program->tasks.at[index].use_count;
    if (refused >= task->use_count)
        return task->name ? spli_fail(status, "task %zu: %s", index, spl_error()) : status;
    const char *key = json_object_get(object, "region") ? "region" : refused ? "to" : "from";
    key = spli_kind_has_work(task->kind) ? spli_mode_names[task->uses[refused].mode] : key;
    return task->name ? spli_fail(status, "task %zu: key '%s': %s", index, key, spl_error())
                      : spli_fail(status, "key '%s': %s", key, spl_error());
}

static void read_after(reader *r, spli_fields *fields, size_t index)
{
    const json_t *list = spli_list(fields, "after");
    for (size_t i = 0; fields->status == SPL_OK && i < json_array_size(list); i++) {
        const int64_t earlier = spli_whole_value(fields, "after", json_array_get(list, i), 0, INT64_MAX);
        if ((size_t)earlier >= index)
            spli_fields_fail(fields, SPL_INVALID, "after", "task %lld is not an earlier task; they count from 0",
                             (long long)earlier);
        if (fields->status == SPL_OK)
            fields->status = spli_graph_add_after(r->graph, (uint32_t)index, (uint32_t)earlier);
    }
}

/* The kind comes first, since it says which keys there may be. */
static spli_fields open_task(const json_t *object, spli_plain_task *task)
{
    static const char *const any_keys[] = {
        WORK_KEYS,         "region", "from", "to",          "byte",   "queue", "blocks",  "threads", "shared_bytes",
        "items_per_block", "grid",   "axis", "cooperative", "inside", "gpu",   "movable", NULL};
    spli_fields fields = {.object = object};
    if (!spli_field(&fields, "kind"))
        fields = spli_fields_of(object, any_keys); /* perhaps it is mistyped */
    spli_require(&fields, "kind");
    task->kind = (spli_task_kind)spli_choice(&fields, "kind", spli_task_kind_names, 0);
    return fields.status == SPL_OK ? spli_fields_of(object, keys_of_kind[task->kind]) : fields;
}

static spl_status read_task(reader *r, const json_t *object, size_t index)
{
    spli_plain_task task = {0};
    spli_fields fields = open_task(object, &task);
    task.name = spli_text(&fields, "name", SPLI_MAX_NAME_BYTES);
    if (spli_kind_has_work(task.kind)) {
        read_regions(r, &fields, &task);
        read_work(&fields, &task.work);
        read_tie(&fields, &task);
        read_inside(r, &fields, &task);
    } else {
        read_transfer(r, &fields, &task);
    }
    task.uses = r->uses.at;
    const spl_status status = fields.status == SPL_OK ? add_task(r, object, index, &task) : SPL_OK;
    if (status != SPL_OK)
        return status;
    read_after(r, &fields, index);
    return fields.status == SPL_OK ? SPL_OK : blame(fields.status, "task", index, object);
}

static spl_status read_graph(reader *r, const json_t *root)
{
    static const char *const keys[] = {"streamplan", "buffers", "tasks", NULL};
    if (json_object_get(root, "steps") || json_object_get(root, "h2d"))
        return spli_fail(SPL_INVALID, "it has the key '%s', so it is a %s and not a graph",
                         json_object_get(root, "steps") ? "steps" : "h2d",
                         json_object_get(root, "steps") ? "plan" : "machine");
    spli_fields fields = spli_fields_of(root, keys);
    spli_require(&fields, "tasks");
    const json_t *buffers = spli_list(&fields, "buffers");
    const json_t *tasks = spli_list(&fields, "tasks");
    spl_status status = fields.status;
    for (size_t b = 0; status == SPL_OK && b < json_array_size(buffers); b++)
        status = read_buffer(r, json_array_get(buffers, b), b);
    for (size_t t = 0; status == SPL_OK && t < json_array_size(tasks); t++)
        status = read_task(r, json_array_get(tasks, t), t);
    return status;
}

spl_status spl_graph_load(FILE *file, spl_graph **graph)
{
    if (graph)
        *graph = NULL;
    if (!file || !graph)
        return spli_fail(SPL_INVALID, "spl_graph_load() needs an open FILE and a place for the graph, not NULL");
    json_t *root;
    spl_status status = spli_read_document(file, &root);
    if (status != SPL_OK)
        return status;
    reader r = {.graph = spli_graph_create_plain(), .buffers = json_object()};
    status = r.graph && r.buffers ? read_graph(&r, root) : (spl_status)spli_no_memory();
    json_decref(root);
    json_decref(r.buffers);
    free(r.uses.at);
    if (status == SPL_OK)
        *graph = r.graph;
    else
        spl_graph_destroy(r.graph);
    return status;
}
