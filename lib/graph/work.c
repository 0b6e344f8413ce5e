/* Kernels, calls, host tasks and sections: from a descriptor to an spli_work. */
#include "graph/work.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/descriptor.h"
#include "graph/argument.h"
#include "graph/graph.h"
#include "graph/hash.h"
#include "graph/loop.h"
#include "graph/refuse.h"
#include "graph/task.h"
#include "graph/ties.h"

/* The most that any GPU allows. Prepare checks each kernel against the device that it runs on. */
enum { MAX_THREADS = 1024, MAX_BLOCK_Z = 64, MAX_SHARED_BYTES = 227 * 1024, MAX_CLUSTER_BLOCKS = 16 };
enum { DEFAULT_THREADS = 256, MAX_CALLBACK_NAME_BYTES = 64 };
static const int64_t max_grid[3] = {INT32_MAX, UINT16_MAX, UINT16_MAX};

/* No likely size: C takes `.grid = 4` and `.loop = {n}` for the first field, which must not make an empty task. */
#define GIVEN INT64_C(0x73706c5f73697a65)

spl_dim spl_dim3(int64_t x, int64_t y, int64_t z)
{
    return (spl_dim){GIVEN, x, y, z};
}

spl_dim spl_dim2(int64_t x, int64_t y)
{
    return (spl_dim){GIVEN, x, y, 1};
}

spl_dim spl_dim1(int64_t x)
{
    return (spl_dim){GIVEN, x, 1, 1};
}

spl_loop spl_items(int64_t items)
{
    return (spl_loop){GIVEN, items};
}

spl_fn spl_function(void *cu_function)
{
    spl_fn fn = {.kind = SPL_FN_FUNCTION};
    memcpy((void *)&fn.entry, (const void *)&cu_function, sizeof fn.entry); /* ISO C has no such cast */
    return fn;
}

spl_fn spl_library_kernel(void *cu_kernel)
{
    spl_fn fn = spl_function(cu_kernel);
    fn.kind = SPL_FN_KERNEL;
    return fn;
}

spl_status spli_check_block(const spli_program *program, int64_t x, int64_t y, int64_t z, uint64_t shared_bytes)
{
    if ((x | y | z) < 0 || x > MAX_THREADS || y > MAX_THREADS || z > MAX_BLOCK_Z || x * y * z > MAX_THREADS)
        return spli_refuse(program,
                           "has a block of %" PRId64 " x %" PRId64 " x %" PRId64 " threads; "
                           "CUDA allows %d in all, and %d along z",
                           x, y, z, MAX_THREADS, MAX_BLOCK_Z);
    if (shared_bytes > MAX_SHARED_BYTES)
        return spli_refuse(program, "has %" PRIu64 " shared_bytes; CUDA allows a block %d at most", shared_bytes,
                           MAX_SHARED_BYTES);
    return SPL_OK;
}

static bool is_amount(double value)
{
    return value >= 0 && isfinite(value);
}

spl_status spli_task_finish_work(spli_program *program, spli_work *work, uint64_t code_hash)
{
    if (!(is_amount(work->cost_us) || work->cost_us == -1) || !is_amount(work->flops) || !is_amount(work->bytes) ||
        !is_amount(work->sms))
        return spli_refuse(program, "has a cost that is negative or not finite; leave out what is unknown");
    if (work->cost_us > SPLI_MAX_COST_US)
        return spli_refuse_limit(program, "has a cost over the limit of 10^12 us");
    if (work->items > SPLI_MAX_BYTES || work->grain > SPLI_MAX_BYTES || work->items_per_block > SPLI_MAX_BYTES)
        return spli_refuse_limit(program, "has items, a grain or items_per_block over the limit of 2^48");
    if (spli_newest_task(program)->kind == SPLI_SECTION) {
        work->queue = SPLI_SECTION_QUEUE;
        program->has_sections = true;
    }
    spli_newest_task(program)->empty = !work->items || !work->blocks;
    spli_hash_work(program, work, code_hash);
    return spli_check_loop(program, work);
}

static bool is_handmade(const spl_dim *dim)
{
    return dim->given != GIVEN && (dim->given || dim->x || dim->y || dim->z);
}

