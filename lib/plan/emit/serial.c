#include "plan/emit/serial.h"

#include "plan/emit/stage.h"
#include "plan/model/costs.h"
#include "plan/model/moves.h"

enum { REPLAY_GAIN = 100 }; /* as in issuing.c */

/* Doubles cannot overflow, and are exact for any time under a hundred days. */
typedef struct {
    const spli_problem *problem;
    spli_node last; /* a join at first */
    double end_ns, issued_ns;
    int64_t steps, on_sms, waits; /* which a replay prices otherwise */
    double work_ns;
    bool may_replay;
} walk;

static bool share_a_stream(const spli_node *a, const spli_node *b)
{
    if (a->resource != b->resource || spli_takes_copy_engine(a->kind))
        return a->resource == b->resource;
    return a->kind == SPLI_STEP_STAGE ? a->direction == b->direction : a->queue == b->queue;
}

/* As order/simulate.c times it. */
static void add_step(walk *w, const spli_node *node)
{
    const spli_problem *problem = w->problem;
    const bool on_thread = spli_runs_on_thread(node->kind), after_thread = spli_runs_on_thread(w->last.kind);
    w->issued_ns += (double)problem->issue_ns[node->kind];
    if (w->steps++ && !share_a_stream(&w->last, node)) {
        w->end_ns += (double)(on_thread || after_thread ? problem->handover_ns : problem->wait_ns);
        w->issued_ns += after_thread ? 0 : (double)problem->event_ns;
        w->waits++;
    }
    if (!on_thread && w->issued_ns > w->end_ns)
        w->end_ns = w->issued_ns;
    w->end_ns += (double)node->ns;
    w->work_ns += (double)node->ns;
    w->on_sms += !spli_crosses_link(node->kind);
    w->may_replay &= !on_thread && !spli_gpu_of(problem, node) && node->kind != SPLI_STEP_PEER;
    w->last = *node;
}

/* All chunks are taken to be of one size, so the second stands for all but the first. */
static void add_staged_copy(walk *w, spli_node link, const spli_staged_bytes *staged)
{
    const spli_problem *problem = w->problem;
    const spli_use *ends = &problem->program->uses.at[problem->program->tasks.at[link.task].first_use];
    const bool up = link.direction == SPLI_UP;
    spli_move whole = {.from = {.pitch = ends[0].box.pitch, .plane_pitch = ends[0].box.plane_pitch},
                       .to = {.pitch = ends[1].box.pitch, .plane_pitch = ends[1].box.plane_pitch}};
    spli_shape_move(&whole, &ends[0].box, &ends[1].box);
    int64_t chunks;
    const spli_move chunk = spli_first_chunk(problem->machine, staged, link.direction, &whole, &chunks);
    spli_move on_thread, on_link;
    spli_split_move(chunk, up, 0, &on_thread, &on_link);

    const int64_t mean_bytes = spli_move_volume(&whole) / chunks, latency_ns = problem->latency_ns[link.direction];
    spli_node host = link;
    spli_price_staging(problem, &host, 0);
    host.ns = spli_whole_ns((double)mean_bytes / problem->machine->thread_gb_per_s); /* no other thread slows it */
    link.count = 1;
    spli_choose_method(problem, &link, &on_link, 0);
    const double share = (double)mean_bytes / (double)spli_move_volume(&chunk);
    link.ns = latency_ns + spli_whole_ns((double)(link.ns - latency_ns) * share);

    for (int i = 0; i < 2 && i < chunks; i++) {
        const walk before = *w;
        add_step(w, up ? &host : &link);
        add_step(w, up ? &link : &host);
        const double further = i ? (double)(chunks - 2) : 0;
        w->end_ns += further * (w->end_ns - before.end_ns);
        w->issued_ns += further * (w->issued_ns - before.issued_ns);
    }
}

/* As emit/retime.c times it. */
static double replayed_ns(const walk *w)
{
    const spli_problem *problem = w->problem;
    const spli_overheads *overheads = &problem->machine->overheads;
    const int64_t node_ns = spli_us_to_ns(overheads->graph_node_us);
    const double start_ns = (double)(problem->issue_ns[SPLI_STEP_KERNEL] + spli_max(0, problem->gap_ns - node_ns));
    const double chain_ns = w->work_ns + (double)w->steps * (double)node_ns -
                            (double)w->on_sms * (double)problem->gap_ns + (double)w->waits * (double)problem->wait_ns;
    const double issuing_ns = overheads->graph_issue_us * 1000 * (double)(w->steps - 1);
    return start_ns + (chain_ns > issuing_ns ? chain_ns : issuing_ns);
}

int64_t spli_serial_ns(const spli_problem *problem)
{
    const spli_program *program = problem->program;
    const spli_staged_bytes staged = spli_declared_staging(problem);
    const bool forbids_replay = problem->options.flags & SPL_NO_REPLAY || problem->replay_wish == SPLI_REPLAY_NEVER;
    walk w = {.problem = problem, .last.kind = SPLI_JOIN, .may_replay = !forbids_replay};
    for (uint32_t t = 0; t < program->tasks.count; t++) {
        spli_node node = spli_whole_node(problem, t);
        if (node.kind == SPLI_JOIN)
            continue;
        if (program->tasks.at[t].work != SPLI_NONE) {
            node.queue = spli_queue_of(problem, t);
            w.may_replay &= !node.queue && (node.kind != SPLI_STEP_CALL || spli_work_of(program, t)->capturable);
        }
        if (spli_is_staged(problem, &node))
            add_staged_copy(&w, node, &staged);
        else
            add_step(&w, &node);
    }
    const double ns = w.may_replay && w.steps ? replayed_ns(&w) : w.end_ns;
    return spli_whole_ns(ns < w.end_ns - w.end_ns / REPLAY_GAIN ? ns : w.end_ns);
}
