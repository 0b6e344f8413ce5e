#include "plan/emit/retime.h"

#include <string.h>

#include "plan/model/costs.h"

enum {
    NODES_A_GRAPH = 5,    /* an empty graph takes as long to build as so many nodes */
    NODES_A_COPY = 3,     /* what a copy costs the link in a graph with branches: measured on a pipeline of 16 MiB */
    UPDATES_A_SWITCH = 7, /* setting a node to another function takes as long as setting its arguments so often */
};

typedef struct {
    int64_t end_ns;
    uint32_t width;   /* of its last step on the SMs, unless all later ones start after that */
    uint32_t bundled; /* its kernels so far that went in bundles */
} stream_state;

typedef struct {
    int64_t held;    /* the sum of its streams' widths */
    int64_t room_ns; /* no further step starts on its SMs before this */
    int64_t sms_ns;
    double area_ns;
} gpu_state;

typedef struct {
    const spli_problem *problem;
    const spl_plan *plan;
    spli_retimed *out;
    int64_t node_ns;
    int64_t issued_ns;
    stream_state *streams;
    gpu_state gpus[SPLI_MAX_GPUS];
} retimer;

static int64_t nodes_of(const spli_step *step)
{
    const bool is_one = !spli_step_has_moves(step) || step->method == SPLI_BY_SPAN || step->method == SPLI_BY_GATHER;
    return is_one ? 1 : step->count;
}

int64_t spli_graph_nodes(const spl_plan *plan)
{
    int64_t nodes = 0;
    for (size_t s = 0; s < plan->steps.count; s++)
        nodes += nodes_of(&plan->steps.at[s]);
    return nodes;
}

int64_t spli_graph_build_ns(const spl_machine *machine, int64_t nodes)
{
    return spli_us_to_ns(machine->overheads.graph_build_us * (double)(nodes + NODES_A_GRAPH));
}

static uint32_t width_of(const retimer *r, const spli_step *step)
{
    spli_node node = {.task = step->task, .kind = step->kind};
    if (!spli_step_has_moves(step)) {
        spli_price_work(r->problem, &node, step->items ? step->items : INT64_MAX);
        return node.width;
    }
    const spli_move *move = &r->plan->moves.at[step->first];
    return spli_copy_width(r->problem, move->bytes * move->rows * move->planes);
}

/* Waits for the steps that end first, until the step fits beside the rest. */
static void take_room(retimer *r, stream_state *own, uint32_t number, uint32_t width)
{
    gpu_state *gpu = &r->gpus[number];
    if (width < own->width)
        gpu->room_ns = spli_max(gpu->room_ns, own->end_ns);
    gpu->held += (int64_t)width - own->width;
    own->width = width;
    while (gpu->held > r->problem->slots) {
        stream_state *first = own;
        for (size_t s = 0; s < r->plan->streams.count; s++) {
            stream_state *other = &r->streams[s];
            const bool is_in_the_way = other != own && other->width && r->plan->streams.at[s].gpu == number;
            if (is_in_the_way && (first == own || other->end_ns < first->end_ns))
                first = other;
        }
        gpu->room_ns = spli_max(gpu->room_ns, first->end_ns);
        gpu->held -= first->width;
        first->width = 0;
    }
}