/* Adds the work of the newest task, with the fields that all kinds have. */
static spl_status begin_work(spli_program *program, spl_loop loop, size_t grain, const spl_cost *cost, spli_work **work)
{
    if (loop.given != GIVEN && (loop.given || loop.items))
        return spli_refuse(program, "has a loop that spl_items() did not make; write .loop = spl_items(n)");
    if (loop.items < 0 || (int64_t)grain < 0)
        return spli_refuse(program, "has a negative number of items, or a negative grain");
    if (cost->spare[0] != 0 || cost->spare[1] != 0 || cost->spare[2] != 0 || cost->spare[3] != 0)
        return spli_refuse(program, "has a cost that this version of streamplan does not know; leave .spare at zero");
    if (cost->us < 0)
        return spli_refuse(program, "has a negative cost; leave out what is unknown");
    if (!spli_reserve(&program->works, 1))
        return SPL_NO_MEMORY;
    *work = &program->works.at[program->works.count++];
    **work = (spli_work){.items = loop.given ? loop.items : -1,
                         .grain = (int64_t)grain,
                         .blocks = -1,
                         .cost_us = cost->us == 0 ? -1 : cost->us,
                         .flops = cost->flops,
                         .bytes = cost->bytes,
                         .sms = cost->sms};
    return SPL_OK;
}

static spl_status read_block(const spli_program *program, const spl_kernel_desc *desc, spli_work *work)
{
    if (is_handmade(&desc->grid) || is_handmade(&desc->block) || is_handmade(&desc->cluster))
        return spli_refuse(program, "has a grid, block or cluster that spl_dim1() or its kin did not make; use those");
    const spl_dim block = desc->block.given ? desc->block : spl_dim1(DEFAULT_THREADS);
    const spl_status status = spli_check_block(program, block.x, block.y, block.z, desc->shared_bytes);
    if (status != SPL_OK)
        return status;
    if (desc->axis > 2 || (int64_t)desc->items_per_block < 0)
        return spli_refuse(program, "has an axis other than 0, 1 or 2, or a negative items_per_block");
    work->block[0] = (uint32_t)block.x;
    work->block[1] = (uint32_t)block.y;
    work->block[2] = (uint32_t)block.z;
    work->shared_bytes = (uint32_t)desc->shared_bytes;
    work->axis = (uint8_t)desc->axis;
    work->items_per_block =
        desc->items_per_block ? (int64_t)desc->items_per_block : spli_max(1, work->block[work->axis]);
    return SPL_OK;
}

static spl_status read_cluster(const spli_program *program, const spl_dim *given, const int64_t grid[3],
                               spli_work *work)
{
    const int64_t cluster[3] = {given->x, given->y, given->z};
    int64_t blocks = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (cluster[axis] < 1 || cluster[axis] > MAX_CLUSTER_BLOCKS / blocks)
            return spli_refuse(program, "has a cluster that CUDA does not allow; give it 1 to %d blocks",
                               MAX_CLUSTER_BLOCKS);
        blocks *= cluster[axis];
        if (grid[axis] % cluster[axis])
            return spli_refuse(program,
                               "has %" PRId64 " blocks along %c, and clusters of %" PRId64 "; make that a multiple",
                               grid[axis], "xyz"[axis], cluster[axis]);
        work->cluster[axis] = (uint32_t)cluster[axis];
    }
    return SPL_OK;
}

static spl_status read_grid(const spli_program *program, const spl_kernel_desc *desc, spli_work *work)
{
    const bool is_loop = work->items >= 0;
    if (!desc->grid.given && !is_loop)
        return spli_refuse(program, "has neither a grid nor a loop; give .grid = spl_dim1(n) or .loop = spl_items(n)");
    const spl_dim given = desc->grid.given ? desc->grid : spl_dim1(1);
    int64_t grid[3] = {given.x, given.y, given.z};
    if (is_loop)
        grid[work->axis] = spli_divide_up(work->items, work->items_per_block);
    work->blocks = work->block[0] && work->block[1] && work->block[2];
    for (int axis = 0; axis < 3; axis++) {
        /* On the loop's axis the limit holds for each tile. */
        if (grid[axis] < 0 || (grid[axis] > max_grid[axis] && !(is_loop && axis == work->axis)))
            return spli_refuse(program, "has a grid of %" PRId64 " blocks along %c; CUDA allows 0 to %" PRId64,
                               grid[axis], "xyz"[axis], max_grid[axis]);
        work->grid[axis] = (uint32_t)spli_min(grid[axis], max_grid[axis]);
        work->blocks = spli_multiply_saturated(work->blocks, grid[axis]);
    }
    return desc->cluster.given ? read_cluster(program, &desc->cluster, grid, work) : SPL_OK;
}

static bool takes_tile_items(const spli_program *program, const spli_work *work)
{
    for (uint32_t a = 0; a < work->arg_count; a++)
        if (program->args.at[work->first_arg + a].kind == SPLI_ARG_TILE_ITEMS)
            return true;
    return false;
}

/* A tile holds whole clusters; and whole blocks, unless the kernel is told where its items end. A cooperative
 * loop is one tile. */
