/* The whole plan for programs to read, a step to a line. */
#include "report/json.h"

#include <inttypes.h>

#include "plan/model/problem.h"
#include "report/kept.h"
#include "report/recipe.h"
#include "report/words.h"

/* The format has one arena for each GPU. Resident data is shown behind the working one, where it keeps its alignment.
 */
static int64_t resident_start(const spl_plan *plan, uint32_t gpu)
{
    const int64_t arena_bytes = plan->memories.at[spli_arena_row(gpu)].bytes;
    return plan->memories.at[spli_resident_row(gpu)].bytes ? spli_round_up(arena_bytes, SPLI_ALIGNMENT) : arena_bytes;
}

static int64_t longest_arena(const spl_plan *plan)
{
    int64_t bytes = 0;
    for (uint32_t gpu = 0; gpu < spli_plan_gpu_count(plan); gpu++)
        bytes = spli_max(bytes, resident_start(plan, gpu) + plan->memories.at[spli_resident_row(gpu)].bytes);
    return bytes;
}

static const char *space_name(const spli_memory *memory)
{
    if (memory->kind == SPLI_STAGING_POOL)
        return "staging";
    return memory->kind == SPLI_SPILL_AREA ? "spill" : "arena";
}

static void put_place(spli_view *view, const spli_place *place)
{
    spli_output *out = &view->out;
    spli_put(out, "{\"space\": ");
    const spli_memory *memory = spli_memory_of(view->plan, place);
    if (place->buffer != SPLI_NONE && !spli_is_owned(memory))
        spli_put_json_string(
            out, memory->kind == SPLI_HOST_BUFFERS ? "host:" : "external:", spli_name(&view->buffers, place->buffer));
    else if (memory->gpu)
        spli_put(out, "\"arena:%u\"", memory->gpu);
    else
        spli_put(out, "\"%s\"", space_name(memory));
    spli_put(out, ", \"at\": %" PRId64,
             place->at + (memory->kind == SPLI_RESIDENT_DATA ? resident_start(view->plan, memory->gpu) : 0));
    if (place->pitch)
        spli_put(out, ", \"pitch\": %" PRId64, place->pitch);
    if (place->plane_pitch)
        spli_put(out, ", \"plane_pitch\": %" PRId64, place->plane_pitch);
    spli_put(out, "}");
}

static void put_target(spli_view *view, const spli_move *move)
{
    spli_output *out = &view->out;
    spli_put(out, ", \"to\": ");
    put_place(view, &move->to);
    spli_put(out, ", \"bytes\": %" PRId64, move->bytes);
    if (move->rows > 1 || move->planes > 1)
        spli_put(out, ", \"rows\": %" PRId64, move->rows);
    if (move->planes > 1)
        spli_put(out, ", \"planes\": %" PRId64, move->planes);
}

static void put_copy(spli_view *view, const spli_move *move)
{
    spli_put(&view->out, "\"from\": ");
    put_place(view, &move->from);
    put_target(view, move);
}

static void put_moves(spli_view *view, const spli_step *step)
{
    static const char *const methods[] = {"copy", "batch", "gather", "span"};
    spli_output *out = &view->out;
    if (step->method != SPLI_BY_COPY)
        spli_put(out, ", \"method\": \"%s\"", methods[step->method]);
    spli_put(out, ", \"moves\": [");
    for (uint32_t m = 0; m < step->count; m++) {
        const spli_move *move = &view->plan->moves.at[step->first + m];
        spli_put(out, "%s{", m ? ", " : "");
        if (step->kind == SPLI_STEP_FILL) {
            spli_put(out, "\"byte\": %d", view->plan->program->tasks.at[move->task].fill_byte);
            put_target(view, move);
        } else {
            put_copy(view, move);
        }
        spli_put(out, "}");
    }
    spli_put(out, "]");
}