/* The step takes `ns`, once the issuing thread has spent a further `issue_ns`. */
static void place(retimer *r, uint32_t index, int64_t issue_ns, int64_t ns)
{
    const spli_step *step = &r->plan->steps.at[index];
    stream_state *stream = &r->streams[step->stream];
    r->issued_ns = spli_min(r->issued_ns + issue_ns, SPLI_LONGEST_NS);
    int64_t start_ns = spli_max(stream->end_ns, r->issued_ns);
    const bool is_on_thread = spli_runs_on_thread(step->kind);
    for (uint32_t w = 0; w < step->wait_count; w++) {
        const uint32_t awaited = r->plan->waits.at[step->first_wait + w];
        const bool hands_over = is_on_thread || spli_runs_on_thread(r->plan->steps.at[awaited].kind);
        const int64_t delay_ns = hands_over ? r->problem->handover_ns : r->problem->wait_ns;
        start_ns = spli_max(start_ns, r->out->times[awaited].end_ns + delay_ns);
    }
    if (!spli_takes_copy_engine(step->kind) && !is_on_thread) {
        const uint32_t number = spli_step_gpu(r->plan, step);
        gpu_state *gpu = &r->gpus[number];
        take_room(r, stream, number, width_of(r, step));
        start_ns = spli_max(start_ns, gpu->room_ns);
        gpu->sms_ns = spli_add_saturated(gpu->sms_ns, ns);
        gpu->area_ns += (double)ns * stream->width;
    }
    stream->end_ns = spli_min(start_ns + ns, SPLI_LONGEST_NS);
    r->out->times[index] = (spli_span){start_ns, stream->end_ns};
    r->out->makespan_ns = spli_max(r->out->makespan_ns, stream->end_ns);
}

/* Slows all steps alike, so that they take at least so long. */
static void stretch(retimer *r, int64_t least_ns)
{
    if (r->out->makespan_ns >= least_ns || !r->out->makespan_ns)
        return;
    const double factor = (double)least_ns / (double)r->out->makespan_ns;
    for (spli_span *time = r->out->times; time < r->out->times + r->plan->steps.count; time++)
        *time = (spli_span){(int64_t)((double)time->start_ns * factor), (int64_t)((double)time->end_ns * factor)};
    r->out->makespan_ns = (int64_t)((double)r->out->makespan_ns * factor);
}

/* Each copy keeps the time that it had beside those of the other GPUs. But more of them may now run at once. */
static void keep_to_host_links(retimer *r)
{
    const uint8_t *rows = r->problem->hardware.host_links;
    if (rows[SPLI_UP] != SPLI_NO_RESOURCE)
        stretch(r, spli_max(r->plan->busy_ns[rows[SPLI_UP]], r->plan->busy_ns[rows[SPLI_DOWN]]));
}

/* A copy's time includes what the other direction cost it, which another order might spare it. So the links keep the
 * loads of direct issuing, which no graph lowers. */
static void sum_up(const retimer *r, int64_t least_issuing_ns)
{
    const spli_problem *problem = r->problem;
    const spl_plan *plan = r->plan;
    spli_retimed *out = r->out;
    memcpy(out->busy_ns, plan->busy_ns, plan->resources.count * sizeof *out->busy_ns);
    for (uint32_t gpu = 0; gpu < problem->gpus; gpu++)
        out->busy_ns[problem->hardware.resource_for[gpu][SPLI_STEP_KERNEL]] = spli_max(
            r->gpus[gpu].sms_ns / problem->streams, spli_whole_ns(r->gpus[gpu].area_ns / problem->slots - 0.5));
    out->busy_ns[problem->hardware.issuer] = least_issuing_ns;

    const int64_t saved_ns = spli_max(0, problem->gap_ns - r->node_ns);
    int64_t least_ns = plan->longest_chain.ns - spli_multiply_saturated(plan->longest_chain.on_sms, saved_ns);
    for (uint32_t resource = 0; resource < plan->resources.count; resource++)
        least_ns = spli_max(least_ns, out->busy_ns[resource]);
    out->lower_bound_ns = spli_min(least_ns, out->makespan_ns);
    out->busy_ns[problem->hardware.issuer] = r->issued_ns;
}

