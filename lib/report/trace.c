/* The Trace Event Format, for Perfetto: the prediction and the measurement are processes, and streams their threads. */
#include "report/trace.h"

#include <inttypes.h>

#include "report/words.h"

enum { PREDICTED = 1, MEASURED = 2 };

/* Leaves the event open for more keys. Threads count from 1, since viewers take 0 for the idle task. */
static void begin_event(spli_view *view, const char *phase, int process, uint32_t stream, int64_t ns)
{
    spli_put(&view->out, ",\n{\"ph\": \"%s\", \"pid\": %d, \"tid\": %u, \"ts\": ", phase, process,
             view->lane_of[stream] + 1);
    spli_put_microseconds(&view->out, ns);
}

static void put_names(spli_view *view, int process, const char *name)
{
    spli_put(&view->out, "%s\n{\"ph\": \"M\", \"pid\": %d, \"name\": \"process_name\", \"args\": {\"name\": \"%s\"}}",
             process == PREDICTED ? "" : ",", process, name);
    for (uint32_t s = 0; s < view->plan->streams.count; s++) {
        begin_event(view, "M", process, s, 0);
        spli_put(&view->out, ", \"name\": \"thread_name\", \"args\": {\"name\": \"%s\"}}",
                 spli_say_stream(view->plan, &view->plan->streams.at[s]).text);
        begin_event(view, "M", process, s, 0);
        spli_put(&view->out, ", \"name\": \"thread_sort_index\", \"args\": {\"sort_index\": %u}}", view->lane_of[s]);
    }
}

static void put_slice(spli_view *view, int process, uint32_t index, spli_span span)
{
    const spli_program *program = view->plan->program;
    const spli_step *step = &view->plan->steps.at[index];
    const spli_task *task = &program->tasks.at[step->task];
    spli_output *out = &view->out;
    begin_event(view, "X", process, step->stream, span.start_ns);
    spli_put(out, ", \"dur\": ");
    spli_put_microseconds(out, span.end_ns - span.start_ns);
    spli_put(out, ", \"cat\": \"%s\", \"name\": ", spli_step_kind_name(view->plan, step));
    const bool is_named_task = step->kind == spli_step_kind_of(task) &&
                               spli_task_served(view->plan, step, 0) != SPLI_NONE && task->name != SPLI_NONE;
    spli_put_json_string(out, "", is_named_task ? program->text.at + task->name : spli_say_step(view, step).text);
    spli_put(out, ", \"args\": {\"step\": %u, \"task\": %u, \"critical\": %s", index, step->task,
             view->critical[index] ? "true" : "false");
    if (spli_step_has_moves(step))
        spli_put(out, ", \"bytes\": %" PRId64, spli_step_bytes(view->plan, step));
    else if (step->items)
        spli_put(out, ", \"first\": %" PRId64 ", \"items\": %" PRId64, step->first_item, step->items);
    spli_put(out, "}}");
}

/* An arrow leaves from the slice that encloses its time, so from just before the awaited step's end. */
static void put_waits(spli_view *view, const spli_step *step)
{
    for (uint32_t w = step->first_wait; w < step->first_wait + step->wait_count; w++) {
        const spli_step *awaited = &view->plan->steps.at[view->plan->waits.at[w]];
        begin_event(view, "s", PREDICTED, awaited->stream, spli_max(awaited->start_ns, awaited->end_ns - 1));
        spli_put(&view->out, ", \"cat\": \"wait\", \"name\": \"wait\", \"id\": %u}", w + 1);
        begin_event(view, "f", PREDICTED, step->stream, step->start_ns);
        spli_put(&view->out, ", \"cat\": \"wait\", \"name\": \"wait\", \"id\": %u, \"bp\": \"e\"}", w + 1);
    }
}

static bool put_memory(spli_view *view, uint32_t gpu)
{
    const spli_phrase name = spli_say_memory(view->plan, gpu);
    size_t count;
    spli_level *levels = spli_memory_levels(view->plan, gpu, &count);
    if (!levels)
        return false;
    for (size_t i = 0; i < count; i++) {
        spli_put(&view->out, ",\n{\"ph\": \"C\", \"pid\": %d, \"name\": \"%s\", \"ts\": ", PREDICTED, name.text);
        spli_put_microseconds(&view->out, levels[i].ns);
        spli_put(&view->out, ", \"args\": {\"bytes\": %" PRId64 "}}", levels[i].bytes);
    }
    free(levels);
    return true;
}

spl_status spli_print_trace(spli_view *view)
{
    const spl_plan *plan = view->plan;
    spli_output *out = &view->out;
    spli_put(out, "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [");
    put_names(view, PREDICTED, "predicted");
    if (view->measured)
        put_names(view, MEASURED, "measured");
    for (uint32_t s = 0; s < plan->steps.count && !out->error; s++) {
        put_slice(view, PREDICTED, s, (spli_span){plan->steps.at[s].start_ns, plan->steps.at[s].end_ns});
        put_waits(view, &plan->steps.at[s]);
        if (spli_step_was_measured(view, s))
            put_slice(view, MEASURED, s, view->measured[s]);
    }
    for (uint32_t gpu = 0; gpu < spli_plan_gpu_count(plan); gpu++)
        if (!put_memory(view, gpu))
            return SPL_NO_MEMORY;
    spli_put(out, "]}\n");
    return SPL_OK;
}
