#include "plan/model/costs.h"

#include <math.h>

enum {
    BYTES_A_SLOT = 16,       /* a device copy holds one thread for so many bytes */
    LEAST_GATHERED_ROW = 64, /* the link moves no less for a kernel */
    FAR_PITCH = 128 << 10,   /* the host pitch at which far_row_us was measured */
};

uint8_t spli_host_kind_of(const spli_problem *problem, uint32_t task)
{
    const spli_task *copy = &problem->program->tasks.at[task];
    return problem->host_kinds[problem->program->uses.at[copy->first_use + (copy->kind == SPLI_D2H)].buffer];
}

static uint8_t resource_for(const spli_problem *problem, const spli_node *node)
{
    return problem->hardware.resource_for[problem->program->tasks.at[node->task].gpu][node->kind];
}

static double link_rate(const spli_problem *problem, const spli_node *node)
{
    const spl_machine *machine = problem->machine;
    const double pinned = spli_link_of(problem, node->direction)->gb_per_s;
    const uint8_t host_kind = spli_host_kind_of(problem, node->task);
    if (host_kind == SPLI_HOST_PINNED)
        return pinned;
    const double staged = fmin(machine->staging_gb_per_s, machine->thread_gb_per_s * (double)machine->staging_threads);
    return fmin(pinned, host_kind == SPLI_HOST_PAGEABLE ? staged : machine->thread_gb_per_s);
}

static double copy_ns(const spli_problem *problem, double rate, int64_t bytes, int64_t rows)
{
    const double by_bytes = (double)bytes / rate, by_rows = (double)rows * problem->machine->overheads.row_us * 1000;
    return rows > 1 && by_rows > by_bytes ? by_rows : by_bytes;
}

/* The least time for which a copy engine fetches rows that lie apart in pinned memory. At a pitch of 128 KiB, rows of
 * 4 KiB take 122 ns each, in place of the link's 80; rows of 16 KiB and more go at about the link's speed. Short
 * pitches show no such cost, so it is taken to grow with the pitch up to there. */
static double far_rows_ns(const spli_problem *problem, int64_t rows, int64_t host_pitch)
{
    const double share = (double)spli_min(host_pitch, FAR_PITCH) / FAR_PITCH;
    return rows > 1 ? (double)rows * share * problem->machine->overheads.far_row_us * 1000 : 0;
}

uint32_t spli_copy_width(const spli_problem *problem, int64_t bytes)
{
    return (uint32_t)spli_min(problem->slots, spli_divide_up(bytes, BYTES_A_SLOT));
}

static int64_t link_copy_ns(const spli_problem *problem, const spli_node *node, const spli_box *from,
                            const spli_box *to)
{
    const spli_box *host = node->direction == SPLI_UP ? from : to;
    const int64_t rows = spli_max(spli_box_runs(from), spli_box_runs(to));
    const double ns = copy_ns(problem, link_rate(problem, node), spli_box_volume(from), rows);
    if (rows == 1 || spli_host_kind_of(problem, node->task) != SPLI_HOST_PINNED)
        return spli_whole_ns(ns);
    return spli_whole_ns(fmax(ns, far_rows_ns(problem, spli_box_runs(host), host->pitch)));
}

int64_t spli_overhead_ns(const spli_problem *problem, uint8_t kind)
{
    if (spli_crosses_link(kind))
        return problem->latency_ns[spli_direction_of(kind)];
    if (kind == SPLI_STEP_PEER)
        return spli_us_to_ns(problem->machine->peer.latency_us);
    return kind == SPLI_STEP_HOST ? problem->handover_ns : problem->gap_ns;
}

static int64_t peer_copy_ns(const spli_problem *problem, int64_t bytes, int64_t rows, double given_ns)
{
    const double ns = fmax(copy_ns(problem, problem->machine->peer.gb_per_s, bytes, rows), given_ns);
    return spli_overhead_ns(problem, SPLI_STEP_PEER) + spli_whole_ns(ns);
}

int64_t spli_peer_ns(const spli_problem *problem, int64_t bytes)
{
    return peer_copy_ns(problem, bytes, 1, 0);
}

void spli_price_copy(const spli_problem *problem, spli_node *node, const spli_box *from, const spli_box *to)
{
    const int64_t bytes = spli_box_volume(from);
    const spli_task *task = &problem->program->tasks.at[node->task];
    double given_ns = -1;
    if (task->work == SPLI_NONE && task->copy_us >= 0)
        given_ns = task->copy_us * 1000 * (double)bytes /
                   (double)spli_box_volume(&problem->program->uses.at[task->first_use].box);
    node->resource = resource_for(problem, node);
    if (spli_crosses_link(node->kind)) {
        node->direction = (uint8_t)spli_direction_of(node->kind);
        node->width = 1;
        node->ns = problem->latency_ns[node->direction] +
                   spli_max(link_copy_ns(problem, node, from, to), spli_whole_ns(given_ns));
        return;
    }
    if (node->kind == SPLI_STEP_PEER) {
        node->width = 1;
        node->ns = peer_copy_ns(problem, bytes, spli_max(spli_box_runs(from), spli_box_runs(to)), given_ns);
        return;
    }
    const double touched = (double)bytes * (node->kind == SPLI_STEP_D2D ? 2 : 1);
    node->ns = problem->gap_ns + spli_whole_ns(given_ns >= 0 ? given_ns : touched / problem->machine->device_gb_per_s);
    node->width = spli_copy_width(problem, bytes);
}