static bool start(const spli_problem *problem, const spl_plan *plan, stream_state *streams, spli_retimed *retimed,
                  retimer *r)
{
    *retimed = (spli_retimed){.times = spli_allocate(plan->steps.count, sizeof *retimed->times)};
    memset(streams, 0, plan->streams.count * sizeof *streams);
    r->problem = problem;
    r->plan = plan;
    r->out = retimed;
    r->node_ns = spli_us_to_ns(problem->machine->overheads.graph_node_us);
    r->issued_ns = 0;
    r->streams = streams;
    for (uint32_t gpu = 0; gpu < problem->gpus; gpu++)
        r->gpus[gpu] = (gpu_state){0};
    return retimed->times;
}

static int64_t direct_ns(const spli_step *step)
{
    return step->end_ns - step->start_ns;
}

bool spli_time_directly(const spli_problem *problem, spl_plan *plan)
{
    stream_state streams[SPLI_MAX_GPU_STREAMS];
    spli_retimed retimed;
    retimer r;
    if (!start(problem, plan, streams, &retimed, &r))
        return false;
    for (uint32_t s = 0; s < plan->steps.count; s++) {
        const spli_step *step = &plan->steps.at[s];
        place(&r, s, problem->issue_ns[step->kind] + step->wait_count * problem->event_ns, direct_ns(step));
    }
    keep_to_host_links(&r);
    for (uint32_t s = 0; s < plan->steps.count; s++) {
        plan->steps.at[s].start_ns = retimed.times[s].start_ns;
        plan->steps.at[s].end_ns = retimed.times[s].end_ns;
    }
    plan->makespan_ns = retimed.makespan_ns;
    plan->lower_bound_ns = spli_min(plan->lower_bound_ns, plan->makespan_ns);
    plan->busy_ns[problem->hardware.issuer] = r.issued_ns;
    free(retimed.times);
    return true;
}

static bool waits_for_the_link(const spl_plan *plan, const spli_step *step)
{
    for (uint32_t w = step->first_wait; w < step->first_wait + step->wait_count; w++)
        if (spli_crosses_link(plan->steps.at[plan->waits.at[w]].kind))
            return true;
    return false;
}

/* The members of a batch call become copies of their own. A kernel behind another branch's copy keeps its gap. */
static int64_t replayed_ns(const retimer *r, const spli_step *step)
{
    const bool has_branches = r->plan->streams.count > 1 && r->plan->options.order != SPL_ORDER_SERIAL;
    const bool is_dear = has_branches && spli_crosses_link(step->kind);
    const int64_t ns =
        direct_ns(step) + spli_multiply_saturated(nodes_of(step), (is_dear ? NODES_A_COPY : 1) * r->node_ns);
    if (!spli_crosses_link(step->kind))
        return has_branches && waits_for_the_link(r->plan, step) ? direct_ns(step)
                                                                 : spli_max(0, ns - r->problem->gap_ns);
    if (step->method != SPLI_BY_BATCH)
        return ns;
    const double unbatched_ns = (double)r->problem->latency_ns[spli_direction_of(step->kind)] -
                                r->problem->machine->overheads.batch_copy_us * 1000;
    return ns + (unbatched_ns > 0 ? spli_whole_ns(unbatched_ns * step->count) : 0);
}

bool spli_time_replayed(const spli_problem *problem, const spl_plan *plan, spli_retimed *retimed)
{
    stream_state streams[SPLI_MAX_GPU_STREAMS];
    retimer r;
    if (!start(problem, plan, streams, retimed, &r))
        return false;
    r.issued_ns = problem->issue_ns[SPLI_STEP_KERNEL] + spli_max(0, problem->gap_ns - r.node_ns);
    for (uint32_t s = 0; s < plan->steps.count; s++)
        place(&r, s, 0, replayed_ns(&r, &plan->steps.at[s]));
    const double further_nodes = (double)(spli_graph_nodes(plan) - 1);
    r.issued_ns += spli_us_to_ns(problem->machine->overheads.graph_issue_us * further_nodes);
    /* The GPU takes a graph's nodes in no fixed order. So where it cannot take them fast enough, all are late. */
    stretch(&r, spli_min(r.issued_ns, SPLI_LONGEST_NS));
    sum_up(&r, r.issued_ns);
    return true;
}

