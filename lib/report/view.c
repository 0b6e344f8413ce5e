#include "report/view.h"

#include <math.h>

#include "report/critical.h"

/* From top to bottom, as data flows, with each GPU's streams together. The threads that serve downloads are numbered
 * after those that serve uploads. */
static int rank_of(const spl_plan *plan, const spli_stream *stream)
{
    enum { ON_A_GPU = 7, BELOW_GPUS = 1 + SPLI_MAX_GPUS * ON_A_GPU };
    static const int ranks[] = {[SPLI_STREAM_STAGING] = 0,
                                [SPLI_STREAM_H2D] = 1,
                                [SPLI_STREAM_COPY] = 2,
                                [SPLI_STREAM_COMPUTE] = 3,
                                [SPLI_STREAM_CALL_QUEUE] = 4,
                                [SPLI_STREAM_SECTIONS] = 5,
                                [SPLI_STREAM_PEER] = 6,
                                [SPLI_STREAM_D2H] = 7,
                                [SPLI_STREAM_HOST] = BELOW_GPUS + 1,
                                [SPLI_STREAM_HOST_QUEUE] = BELOW_GPUS + 2};
    const bool unstages =
        stream->kind == SPLI_STREAM_STAGING && (int64_t)stream->index >= plan->machine.staging_threads;
    return unstages ? BELOW_GPUS : ranks[stream->kind] + stream->gpu * ON_A_GPU;
}

static int compare_streams(const void *left, const void *right, void *view)
{
    const spl_plan *plan = ((const spli_view *)view)->plan;
    const spli_stream *a = &plan->streams.at[*(const uint32_t *)left];
    const spli_stream *b = &plan->streams.at[*(const uint32_t *)right];
    const int difference = rank_of(plan, a) - rank_of(plan, b);
    return difference ? difference : (a->index > b->index) - (a->index < b->index);
}

static void find_lanes(spli_view *view)
{
    const spl_plan *plan = view->plan;
    for (uint32_t s = 0; s < plan->streams.count; s++)
        view->lanes[s] = s;
    qsort_r(view->lanes, plan->streams.count, sizeof *view->lanes, compare_streams, view);
    for (uint32_t lane = 0; lane < plan->streams.count; lane++)
        view->lane_of[view->lanes[lane]] = lane;
}

static void link_streams(spli_view *view)
{
    const spl_plan *plan = view->plan;
    for (size_t s = 0; s < plan->streams.count; s++)
        view->last[s] = SPLI_NONE;
    for (uint32_t s = 0; s < plan->steps.count; s++) {
        view->previous[s] = view->last[plan->steps.at[s].stream];
        view->last[plan->steps.at[s].stream] = s;
    }
}

static void align_measurements(spli_view *view, const spli_span *measured)
{
    const spl_plan *plan = view->plan;
    int64_t origin = INT64_MAX;
    int64_t predicted_origin = INT64_MAX;
    for (size_t s = 0; s < plan->steps.count; s++) {
        if (measured[s].end_ns >= measured[s].start_ns) {
            origin = spli_min(origin, measured[s].start_ns);
            predicted_origin = spli_min(predicted_origin, plan->steps.at[s].start_ns);
        }
    }
    for (size_t s = 0; s < plan->steps.count; s++) {
        view->measured[s] = (spli_span){0, -1};
        if (measured[s].end_ns >= measured[s].start_ns)
            view->measured[s] = (spli_span){measured[s].start_ns - origin + predicted_origin,
                                            measured[s].end_ns - origin + predicted_origin};
        view->measured_ns = spli_max(view->measured_ns, view->measured[s].end_ns);
    }
}