void spli_price_work(const spli_problem *problem, spli_node *node, int64_t items)
{
    const uint32_t index = problem->program->tasks.at[node->task].work;
    const spli_cost *cost = &problem->costs[index];
    const int64_t all_items = spli_work_of(problem->program, node->task)->items;
    int64_t ns = cost->ns, width = cost->width ? cost->width : problem->slots;
    if (items < all_items) {
        double share = (double)items / (double)all_items;
        if (node->kind == SPLI_STEP_KERNEL && cost->width) {
            /* However few its blocks, a tile lasts as long as one wave of them. */
            width = (int64_t)ceil((double)width * share);
            share = fmax(share, fmin(1, problem->slots / (double)cost->width));
        }
        ns = spli_whole_ns((double)ns * share);
    }
    const bool on_thread = spli_runs_on_thread(node->kind);
    node->resource = resource_for(problem, node);
    node->ns = on_thread ? ns : ns + problem->gap_ns;
    node->width = on_thread ? 1 : (uint32_t)spli_min(width, problem->slots);
}

spli_node spli_whole_node(const spli_problem *problem, uint32_t task)
{
    const spli_task *declared = &problem->program->tasks.at[task];
    spli_node node = {.task = task, .tile = SPLI_NONE, .kind = SPLI_JOIN};
    if (declared->empty)
        return node;
    node.kind = spli_node_kind_of(problem, declared);
    if (declared->work != SPLI_NONE) {
        spli_price_work(problem, &node, INT64_MAX);
        return node;
    }
    const spli_use *ends = &problem->program->uses.at[declared->first_use];
    spli_price_copy(problem, &node, &ends[0].box, &ends[declared->use_count - 1].box);
    return node;
}

static bool continues(const spli_problem *problem, const spli_place *place, const spli_place *before, int64_t bytes)
{
    const bool one_allocation =
        spli_is_owned(&problem->hardware.memories.at[place->memory]) || place->buffer == before->buffer;
    return place->memory == before->memory && one_allocation && place->at == before->at + bytes;
}

void spli_choose_method(const spli_problem *problem, spli_node *node, const spli_move *moves, int64_t sms_busy_ns)
{
    const spli_overheads *overheads = &problem->machine->overheads;
    const double rate = spli_link_of(problem, node->direction)->gb_per_s, count = node->count;
    const int64_t latency_ns = problem->latency_ns[node->direction];
    double copied_ns = 0, far_ns = 0, gathered_bytes = 0;
    bool flat = true, adjacent = true;
    for (uint32_t i = 0; i < node->count; i++) {
        const spli_move *move = &moves[i];
        const int64_t rows = move->rows * move->planes;
        copied_ns += copy_ns(problem, rate, move->bytes * rows, rows);
        far_ns += far_rows_ns(problem, rows, node->direction == SPLI_UP ? move->from.pitch : move->to.pitch);
        gathered_bytes += (double)spli_max(move->bytes, LEAST_GATHERED_ROW) * (double)rows;
        flat &= rows == 1;
        adjacent &= !i || (continues(problem, &move->from, &move[-1].from, move[-1].bytes) &&
                           continues(problem, &move->to, &move[-1].to, move[-1].bytes));
    }
    const double further_ns = (count - 1) * (double)spli_max(latency_ns, problem->issue_ns[node->kind]);
    const double ns[] = {
        [SPLI_BY_COPY] = copied_ns + further_ns,
        [SPLI_BY_BATCH] = flat ? copied_ns + count * overheads->batch_copy_us * 1000 : HUGE_VAL,
        [SPLI_BY_GATHER] = fmax(gathered_bytes / rate, count * overheads->gather_copy_us * 1000) +
                           (double)(problem->issue_ns[SPLI_STEP_KERNEL] + sms_busy_ns),
        [SPLI_BY_SPAN] = flat && adjacent ? copied_ns : HUGE_VAL,
    };
    node->method = SPLI_BY_COPY;
    static const uint8_t preferred[] = {SPLI_BY_SPAN, SPLI_BY_GATHER, SPLI_BY_BATCH}; /* where they take equally long */
    for (size_t i = 0; i < sizeof preferred; i++)
        if (ns[preferred[i]] < ns[node->method])
            node->method = preferred[i];
    /* What far rows cost a gathering kernel is not known, so they do not sway the choice. */
    node->ns = latency_ns + spli_whole_ns(fmax(ns[node->method], node->method == SPLI_BY_GATHER ? 0 : far_ns));
}

void spli_price_staging(const spli_problem *problem, spli_node *node, int64_t bytes)
{
    const spl_machine *machine = problem->machine;
    const double shared = machine->staging_gb_per_s / (double)machine->staging_threads;
    const bool alone = problem->options.order == SPL_ORDER_SERIAL;
    const double rate = alone ? machine->thread_gb_per_s : fmin(shared, machine->thread_gb_per_s);
    node->kind = SPLI_STEP_STAGE;
    node->method = SPLI_BY_COPY;
    node->resource = resource_for(problem, node);
    node->ns = spli_whole_ns((double)bytes / rate);
}
