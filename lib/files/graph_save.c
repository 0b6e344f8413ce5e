/* Writes a graph file, a buffer or task to a line, with all that planning reads and without what has its default. */
#include "files/graph_save.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "files/names.h"
#include "files/output.h"
#include "files/save.h"
#include "graph/graph.h"

typedef struct {
    const spli_program *program;
    spli_output out;
    spli_names buffers;
    size_t *first_after, *next_after; /* for each task and each entry of `afters`: a chain of entries, from 1 */
} writer;

static void put_whole(spli_output *out, const char *key, int64_t value, int64_t usual)
{
    if (value != usual)
        spli_put(out, ", \"%s\": %" PRId64, key, value);
}

static void put_real(spli_output *out, const char *key, double value, double usual)
{
    if (value == usual)
        return;
    spli_put(out, ", \"%s\": ", key);
    spli_put_real(out, value);
}

static void put_flag(spli_output *out, const char *key, bool value)
{
    if (value)
        spli_put(out, ", \"%s\": true", key);
}

static void put_buffer(writer *w, uint32_t index, uint8_t host_kind)
{
    const spli_buffer *buffer = &w->program->buffers.at[index];
    spli_put(&w->out, "{\"name\": ");
    spli_put_json_string(&w->out, "", spli_name(&w->buffers, index));
    spli_put(&w->out, ", \"bytes\": %" PRId64, buffer->bytes);
    if (host_kind != SPLI_HOST_NONE)
        spli_put(&w->out, ", \"host\": \"%s\"", spli_host_kind_names[host_kind]);
    if (buffer->external)
        spli_put(&w->out, ", \"device\": \"external\"");
    put_whole(&w->out, "gpu", buffer->gpu, 0);
    put_flag(&w->out, "fixed", buffer->fixed);
    put_flag(&w->out, "auto", buffer->automatic);
    put_flag(&w->out, "keep", buffer->kept);
    spli_put(&w->out, "}");
}

/* `position` is -1 where the order of the keys gives it. */
static void put_region(writer *w, const spli_use *use, int64_t position)
{
    spli_output *out = &w->out;
    const spli_box whole = spli_flat_box(0, w->program->buffers.at[use->buffer].bytes);
    const bool is_whole = !memcmp(&use->box, &whole, sizeof whole);
    const bool name_is_enough = is_whole && !use->each && !use->packed && !use->depend && position < 0;
    spli_put(out, "%s", name_is_enough ? "" : "{\"buffer\": ");
    spli_put_json_string(out, "", spli_name(&w->buffers, use->buffer));
    if (name_is_enough)
        return;
    put_whole(out, "offset", use->box.offset, 0);
    put_whole(out, "bytes", use->box.bytes, is_whole ? whole.bytes : -1);
    put_whole(out, "rows", use->box.rows, use->box.pitch ? -1 : 1);
    put_whole(out, "pitch", use->box.pitch, use->box.rows > 1 ? -1 : 0);
    put_whole(out, "planes", use->box.planes, use->box.plane_pitch ? -1 : 1);
    put_whole(out, "plane_pitch", use->box.plane_pitch, use->box.planes > 1 ? -1 : 0);
    put_whole(out, "each", use->each, 0);
    if (use->each && use->axis != SPLI_AXIS_BYTES)
        spli_put(out, ", \"axis\": \"%s\"", spli_axis_names[use->axis]);
    if (use->halo[0] || use->halo[1])
        spli_put(out, ", \"halo\": [%" PRId64 ", %" PRId64 "]", use->halo[0], use->halo[1]);
    put_flag(out, "packed", use->packed);
    put_flag(out, "depend", use->depend);
    put_whole(out, "position", position, -1);
    spli_put(out, "}");
}

static void put_transfer(writer *w, const spli_task *task)
{
    const spli_use *from = &w->program->uses.at[task->first_use];
    const spli_use *to = from + task->use_count - 1;
    const bool one_region = from->buffer == to->buffer && !memcmp(&from->box, &to->box, sizeof from->box);
    put_real(&w->out, "cost_us", task->copy_us, -1);
    spli_put(&w->out, ", \"%s\": ", one_region ? "region" : "from");
    put_region(w, from, -1);
    if (!one_region) {
        spli_put(&w->out, ", \"to\": ");
        put_region(w, to, -1);
    }
    put_whole(&w->out, "byte", task->fill_byte, 0);
}

static void put_regions(writer *w, const spli_task *task)
{
    uint32_t standing = 0;
    for (int mode = SPLI_IN; mode <= SPLI_ACCUM; mode++) {
        const uint32_t first = standing;
        for (uint32_t u = 0; u < task->use_count - task->held_uses; u++) {
            const spli_use *use = &w->program->uses.at[task->first_use + u];
            if (use->mode != mode)
                continue;
            spli_put(&w->out, ", ");
            if (standing == first)
                spli_put(&w->out, "\"%s\": [", spli_mode_names[mode]);
            put_region(w, use, u == standing ? -1 : (int64_t)u);
            standing++;
        }
        spli_put(&w->out, "%s", standing == first ? "" : "]");
    }
}