/* Sets `starts[s]` where a bundle could start with step s: only its first kernel may wait, and only its last be waited
 * for. Going backwards, the array first holds whether a step is waited for. False if there is none. */
static bool find_bundles(const spl_plan *plan, bool *starts)
{
    uint32_t following[SPLI_MAX_GPU_STREAMS] = {0}; /* kernels that could join the one before them on their stream */
    bool has_any = false;
    for (size_t s = plan->steps.count; s-- > 0;) {
        const spli_step *step = &plan->steps.at[s];
        const bool is_plain =
            step->kind == SPLI_STEP_KERNEL && !spli_has_launch_attributes(spli_work_of(plan->program, step->task));
        const uint32_t length = is_plain ? 1 + (starts[s] ? 0 : following[step->stream]) : 0;
        starts[s] = length >= SPLI_BUNDLE_KERNELS;
        has_any |= starts[s];
        following[step->stream] = step->wait_count ? 0 : length;
        for (uint32_t w = 0; w < step->wait_count; w++)
            starts[plan->waits.at[step->first_wait + w]] = true;
    }
    return has_any;
}

/* `functions` has those of each stream's nodes. */
static void place_bundled(retimer *r, const bool *starts, uint64_t *functions)
{
    const spli_problem *problem = r->problem;
    const int64_t update_ns = spli_us_to_ns(problem->machine->overheads.graph_update_us);
    const int64_t build_ns = spli_graph_build_ns(problem->machine, SPLI_BUNDLE_KERNELS);
    int64_t least_issuing_ns = 0;
    for (uint32_t s = 0; s < r->plan->steps.count; s++) {
        const spli_step *step = &r->plan->steps.at[s];
        stream_state *stream = &r->streams[step->stream];
        const uint32_t member = stream->bundled % SPLI_BUNDLE_KERNELS;
        int64_t issue_ns = member ? 0 : problem->issue_ns[step->kind] + step->wait_count * problem->event_ns;
        if (member || starts[s]) {
            uint64_t *function = &functions[(size_t)step->stream * SPLI_BUNDLE_KERNELS + member];
            const uint64_t wanted = spli_work_of(r->plan->program, step->task)->family;
            if (stream->bundled >= SPLI_BUNDLE_KERNELS)
                issue_ns += *function == wanted ? update_ns : UPDATES_A_SWITCH * update_ns;
            issue_ns += stream->bundled++ ? 0 : build_ns;
            *function = wanted;
        }
        const int64_t least_ns = update_ns + problem->issue_ns[step->kind] / SPLI_BUNDLE_KERNELS;
        least_issuing_ns += step->kind == SPLI_STEP_KERNEL ? spli_min(least_ns, problem->issue_ns[step->kind])
                                                           : problem->issue_ns[step->kind];
        place(r, s, issue_ns, member ? replayed_ns(r, step) : direct_ns(step));
    }
    keep_to_host_links(r);
    sum_up(r, least_issuing_ns);
}

bool spli_time_bundled(const spli_problem *problem, const spl_plan *plan, spli_retimed *retimed)
{
    retimed->times = NULL;
    if (plan->steps.count < SPLI_BUNDLE_KERNELS)
        return true;
    const size_t nodes = plan->streams.count * SPLI_BUNDLE_KERNELS;
    uint64_t *functions = spli_allocate_zeroed(nodes * sizeof *functions + plan->steps.count, 1);
    if (!functions)
        return false;
    bool *starts = (bool *)(functions + nodes);
    stream_state streams[SPLI_MAX_GPU_STREAMS];
    retimer r;
    const bool ok = !find_bundles(plan, starts) || start(problem, plan, streams, retimed, &r);
    if (retimed->times)
        place_bundled(&r, starts, functions);
    free(functions);
    return ok;
}