static void put_places(spli_view *view, const spli_step *step)
{
    const spli_program *program = view->plan->program;
    const uint32_t first_use = program->tasks.at[step->task].first_use;
    if (step->items)
        spli_put(&view->out, ", \"first\": %" PRId64 ", \"items\": %" PRId64, step->first_item, step->items);
    spli_put(&view->out, ", \"places\": [");
    const char *separator = "";
    for (int mode = SPLI_IN; mode <= SPLI_ACCUM; mode++) {
        for (uint32_t u = 0; u < step->count; u++) {
            if (program->uses.at[first_use + u].mode == mode) {
                spli_put(&view->out, "%s", separator);
                put_place(view, &view->plan->places.at[step->first + u]);
                separator = ", ";
            }
        }
    }
    spli_put(&view->out, "]");
}

/* `listed_by` has for each task one more than the last step that listed it. */
static void put_step(spli_view *view, uint32_t index, uint32_t *listed_by)
{
    const spl_plan *plan = view->plan;
    const spli_step *step = &plan->steps.at[index];
    spli_output *out = &view->out;
    spli_put(out, "{\"kind\": \"%s\", \"name\": ", spli_step_kind_name(plan, step));
    spli_put_json_string(out, "", spli_say_step(view, step).text);
    spli_put(out, ", \"tasks\": [");
    for (uint32_t m = 0, listed = 0; m < (spli_step_has_moves(step) ? step->count : 1); m++) {
        const uint32_t task = spli_task_served(plan, step, m);
        if (task == SPLI_NONE || listed_by[task] == index + 1)
            continue;
        spli_put(out, "%s%u", listed++ ? ", " : "", task);
        listed_by[task] = index + 1;
    }
    spli_put(out, "], \"stream\": \"%s\"", spli_say_stream(plan, &plan->streams.at[step->stream]).text);
    if (plan->machine.gpus > 1 && !spli_runs_on_thread(step->kind))
        spli_put(out, ", \"gpu\": %u", spli_step_gpu(plan, step));
    spli_put_json_time(out, "start", step->start_ns);
    spli_put_json_time(out, "end", step->end_ns);
    if (spli_step_was_measured(view, index)) {
        spli_put_json_time(out, "measured_start", view->measured[index].start_ns);
        spli_put_json_time(out, "measured_end", view->measured[index].end_ns);
    }
    spli_put(out, "%s, \"waits\": [", view->critical[index] ? ", \"critical\": true" : "");
    for (uint32_t w = 0; w < step->wait_count; w++)
        spli_put(out, "%s%u", w ? ", " : "", plan->waits.at[step->first_wait + w]);
    spli_put(out, "]");
    if (spli_step_has_moves(step))
        put_moves(view, step);
    else
        put_places(view, step);
    spli_put(out, "}");
}

static void put_each_way(spli_output *out, const char *key, int64_t up, int64_t down)
{
    spli_put(out, ",\n \"%s\": {\"h2d\": %" PRId64 ", \"d2h\": %" PRId64 "}", key, up, down);
}

static void put_gpu_totals(spli_output *out, const spl_plan *plan)
{
    spli_put(out, ",\n \"gpus\": %" PRId64 ", \"peer_bytes\": %" PRId64, spl_plan_gpus(plan), spli_peer_bytes(plan));
    spli_put_json_time(out, "peer_busy", spli_busy_ns(plan, SPLI_PEER_LINK));
    if (plan->one_gpu_ns)
        spli_put_json_time(out, "one_gpu", plan->one_gpu_ns);
}

