#include "plan/spread/assign.h"

#include <math.h>

#include "plan/spread/engines.h"
#include "plan/spread/layers.h"

enum { PLACES = SPLI_THE_HOST + 1 };

typedef struct {
    double arrival_ns[PLACES];
    uint16_t places; /* a bit for each that has it. None, while its upload waits for a GPU */
    uint32_t reads;  /* so far */
} whereabouts;

typedef struct {
    double ns; /* its work, until it has a GPU */
    uint8_t gpu;
} team;

typedef struct {
    const spli_problem *problem;
    const spli_program *program;
    const spli_flows *flows;
    const spli_outlook *outlook;
    spli_spreading spreading;
    const uint8_t *choices;
    uint8_t *gpus;
    double *end_ns; /* for each task; of an upload that waits, when it could start */
    uint32_t *team_of;
    team *teams;
    whereabouts *values;
    uint32_t *first_made, *next_made; /* lists of the values that each task writes */
    spli_engines engines;
    double promised_ns[SPLI_MAX_GPUS], held_bytes[SPLI_MAX_GPUS];
    double share_bytes; /* of memory, for each GPU; 0 if that is not counted */
    bool keeps_all;     /* kept data is there when a launch starts */
    double last_ns;
} assigner;

/* A task on one GPU. */
typedef struct {
    uint32_t task, gpu;
    bool is_final; /* else it is taken back */
    double end_ns, copies_ns, new_bytes;
} trial;

/* ---- Booking */

/* Gives its end. */
static double book_link(assigner *a, uint32_t gpu, spli_direction direction, double ready_ns, double ns, int64_t bytes)
{
    const spl_machine *machine = a->problem->machine;
    const spli_booking_kind kind = direction == SPLI_UP ? SPLI_BOOK_UP : SPLI_BOOK_DOWN;
    const double end_ns = ns + spli_book(&a->engines, gpu, machine->copy_engines > 1 ? kind : 0, ready_ns, ns);
    const double shared_ns = machine->host_gb_per_s > 0 ? (double)bytes / machine->host_gb_per_s : 0;
    return fmax(end_ns, shared_ns + spli_book(&a->engines, SPLI_THE_HOST, kind, ready_ns, shared_ns));
}

static double book_crossing(assigner *a, trial *on, uint32_t gpu, spli_direction direction, double ready_ns,
                            int64_t bytes)
{
    const spli_link *link = direction == SPLI_UP ? &a->problem->machine->h2d : &a->problem->machine->d2h;
    const double ns = (double)a->problem->latency_ns[direction] + (double)bytes / link->gb_per_s;
    on->copies_ns += ns;
    return book_link(a, gpu, direction, ready_ns, ns, bytes);
}

/* The task itself and its drain. Gives the end of the first, and `drained_ns` that of both. */
static double book_task(assigner *a, uint32_t t, uint32_t gpu, double ready_ns, double *drained_ns)
{
    const spli_task *task = &a->program->tasks.at[t];
    const spli_task_outlook *own = &a->outlook->tasks[t];
    double end_ns = ready_ns + own->ns;
    if (task->kind == SPLI_H2D && !task->empty)
        end_ns =
            book_link(a, gpu, SPLI_UP, ready_ns, own->ns, spli_box_volume(&a->program->uses.at[task->first_use].box));
    else if (task->kind == SPLI_D2H && own->drained == SPLI_NONE)
        end_ns = book_link(a, gpu, SPLI_DOWN, ready_ns, own->ns, 0);
    else if (task->kind != SPLI_D2H)
        end_ns = own->ns + spli_book(&a->engines, task->kind == SPLI_HOST ? SPLI_THE_HOST : gpu, SPLI_BOOK_SMS,
                                     ready_ns, own->load_ns);
    const int64_t drain_bytes = spli_whole_ns(own->drain_ns * a->problem->machine->d2h.gb_per_s);
    *drained_ns = own->drain_ns > 0 ? book_link(a, gpu, SPLI_DOWN, end_ns, own->drain_ns, drain_bytes) : end_ns;
    return end_ns;
}

/* ---- Values */

static void arrive(assigner *a, uint32_t index, uint32_t place, double ns)
{
    whereabouts *value = &a->values[index];
    value->places |= (uint16_t)(1 << place);
    value->arrival_ns[place] = ns;
    if (place != SPLI_THE_HOST)
        a->held_bytes[place] += (double)spli_value_room(a->program, &a->flows->values.at[index]);
}

static void release_if_read(assigner *a, uint32_t index)
{
    const spli_value *value = &a->flows->values.at[index];
    if (a->values[index].reads < value->readers || spli_value_lasts(a->program, value))
        return;
    for (uint32_t gpu = 0; gpu < SPLI_MAX_GPUS; gpu++)
        if (a->values[index].places >> gpu & 1)
            a->held_bytes[gpu] -= (double)spli_value_room(a->program, value);
}