static spl_status settle_grain(const spli_program *program, spli_work *work)
{
    if (!work->grain)
        work->grain = work->items_per_block;
    if (work->items < 0)
        return SPL_OK;
    if (work->cooperative)
        work->grain = spli_max(work->grain, work->items);
    const bool knows_its_end = takes_tile_items(program, work);
    if (!knows_its_end && work->blocks && work->items % work->items_per_block)
        return spli_refuse(program,
                           "has %" PRId64 " items in blocks of %" PRId64 ", so its last block is ragged; "
                           "pass spl_tile_items(), and let the kernel skip the items past it",
                           work->items, work->items_per_block);
    const int64_t cluster = spli_max(1, work->cluster[work->axis]);
    const int64_t unit = knows_its_end && cluster == 1 ? 1 : spli_multiply_saturated(work->items_per_block, cluster);
    work->grain = spli_multiply_saturated(work->grain / spli_gcd(work->grain, unit), unit);
    if (spli_divide_up(spli_min(work->grain, work->items), work->items_per_block) > max_grid[work->axis])
        return spli_refuse(program, "has a grain of more than the %" PRId64 " blocks that CUDA allows along %c",
                           max_grid[work->axis], "xyz"[work->axis]);
    return SPL_OK;
}

/* A template kernel with several arguments reaches SPL_KERNEL in parentheses, which are no part of its name. */
static spl_status begin_kernel(spl_graph *graph, const spl_kernel_desc *desc)
{
    if (desc->name)
        return spli_task_begin(graph, SPLI_KERNEL, desc->name, spli_name_length(desc->name));
    const char *name = desc->fn.name;
    const size_t length = spli_name_length(name);
    if (length > 2 && name[0] == '(' && memchr(name, ')', length) == &name[length - 1])
        return spli_task_begin(graph, SPLI_KERNEL, name + 1, length - 2);
    return spli_task_begin(graph, SPLI_KERNEL, name, length);
}

static spl_status declare_kernel(spl_graph *graph, const spl_kernel_desc *desc, const spl_arg *args, size_t count)
{
    spli_program *program = graph->program;
    spl_status status = begin_kernel(graph, desc);
    if (status != SPL_OK)
        return status;
    const spl_fn *fn = &desc->fn;
    if (fn->kind < SPL_FN_NONE || fn->parameters < 0 || fn->kind > SPL_FN_KERNEL ||
        (fn->kind != SPL_FN_NONE && !fn->entry) || (fn->kind == SPL_FN_RUNTIME && !fn->resolve))
        return spli_refuse(program, "has a NULL or unknown function; use SPL_KERNEL(), or .fn = spl_function(handle)");
    if (desc->flags & ~(uint64_t)SPL_COOPERATIVE)
        return spli_refuse(program, "has a flag that this version of streamplan does not know for a kernel");
    spli_work *work = NULL;
    status = begin_work(program, desc->loop, desc->grain, &desc->cost, &work);
    if (status != SPL_OK)
        return status;
    work->fn = (spl_fn){.kind = fn->kind, .parameters = fn->parameters, .entry = fn->entry, .resolve = fn->resolve};
    work->cooperative = desc->flags & SPL_COOPERATIVE;
    status = spli_tie_task(program, desc->gpu, true);
    if (status == SPL_OK)
        status = read_block(program, desc, work);
    if (status == SPL_OK)
        status = read_grid(program, desc, work);
    if (status == SPL_OK)
        status = spli_task_add_args(program, work, args, count);
    if (status == SPL_OK)
        status = settle_grain(program, work);
    return status != SPL_OK ? status : spli_task_finish_work(program, work, spli_hash_code(fn->name, desc->name));
}

spl_task spl_kernel_add(spl_graph *graph, const spl_kernel_desc *desc, size_t desc_size, const spl_arg *args,
                        size_t count)
{
    if (!spli_graph_open(graph))
        return (spl_task){0};
    spl_kernel_desc ours;
    const spl_status status = spli_read_descriptor(&ours, sizeof ours, desc, desc_size, "spl_kernel_desc");
    return spli_task_handle(graph, status != SPL_OK ? status : declare_kernel(graph, &ours, args, count));
}

/* The text of a lambda makes a good key for its cost, and a poor name. */
static const char *callback_name(const spl_callback_desc *desc)
{
    if (desc->name || !desc->fn_name || desc->fn_name[0] == '[' ||
        spli_name_length(desc->fn_name) > MAX_CALLBACK_NAME_BYTES)
        return desc->name;
    return desc->fn_name;
}