static void put_totals(spli_view *view)
{
    static const struct {
        spli_resource_kind kind;
        const char *key;
    } engines[] = {{SPLI_UPLOAD, "upload"},     {SPLI_DOWNLOAD, "download"}, {SPLI_SMS, "sms"},
                   {SPLI_HOST_THREADS, "host"}, {SPLI_STAGERS, "staging"},   {SPLI_ISSUER, "issue"}};
    static const char *const reasons[] = {"asked",  "fastest", "budget",  "grain", "queue",   "no_gain",
                                          "serial", "grid",    "clipped", "gpus",  "portions"};
    _Static_assert(sizeof reasons / sizeof *reasons == SPLI_TILE_REASONS, "each reason has a name");
    const spl_plan *plan = view->plan;
    spli_output *out = &view->out;
    spli_put(out, "{\"streamplan\": %d, \"machine\": ", SPLI_FILE_VERSION);
    spli_put_json_string(out, "", plan->machine.name);
    spli_put_json_time(out, "makespan", plan->makespan_ns);
    spli_put_json_time(out, "lower_bound", plan->lower_bound_ns);
    spli_put_json_time(out, "serial", plan->serial_ns);
    if (plan->recipe.issuing.replayed)
        spli_put_json_time(out, "first_launches", plan->first_ns);
    if (plan->kept.count) {
        spli_put_json_time(out, "cold_launch", spli_cold_launch_ns(plan, view->host_kinds));
        spli_put_json_time(out, "fetch", spli_fetch_of(plan, view->host_kinds).ns);
    }
    if (view->measured)
        spli_put_json_time(out, "measured", view->measured_ns);
    if (plan->machine.gpus > 1)
        put_gpu_totals(out, plan);
    if (plan->unbounded_ns)
        spli_put_json_time(out, "without_budget", plan->unbounded_ns);
    if (plan->program->has_automatic) {
        put_each_way(out, "moved_bytes", spli_moved_bytes(plan, SPLI_UP), spli_moved_bytes(plan, SPLI_DOWN));
        put_each_way(out, "least_bytes", plan->least_bytes[SPLI_UP], plan->least_bytes[SPLI_DOWN]);
        spli_put(out, ",\n \"resident_bytes\": %" PRId64, spli_resident_bytes(plan));
    }
    if (plan->program->has_automatic || spli_spill_bytes(plan))
        spli_put(out, ", \"spill_bytes\": %" PRId64, spli_spill_bytes(plan));
    spli_put(out, ",\n \"peak_device_bytes\": %" PRId64 ", \"staging_bytes\": %" PRId64 ",\n \"busy_us\": {",
             longest_arena(plan), spli_staging_bytes(plan));
    for (size_t e = 0; e < sizeof engines / sizeof *engines; e++) {
        spli_put(out, "%s\"%s\": ", e ? ", " : "", engines[e].key);
        spli_put_microseconds(out, spli_busy_ns(plan, engines[e].kind));
    }
    spli_put(out, "},\n \"recipe\": ");
    spli_put_recipe_json(out, &plan->recipe);
    spli_put(out, ",\n \"loops\": [");
    for (size_t i = 0; i < plan->loops.count; i++) {
        const spli_loop_note *loop = &plan->loops.at[i];
        spli_put(out, "%s\n  {\"task\": %u, \"tiles\": %u, \"reason\": \"%s\"}", i ? "," : "", loop->task, loop->tiles,
                 reasons[loop->reason]);
    }
    spli_put(out, "]");
}

static void put_kept(spli_view *view)
{
    const spl_plan *plan = view->plan;
    spli_output *out = &view->out;
    spli_put(out, ",\n \"kept\": [");
    for (size_t k = 0; k < plan->kept.count && !out->error; k++) {
        const spli_kept *entry = &plan->kept.at[k];
        spli_put(out, "%s\n  {", k ? "," : "");
        put_copy(view, &entry->move);
        spli_put(out, ", \"resident\": %s%s}",
                 spli_memory_of(plan, &entry->move.to)->kind == SPLI_RESIDENT_DATA ? "true" : "false",
                 entry->is_overwritten ? ", \"overwritten\": true" : "");
    }
    spli_put(out, "],\n \"owed\": [");
    for (size_t i = 0; i < plan->owed.count && !out->error; i++) {
        spli_put(out, "%s\n  {", i ? "," : "");
        put_copy(view, &plan->owed.at[i]);
        spli_put(out, "}");
    }
    spli_put(out, "]");
}

spl_status spli_print_json(spli_view *view)
{
    uint32_t *listed_by = spli_allocate_zeroed(view->plan->program->tasks.count, sizeof *listed_by);
    if (!listed_by)
        return SPL_NO_MEMORY;
    put_totals(view);
    if (view->plan->kept.count)
        put_kept(view);
    spli_put(&view->out, ",\n \"steps\": [");
    for (uint32_t s = 0; s < view->plan->steps.count && !view->out.error; s++) {
        spli_put(&view->out, "%s\n  ", s ? "," : "");
        put_step(view, s, listed_by);
    }
    spli_put(&view->out, "]}\n");
    free(listed_by);
    return SPL_OK;
}