static void end_task(assigner *a, uint32_t t, uint32_t gpu, double end_ns)
{
    a->gpus[t] = (uint8_t)gpu;
    a->end_ns[t] = end_ns;
    for (uint32_t v = a->first_made[t]; v != SPLI_NONE; v = a->next_made[v]) {
        arrive(a, v, a->flows->values.at[v].on_host ? SPLI_THE_HOST : gpu, end_ns);
        release_if_read(a, v);
    }
}

/* An upload or fill that has waited for this task. */
static double take_along(assigner *a, trial *on, const spli_data_flow *flow)
{
    double drained_ns;
    const double end_ns = book_task(a, flow->from, on->gpu, a->end_ns[flow->from], &drained_ns);
    on->new_bytes += (double)a->outlook->tasks[flow->from].made_bytes;
    if (on->is_final)
        end_task(a, flow->from, on->gpu, end_ns);
    return end_ns;
}

/* Gives when the flow's bytes can be at `place`, which lacks them. */
static double fetch(assigner *a, trial *on, const spli_data_flow *flow, uint32_t place)
{
    const spli_peer_link *peer = &a->problem->machine->peer;
    const spli_value *value = &a->flows->values.at[flow->value];
    const whereabouts *known = &a->values[flow->value];
    const bool takes_all = on->is_final && flow->bytes >= value->bytes / 2;
    const uint32_t source = flow->from != SPLI_NONE ? a->gpus[flow->from] : a->program->buffers.at[value->buffer].gpu;
    double ns = known->arrival_ns[SPLI_THE_HOST];
    if (!value->on_host && peer->gb_per_s > 0 && place != SPLI_THE_HOST) {
        const double copy_ns = peer->latency_us * 1000 + (double)flow->bytes / peer->gb_per_s;
        on->copies_ns += copy_ns;
        ns = copy_ns + spli_book(&a->engines, source, SPLI_BOOK_PEER, known->arrival_ns[source], copy_ns);
    } else {
        if (!(known->places >> SPLI_THE_HOST & 1)) {
            ns = book_crossing(a, on, source, SPLI_DOWN, known->arrival_ns[source], flow->bytes);
            if (takes_all)
                arrive(a, flow->value, SPLI_THE_HOST, ns);
        }
        const bool is_resident = a->keeps_all && flow->from == SPLI_NONE && a->program->buffers.at[value->buffer].kept;
        if (place != SPLI_THE_HOST && !is_resident)
            ns = book_crossing(a, on, place, SPLI_UP, ns, flow->bytes);
    }
    on->new_bytes += (double)spli_min(flow->bytes, spli_value_room(a->program, value));
    if (takes_all)
        arrive(a, flow->value, place, ns);
    return ns;
}

/* Gives when the task can start, as far as this flow goes. */
static double follow(assigner *a, trial *on, const spli_data_flow *flow)
{
    if (flow->value == SPLI_NONE)
        return a->end_ns[flow->from];
    const spli_task *task = &a->program->tasks.at[on->task];
    const uint32_t place = spli_use_on_host(task, flow->use - task->first_use) ? SPLI_THE_HOST : on->gpu;
    const whereabouts *known = &a->values[flow->value];
    if (!known->places) {
        const bool takes_it = place != SPLI_THE_HOST && spli_takes_much(flow, &a->flows->values.at[flow->value]);
        return takes_it && on->gpu != SPLI_ANY_GPU ? take_along(a, on, flow) : a->end_ns[flow->from];
    }
    if (!flow->reads)
        return 0;
    return known->places >> place & 1 ? known->arrival_ns[place] : fetch(a, on, flow, place);
}

/* ---- Tasks */

/* With SPLI_ANY_GPU, an upload or fill only learns when it could start. */
static trial try_task(assigner *a, uint32_t t, uint32_t gpu, bool is_final)
{
    trial on = {.task = t, .gpu = gpu, .is_final = is_final, .new_bytes = (double)a->outlook->tasks[t].made_bytes};
    const spli_data_flow *first = &a->flows->flows.at[a->flows->first[t]],
                         *end = &a->flows->flows.at[a->flows->first[t + 1]];
    double ns = 0;
    for (const spli_data_flow *flow = first; flow < end; flow++)
        ns = gpu != SPLI_ANY_GPU || flow->reads || flow->value == SPLI_NONE ? fmax(ns, follow(a, &on, flow)) : ns;
    if (gpu != SPLI_ANY_GPU)
        ns = book_task(a, t, gpu, ns, &on.end_ns);
    spli_decide_bookings(&a->engines, is_final);
    if (!is_final)
        return on;
    a->last_ns = fmax(a->last_ns, on.end_ns);
    a->end_ns[t] = ns;
    if (gpu != SPLI_ANY_GPU)
        end_task(a, t, gpu, ns);
    for (const spli_data_flow *flow = first; flow < end; flow++)
        if (flow->reads) {
            a->values[flow->value].reads++;
            release_if_read(a, flow->value);
        }
    return on;
}

