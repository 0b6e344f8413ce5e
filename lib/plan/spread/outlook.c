#include "plan/spread/outlook.h"

#include <math.h>

#include "base/sort.h"
#include "plan/model/costs.h"

enum { MOST_READERS_IN_JOB = 3 }; /* a value that more tasks read is common to several jobs */

static void price_tasks(const spli_problem *problem, spli_task_outlook *tasks)
{
    for (uint32_t t = 0; t < problem->program->tasks.count; t++) {
        const spli_node node = spli_whole_node(problem, t);
        const double share = (double)node.width / (double)spli_resource_of(problem, &node)->capacity;
        tasks[t] = (spli_task_outlook){
            .ns = (double)node.ns, .load_ns = (double)node.ns * share, .drained = SPLI_NONE, .served = SPLI_NONE};
    }
}

/* The flow that brings it most bytes from a task on a GPU, or NULL. */
static const spli_data_flow *main_flow_of(const spli_flows *flows, uint32_t t)
{
    const spli_data_flow *main_flow = NULL;
    int64_t most_bytes = 0;
    for (uint32_t i = flows->first[t]; i < flows->first[t + 1]; i++) {
        const spli_data_flow flow = flows->flows.at[i];
        if (flow.reads && flow.from != SPLI_NONE && !flows->values.at[flow.value].on_host && flow.bytes > most_bytes) {
            main_flow = &flows->flows.at[i];
            most_bytes = flow.bytes;
        }
    }
    return main_flow;
}

static void match_transfers(const spli_cuts *cuts, spli_task_outlook *tasks)
{
    const spli_program *program = &cuts->portioned->program;
    const spli_flows *flows = &cuts->flows;
    for (const spli_data_flow *flow = flows->flows.at; flow < flows->flows.at + flows->flows.count; flow++) {
        if (flow->value == SPLI_NONE || flow->from == SPLI_NONE)
            continue;
        const spli_value *value = &flows->values.at[flow->value];
        const bool is_served = !value->on_host && program->tasks.at[flow->from].work == SPLI_NONE &&
                               program->tasks.at[flow->to].kind != SPLI_HOST && spli_takes_much(flow, value);
        if (is_served && tasks[flow->from].served == SPLI_NONE)
            tasks[flow->from].served = flow->to;
    }
    for (uint32_t t = 0; t < program->tasks.count; t++) {
        const spli_data_flow *flow = program->tasks.at[t].kind == SPLI_D2H ? main_flow_of(flows, t) : NULL;
        if (flow) {
            tasks[t].drained = flow->from;
            tasks[flow->from].drain_ns += flows->values.at[flow->value].readers == 1 ? tasks[t].ns : 0;
        }
    }
}

static void survey_values(const spli_cuts *cuts, spli_outlook *outlook)
{
    const spli_problem *problem = &cuts->portioned->problem;
    const spli_flows *flows = &cuts->flows;
    for (const spli_value *value = flows->values.at; value < flows->values.at + flows->values.count; value++) {
        const spli_buffer *buffer = &problem->program->buffers.at[value->buffer];
        if (spli_value_lasts(problem->program, value))
            outlook->kept_bytes = spli_add_saturated(outlook->kept_bytes, value->bytes);
        if (value->writer == SPLI_NONE || value->on_host)
            continue;
        spli_task_outlook *writer = &outlook->tasks[value->writer];
        writer->made_bytes = spli_add_saturated(writer->made_bytes, spli_value_room(problem->program, value));
        if (spli_lives_on_host(buffer) && !buffer->kept && !value->is_overwritten && !value->readers)
            writer->drain_ns += (double)value->bytes / problem->machine->d2h.gb_per_s;
    }
    for (const spli_data_flow *flow = flows->flows.at; flow < flows->flows.at + flows->flows.count; flow++)
        if (flow->reads && spli_reads_and_writes((spli_mode)problem->program->uses.at[flow->use].mode)) {
            int64_t *made_bytes = &outlook->tasks[flow->to].made_bytes;
            *made_bytes = spli_max(0, *made_bytes - flow->bytes);
        }
}