spl_status spli_view_create(spli_view *view, const spl_plan *plan, const spli_span *measured)
{
    *view = (spli_view){.plan = plan,
                        .previous = spli_allocate(plan->steps.count, sizeof *view->previous),
                        .last = spli_allocate(plan->streams.count, sizeof *view->last),
                        .critical = spli_allocate_zeroed(plan->steps.count, sizeof *view->critical),
                        .cause = spli_allocate(plan->steps.count, sizeof *view->cause),
                        .lanes = spli_allocate(plan->streams.count, sizeof *view->lanes),
                        .lane_of = spli_allocate(plan->streams.count, sizeof *view->lane_of),
                        .measured = measured ? spli_allocate(plan->steps.count, sizeof *measured) : NULL};
    if (!view->previous || !view->last || !view->critical || !view->cause || !view->lanes || !view->lane_of ||
        (measured && !view->measured))
        return SPL_NO_MEMORY;
    link_streams(view);
    find_lanes(view);
    if (measured)
        align_measurements(view, measured);
    const spl_status status = spli_mark_critical_path(plan, view->previous, view->critical, view->cause);
    return status == SPL_OK ? spli_name_buffers(plan->program, &view->buffers) : status;
}

void spli_view_free(spli_view *view)
{
    spli_names_free(&view->buffers);
    free(view->previous);
    free(view->last);
    free(view->critical);
    free(view->cause);
    free(view->lanes);
    free(view->lane_of);
    free(view->measured);
}

int64_t spli_peer_bytes(const spl_plan *plan)
{
    int64_t bytes = 0;
    for (size_t s = 0; s < plan->steps.count; s++)
        if (plan->steps.at[s].kind == SPLI_STEP_PEER)
            bytes = spli_add_saturated(bytes, spli_step_bytes(plan, &plan->steps.at[s]));
    return bytes;
}

void spli_shade(double *cells, size_t count, double scale, spli_span span)
{
    const double trace = 1e-6;
    const double low = fmin((double)span.start_ns * scale + trace, (double)count - 2 * trace);
    const double high = fmax((double)span.end_ns * scale - trace, low + trace);
    for (size_t i = (size_t)low; i < count && (double)i < high; i++)
        cells[i] += fmin(high, (double)i + 1) - fmax(low, (double)i);
}

static int compare_levels(const void *left, const void *right)
{
    const spli_level *a = left;
    const spli_level *b = right;
    return (a->ns > b->ns) - (a->ns < b->ns);
}

/* Appends its start and its end, if it is on that GPU. */
static size_t add_lifetime(spli_level *levels, size_t changes, uint32_t gpu, spli_lifetime life)
{
    if (life.gpu != gpu)
        return changes;
    levels[changes] = (spli_level){life.start_ns, life.bytes};
    levels[changes + 1] = (spli_level){life.end_ns, -life.bytes};
    return changes + 2;
}

static spli_lifetime throughout(const spl_plan *plan, uint8_t row)
{
    return (spli_lifetime){plan->memories.at[row].bytes, 0, plan->makespan_ns, plan->memories.at[row].gpu};
}

spli_level *spli_memory_levels(const spl_plan *plan, uint32_t gpu, size_t *count)
{
    spli_level *levels = spli_allocate(2 * (plan->lifetimes.count + 2), sizeof *levels);
    *count = 0;
    if (!levels)
        return NULL;
    size_t changes = 0;
    for (size_t i = 0; i < plan->lifetimes.count; i++)
        changes = add_lifetime(levels, changes, gpu, plan->lifetimes.at[i]);
    if (!changes)
        changes = add_lifetime(levels, changes, gpu, throughout(plan, spli_arena_row(gpu)));
    if (plan->memories.at[spli_resident_row(gpu)].bytes)
        changes = add_lifetime(levels, changes, gpu, throughout(plan, spli_resident_row(gpu)));
    qsort(levels, changes, sizeof *levels, compare_levels);
    int64_t bytes = 0;
    for (size_t i = 0; i < changes; i++) {
        bytes += levels[i].bytes;
        if (i + 1 == changes || levels[i + 1].ns != levels[i].ns)
            levels[(*count)++] = (spli_level){levels[i].ns, bytes};
    }
    return levels;
}