static double weight_of(const assigner *a, uint32_t t)
{
    const spli_task_outlook *own = &a->outlook->tasks[t];
    return a->program->tasks.at[t].kind == SPLI_HOST ? 0 : fmax(own->load_ns, own->drain_ns);
}

/* By how much it would pass the GPU's share or its budget. A value may straddle the end of the share. */
static double excess_bytes(const assigner *a, const trial *on)
{
    const double held = a->held_bytes[on->gpu];
    const double over_share = held + on->new_bytes / 2 - a->share_bytes;
    const double over_budget = held + on->new_bytes - fmax(a->share_bytes, (double)a->problem->budget_bytes);
    return a->share_bytes > 0 && on->new_bytes > 0 ? fmax(0, fmax(over_share, over_budget)) : 0;
}

static uint32_t choose_gpu(assigner *a, uint32_t t)
{
    const double weight_ns = weight_of(a, t), team_ns = a->teams[a->team_of[t]].ns;
    const double repeats = a->spreading.teams == SPLI_EACH_CHAIN && weight_ns > 0 ? fmax(1, team_ns / weight_ns) : 1;
    uint32_t best = a->choices[0];
    double best_ns = HUGE_VAL, least_excess = HUGE_VAL;
    for (uint32_t i = 0; a->spreading.further_gpus && i <= a->spreading.further_gpus; i++) {
        const trial on = try_task(a, t, a->choices[i], false);
        const double ns = on.end_ns + a->promised_ns[on.gpu] + on.copies_ns * repeats * a->spreading.thrift / 4;
        const double excess = excess_bytes(a, &on);
        if (excess < least_excess || (excess == least_excess && ns < best_ns)) {
            best = on.gpu;
            best_ns = ns;
            least_excess = excess;
        }
    }
    return best;
}

static bool waits_for_user(const assigner *a, uint32_t t)
{
    const uint8_t kind = a->program->tasks.at[t].kind;
    return (kind == SPLI_H2D || kind == SPLI_FILL) && a->gpus[t] == SPLI_ANY_GPU &&
           a->outlook->tasks[t].served != SPLI_NONE && a->outlook->cuts->forced.teams[t] == SPLI_NONE;
}

/* Where its work is counted until its turn. Rules that look no further than one task also ignore forced work. */
static double *promise_for(assigner *a, uint32_t t)
{
    const uint8_t forced = a->outlook->cuts->forced.gpus[t];
    team *own = &a->teams[a->team_of[t]];
    if (forced != SPLI_ANY_GPU && a->spreading.teams != SPLI_EACH_TASK)
        return &a->promised_ns[forced];
    return own->gpu == SPLI_ANY_GPU ? &own->ns : &a->promised_ns[own->gpu];
}

static void take_turn(assigner *a, uint32_t t)
{
    team *own = &a->teams[a->team_of[t]];
    const uint32_t drained = a->outlook->tasks[t].drained;
    uint32_t gpu = a->gpus[t] != SPLI_ANY_GPU ? a->gpus[t] : own->gpu;
    if (gpu == SPLI_ANY_GPU && drained != SPLI_NONE)
        gpu = a->gpus[drained];
    if (gpu == SPLI_ANY_GPU && !waits_for_user(a, t))
        gpu = choose_gpu(a, t);
    (void)try_task(a, t, gpu, true);
    if (gpu == SPLI_ANY_GPU)
        return;
    if (own->gpu == SPLI_ANY_GPU) {
        own->gpu = (uint8_t)gpu;
        a->promised_ns[gpu] += own->ns;
    }
    *promise_for(a, t) -= weight_of(a, t);
}

/* ---- All tasks */

/* A transfer that serves a forced task is as good as forced. */
static void start_tasks(assigner *a)
{
    const spli_cuts *cuts = a->outlook->cuts;
    spli_form_teams(cuts, (spli_team_rule)a->spreading.teams, a->team_of);
    for (size_t t = a->program->tasks.count; t-- > 0;) {
        const uint32_t served = a->outlook->tasks[t].served;
        const bool follows = cuts->forced.gpus[t] == SPLI_ANY_GPU && cuts->forced.teams[t] == SPLI_NONE;
        a->gpus[t] = follows && served != SPLI_NONE ? a->gpus[served] : cuts->forced.gpus[t];
        a->first_made[t] = SPLI_NONE;
        a->teams[t].gpu = SPLI_ANY_GPU;
    }
    for (uint32_t t = 0; t < a->program->tasks.count; t++)
        *promise_for(a, t) += weight_of(a, t);
}