/* A value takes room from its writer or its first reader to its last reader. */
static bool find_peak(const spli_cuts *cuts, spli_outlook *outlook)
{
    const spli_program *program = &cuts->portioned->program;
    const spli_flows *flows = &cuts->flows;
    double *changes = spli_allocate_zeroed(program->tasks.count + 1, sizeof *changes); /* before each task */
    uint32_t *reads = spli_allocate_zeroed(flows->values.count, sizeof *reads);
    const bool ok = changes && reads;
    for (const spli_data_flow *flow = flows->flows.at; ok && flow < flows->flows.at + flows->flows.count; flow++) {
        const spli_value *value = flow->reads ? &flows->values.at[flow->value] : NULL;
        if (!value || spli_value_lasts(program, value))
            continue;
        const double bytes = (double)spli_value_room(program, value);
        const bool is_replaced = spli_reads_and_writes((spli_mode)program->uses.at[flow->use].mode);
        if (!reads[flow->value]++)
            changes[value->on_host || flow->from == SPLI_NONE ? flow->to : flow->from] += bytes;
        if (reads[flow->value] == value->readers)
            changes[flow->to + !is_replaced] -= bytes;
    }
    double held = (double)outlook->kept_bytes, peak = held;
    for (size_t t = 0; ok && t < program->tasks.count; t++) {
        held += changes[t];
        peak = fmax(peak, held);
    }
    outlook->peak_bytes = spli_whole_ns(peak);
    free(changes);
    free(reads);
    return ok;
}

static bool rank_tasks(const spli_cuts *cuts, spli_outlook *outlook)
{
    const spli_flows *flows = &cuts->flows;
    const size_t count = cuts->portioned->program.tasks.count;
    spli_keyed *keys = spli_allocate_zeroed(count, sizeof *keys); /* at first, the longest chain after each */
    for (size_t t = count; keys && t-- > 0;) {
        const spli_task_outlook *task = &outlook->tasks[t];
        const int64_t rank = spli_whole_ns(task->ns + fmax((double)keys[t].key, task->drain_ns));
        keys[t] = (spli_keyed){SPLI_LONGEST_NS - spli_max(rank, keys[t].key), (uint32_t)t};
        for (uint32_t i = flows->first[t]; i < flows->first[t + 1]; i++)
            if (flows->flows.at[i].from != SPLI_NONE) {
                int64_t *tail = &keys[flows->flows.at[i].from].key;
                *tail = spli_max(*tail, SPLI_LONGEST_NS - keys[t].key);
            }
    }
    const bool ok = keys && spli_sort(keys, count);
    for (size_t i = 0; ok && i < count; i++)
        outlook->by_rank[i] = keys[i].index;
    free(keys);
    return ok;
}

bool spli_find_outlook(const spli_cuts *cuts, spli_outlook *outlook)
{
    const size_t count = cuts->portioned->program.tasks.count;
    *outlook = (spli_outlook){.cuts = cuts,
                              .tasks = spli_allocate(count, sizeof *outlook->tasks),
                              .by_rank = spli_allocate(count, sizeof *outlook->by_rank)};
    if (!outlook->tasks || !outlook->by_rank)
        return false;
    price_tasks(&cuts->portioned->problem, outlook->tasks);
    match_transfers(cuts, outlook->tasks);
    survey_values(cuts, outlook);
    return find_peak(cuts, outlook) && rank_tasks(cuts, outlook);
}

void spli_outlook_free(spli_outlook *outlook)
{
    free(outlook->tasks);
    free(outlook->by_rank);
}

static bool binds(const spli_cuts *cuts, spli_team_rule rule, const spli_data_flow *flow)
{
    const spli_program *program = &cuts->portioned->program;
    const spli_value *value = flow->reads && flow->from != SPLI_NONE ? &cuts->flows.values.at[flow->value] : NULL;
    if (!value || value->on_host || !spli_takes_much(flow, value))
        return false;
    const uint8_t from = program->tasks.at[flow->from].kind, to = program->tasks.at[flow->to].kind;
    if (from == SPLI_H2D || from == SPLI_FILL || to == SPLI_D2H || to == SPLI_HOST)
        return false;
    if (rule == SPLI_EACH_CHAIN)
        return spli_reads_and_writes((spli_mode)program->uses.at[flow->use].mode);
    return value->readers <= MOST_READERS_IN_JOB;
}

/* Each task joins at most one earlier team, so that a task which gathers many results does not make them one. */
void spli_form_teams(const spli_cuts *cuts, spli_team_rule rule, uint32_t *teams)
{
    const spli_flows *flows = &cuts->flows;
    const size_t count = cuts->portioned->program.tasks.count;
    for (uint32_t t = 0; t < count; t++) {
        const spli_data_flow *strongest = NULL;
        for (uint32_t i = flows->first[t];
             (rule == SPLI_EACH_CHAIN || rule == SPLI_EACH_JOB) && i < flows->first[t + 1]; i++)
            if (binds(cuts, rule, &flows->flows.at[i]) && (!strongest || flows->flows.at[i].bytes > strongest->bytes))
                strongest = &flows->flows.at[i];
        const uint32_t fixed_team = cuts->forced.teams[t];
        teams[t] = fixed_team < t ? teams[fixed_team] : strongest ? teams[strongest->from] : t;
    }
}