static void put_launch(spli_output *out, const spli_work *work)
{
    put_whole(out, "blocks", work->blocks, -1);
    put_whole(out, "threads", spli_max(1, (int64_t)work->block[0] * work->block[1] * work->block[2]), 0);
    put_whole(out, "shared_bytes", work->shared_bytes, 0);
    put_flag(out, "cooperative", work->cooperative);
    if (work->blocks > 0 && (work->grid[1] > 1 || work->grid[2] > 1))
        spli_put(out, ", \"grid\": [%u, %u, %u]", work->grid[0], work->grid[1], work->grid[2]);
    if (work->items < 0)
        return;
    put_whole(out, "items_per_block", work->items_per_block, 1);
    if (work->axis)
        spli_put(out, ", \"axis\": \"%c\"", "xyz"[work->axis]);
}

static void put_work(writer *w, const spli_task *task, const spli_work *work)
{
    spli_output *out = &w->out;
    put_real(out, "cost_us", work->cost_us, -1);
    put_real(out, "flops", work->flops, 0);
    put_real(out, "bytes", work->bytes, 0);
    put_real(out, "sms", work->sms, 0);
    put_whole(out, "items", work->items, -1);
    if (work->items >= 0)
        put_whole(out, "grain", work->grain, 1);
    if (task->kind == SPLI_KERNEL)
        put_launch(out, work);
    put_whole(out, "gpu", task->gpu, task->kind == SPLI_KERNEL && !task->movable ? -1 : 0);
    put_flag(out, "movable", task->kind == SPLI_CALL && task->movable);
    const uint64_t queue = task->kind == SPLI_SECTION ? 0 : work->queue;
    if (queue > INT64_MAX)
        spli_put(out, ", \"queue\": \"%016" PRIx64 "\"", queue);
    else
        put_whole(out, "queue", (int64_t)queue, 0);
    put_whole(out, "inside", task->held_uses ? (int64_t)work->outer : -1, -1);
    put_regions(w, task);
    spli_put(out, ", \"family\": \"%016" PRIx64 "\", \"identity\": \"%016" PRIx64 "\"", work->family, work->identity);
    if (work->shape != work->identity)
        spli_put(out, ", \"shape\": \"%016" PRIx64 "\"", work->shape);
}

static void put_task(writer *w, uint32_t index)
{
    const spli_task *task = &w->program->tasks.at[index];
    spli_put(&w->out, "{\"kind\": \"%s\"", spli_task_kind_names[task->kind]);
    if (task->name != SPLI_NONE) {
        spli_put(&w->out, ", \"name\": ");
        spli_put_json_string(&w->out, "", w->program->text.at + task->name);
    }
    if (spli_kind_has_work(task->kind))
        put_work(w, task, spli_work_of(w->program, index));
    else
        put_transfer(w, task);
    for (size_t a = w->first_after[index]; a; a = w->next_after[a - 1])
        spli_put(&w->out, "%s%u", a == w->first_after[index] ? ", \"after\": [" : ", ",
                 w->program->afters.at[a - 1].earlier);
    spli_put(&w->out, "%s}", w->first_after[index] ? "]" : "");
}

static void put_program(writer *w, const uint8_t *host_kinds)
{
    const spli_program *program = w->program;
    for (size_t a = program->afters.count; a > 0; a--) {
        size_t *first = &w->first_after[program->afters.at[a - 1].later];
        w->next_after[a - 1] = *first;
        *first = a;
    }
    spli_put(&w->out, "{\"streamplan\": %d,\n \"buffers\": [", SPLI_FILE_VERSION);
    for (uint32_t b = 0; b < program->buffers.count && !w->out.error; b++) {
        spli_put(&w->out, "%s\n  ", b ? "," : "");
        put_buffer(w, b, host_kinds ? host_kinds[b] : program->buffers.at[b].host_kind);
    }
    spli_put(&w->out, "],\n \"tasks\": [");
    for (uint32_t t = 0; t < program->tasks.count && !w->out.error; t++) {
        spli_put(&w->out, "%s\n  ", t ? "," : "");
        put_task(w, t);
    }
    spli_put(&w->out, "]}\n");
}

spl_status spli_program_save(const spli_program *program, const uint8_t *host_kinds, FILE *file)
{
    writer w = {.program = program,
                .first_after = spli_allocate_zeroed(program->tasks.count, sizeof *w.first_after),
                .next_after = spli_allocate(program->afters.count, sizeof *w.next_after)};
    spl_status status = w.first_after && w.next_after ? spli_name_buffers(program, &w.buffers) : SPL_NO_MEMORY;
    if (status == SPL_OK)
        status = spli_output_open(&w.out, file);
    if (status == SPL_OK) {
        put_program(&w, host_kinds);
        status = spli_output_close(&w.out);
    }
    spli_names_free(&w.buffers);
    free(w.first_after);
    free(w.next_after);
    return status;
}

spl_status spl_graph_save(const spl_graph *graph, FILE *file)
{
    const spli_program *program;
    spl_status status = spli_graph_program(graph, &program);
    if (status != SPL_OK)
        return status;
    status = spli_program_save(program, NULL, file);
    spli_program_release(program);
    return status;
}

static spl_status graph_writer(const void *graph, FILE *file)
{
    return spl_graph_save(graph, file);
}

spl_status spl_graph_save_file(const spl_graph *graph, const char *path)
{
    return spli_save_file(path, graph_writer, graph);
}