static spl_status declare_callback(spl_graph *graph, spli_task_kind kind, const spl_callback_desc *desc,
                                   const spl_arg *args, size_t count)
{
    spli_program *program = graph->program;
    const char *name = callback_name(desc);
    spl_status status = spli_task_begin(graph, kind, name, spli_name_length(name));
    if (status != SPL_OK)
        return status;
    if (desc->flags & ~(uint64_t)(SPL_CAPTURABLE | SPL_MOVABLE))
        return spli_refuse(program, "has a flag that this version of streamplan does not know");
    if (kind == SPLI_HOST && ((desc->flags & SPL_MOVABLE) || desc->gpu.given || desc->gpu.index))
        return spli_refuse(program, "runs on the host, and on no GPU; leave out SPL_MOVABLE and .gpu");
    if (desc->flags && kind == SPLI_HOST)
        return spli_refuse(program, "runs on the host, which no CUDA Graph captures; leave out SPL_CAPTURABLE");
    spli_work *work = NULL;
    status = begin_work(program, desc->loop, desc->grain, &desc->cost, &work);
    if (status != SPL_OK)
        return status;
    work->grain = spli_max(1, work->grain);
    work->queue = desc->queue;
    work->capturable = desc->flags & SPL_CAPTURABLE;
    work->callback = desc->fn;
    work->user = desc->user;
    status = spli_tie_task(program, desc->gpu, desc->flags & SPL_MOVABLE);
    if (status == SPL_OK)
        status = spli_task_add_args(program, work, args, count);
    return status != SPL_OK ? status : spli_task_finish_work(program, work, spli_hash_code(desc->fn_name, desc->name));
}

static spl_task add_callback(spl_graph *graph, spli_task_kind kind, const spl_callback_desc *desc, size_t desc_size,
                             const spl_arg *args, size_t count)
{
    if (!spli_graph_open(graph))
        return (spl_task){0};
    spl_callback_desc ours;
    const spl_status status = spli_read_descriptor(&ours, sizeof ours, desc, desc_size, "spl_callback_desc");
    return spli_task_handle(graph, status != SPL_OK ? status : declare_callback(graph, kind, &ours, args, count));
}

spl_task spl_call_add(spl_graph *graph, const spl_callback_desc *desc, size_t desc_size, const spl_arg *args,
                      size_t count)
{
    return add_callback(graph, SPLI_CALL, desc, desc_size, args, count);
}

spl_task spl_host_add(spl_graph *graph, const spl_callback_desc *desc, size_t desc_size, const spl_arg *args,
                      size_t count)
{
    return add_callback(graph, SPLI_HOST, desc, desc_size, args, count);
}

spl_status spli_hold_regions_of(spli_program *program, uint32_t outer)
{
    if (outer >= program->tasks.count - 1 || program->tasks.at[outer].kind != SPLI_SECTION)
        return spli_refuse(program, "is .inside a task that is no section of this graph; pass what spl_section() gave");
    const spli_task *around = &program->tasks.at[outer];
    spl_status status = SPL_OK;
    for (uint32_t u = 0; status == SPL_OK && u < around->use_count; u++) {
        spli_use held = program->uses.at[around->first_use + u];
        held.mode = held.mode == SPLI_IN ? SPLI_IN : SPLI_INOUT;
        held.packed = false;
        status = spli_task_add_use(program, &held);
    }
    spli_newest_task(program)->held_uses = around->use_count;
    program->works.at[program->works.count - 1].outer = outer;
    return status;
}

static spl_status declare_section(spl_graph *graph, const spl_section_desc *desc, const spl_arg *args, size_t count)
{
    spli_program *program = graph->program;
    spli_work *work = NULL;
    spl_status status = spli_task_begin(graph, SPLI_SECTION, desc->name, spli_name_length(desc->name));
    if (status == SPL_OK)
        status = begin_work(program, (spl_loop){0}, 1, &desc->cost, &work);
    if (status == SPL_OK)
        status = spli_task_add_args(program, work, args, count);
    for (uint32_t a = 0; status == SPL_OK && a < work->arg_count; a++)
        if (program->args.at[work->first_arg + a].kind == SPLI_ARG_VALUE_AT)
            status = spli_refuse(program, "is a section, and has an spl_value_at(); read that value yourself");
    if (status == SPL_OK)
        status = spli_task_finish_work(program, work, spli_hash_code(NULL, desc->name));
    const bool is_inside = desc->inside.graph || desc->inside.id;
    const uint32_t outer = desc->inside.graph == program->id ? desc->inside.id : SPLI_NONE;
    return status == SPL_OK && is_inside ? spli_hold_regions_of(program, outer) : status;
}

spl_task spl_section_add(spl_graph *graph, const spl_section_desc *desc, size_t desc_size, const spl_arg *args,
                         size_t count)
{
    if (!spli_graph_open(graph))
        return (spl_task){0};
    spl_section_desc ours;
    const spl_status status = spli_read_descriptor(&ours, sizeof ours, desc, desc_size, "spl_section_desc");
    return spli_task_handle(graph, status != SPL_OK ? status : declare_section(graph, &ours, args, count));
}