static double work_ns(const assigner *a, uint32_t t)
{
    return spli_computes_on_gpu(spli_step_kind_of(&a->program->tasks.at[t])) ? a->outlook->tasks[t].load_ns : 0;
}

/* A task belongs to the stage in which its middle lies. */
static void start_stages(assigner *a)
{
    double all_ns = 1, done_ns = 0;
    for (uint32_t t = 0; t < a->program->tasks.count; t++)
        all_ns += work_ns(a, t);
    for (uint32_t t = 0; t < a->program->tasks.count; t++) {
        const double stage = (done_ns + work_ns(a, t) / 2) / all_ns * (1 + a->spreading.further_gpus);
        if (work_ns(a, t) > 0 && a->gpus[t] == SPLI_ANY_GPU && a->outlook->cuts->forced.teams[t] == SPLI_NONE)
            a->gpus[t] = a->choices[spli_min((int64_t)stage, a->spreading.further_gpus)];
        done_ns += work_ns(a, t);
    }
}

static void start_values(assigner *a)
{
    for (uint32_t v = 0; v < a->flows->values.count; v++) {
        const spli_value *value = &a->flows->values.at[v];
        if (value->writer == SPLI_NONE) {
            a->values[v].places =
                (uint16_t)(1 << (value->on_host ? SPLI_THE_HOST : a->program->buffers.at[value->buffer].gpu));
        } else {
            a->next_made[v] = a->first_made[value->writer];
            a->first_made[value->writer] = v;
        }
    }
}

static void share_memory(assigner *a)
{
    const double budget = (double)a->problem->budget_bytes, count = 1 + a->spreading.further_gpus;
    const double even = (double)a->outlook->peak_bytes / count;
    if (a->spreading.slack_percent)
        a->share_bytes = even + fmax(0, budget - even) * a->spreading.slack_percent / 100;
    a->keeps_all = (double)a->outlook->kept_bytes <= budget * (a->spreading.slack_percent ? count : 1);
}

static bool assign_all(assigner *a)
{
    const bool goes_by_rank = !a->spreading.slack_percent && a->problem->options.order == SPL_ORDER_BEST;
    start_tasks(a);
    if (a->spreading.teams == SPLI_EACH_STAGE)
        start_stages(a);
    if (a->spreading.teams == SPLI_EACH_LAYER &&
        !spli_pack_layers(a->outlook->cuts, a->choices, 1U + a->spreading.further_gpus, a->gpus))
        return false;
    start_values(a);
    share_memory(a);
    for (uint32_t i = 0; i < a->program->tasks.count; i++)
        take_turn(a, goes_by_rank ? a->outlook->by_rank[i] : i);
    for (size_t t = a->program->tasks.count; t-- > 0;) /* an upload that only another overwrites */
        a->gpus[t] = a->gpus[t] == SPLI_ANY_GPU ? a->gpus[a->outlook->tasks[t].served] : a->gpus[t];
    return true;
}

bool spli_assign_gpus(const spli_outlook *outlook, spli_spreading spreading, const uint8_t *choices, uint8_t *gpus,
                      double *ns)
{
    const spli_portioned *portioned = outlook->cuts->portioned;
    const size_t tasks = portioned->program.tasks.count, values = outlook->cuts->flows.values.count;
    assigner a = {.problem = &portioned->problem,
                  .program = &portioned->program,
                  .flows = &outlook->cuts->flows,
                  .outlook = outlook,
                  .spreading = spreading,
                  .choices = choices,
                  .end_ns = spli_allocate(tasks, sizeof *a.end_ns),
                  .team_of = spli_allocate(tasks, sizeof *a.team_of),
                  .teams = spli_allocate_zeroed(tasks, sizeof *a.teams),
                  .values = spli_allocate_zeroed(values, sizeof *a.values),
                  .first_made = spli_allocate(tasks, sizeof *a.first_made),
                  .next_made = spli_allocate(values, sizeof *a.next_made)};
    a.gpus = gpus;
    const bool ok = a.end_ns && a.team_of && a.teams && a.values && a.first_made && a.next_made && assign_all(&a);
    *ns = a.last_ns;
    free(a.end_ns);
    free(a.team_of);
    free(a.teams);
    free(a.values);
    free(a.first_made);
    free(a.next_made);
    return ok;
}
