#include "plan/order/search.h"

#include "plan/model/costs.h"
#include "plan/order/lists.h"
#include "plan/order/priority.h"

enum {
    NS_A_SIMULATED_NODE = 150, /* what the search itself costs */
    SHARED_HOST_FACTOR = 4,    /* ... and so many times that where copies share the host's links */
    SMALL_DAG = 4096,          /* up to so many nodes, any gap is worth a try */
    CLOSE_SIMULATIONS = 16,    /* a gap is close if it is less than so many simulations would cost */
    QUICK_SHARE = 50,          /* `quick` gives iterating priorities up to this fraction of the lower bound, */
    QUICK_MOST_NS = 2000000,   /* ... and at most this */
    THOROUGH_NS = 400000000,
    THOROUGH_TILINGS = 8, /* about so many tilings share that */
    GUESS_SHARE = 8,      /* predictions from guesses that differ by less than this fraction prove nothing */
};

#define ADDRESS_OF(name) &(name),
static const spli_priority *const priorities[] = {SPLI_PRIORITIES(ADDRESS_OF)};
enum { PRIORITIES = sizeof priorities / sizeof(const spli_priority *) };
_Static_assert((int)PRIORITIES <= (int)SPLI_MAX_PRIORITIES, "a recipe must have room for every priority");

typedef struct {
    spli_order_input input;
    spli_ordered *best;
    spli_schedule trial;
    spli_jobs jobs;
    int64_t *tails_ns;
} searcher;

/* Simulates the declared order, and finds the bounds if they are wanted. */
static bool start(searcher *s, const spli_problem *problem, const spli_tiled *tiled, const spli_dag_index *dag,
                  spli_ordered *ordered, spli_bounds *bounds)
{
    *s = (searcher){.best = ordered};
    s->input = (spli_order_input){
        .problem = problem, .tiled = tiled, .dag = dag, .bounds = bounds, .best = &ordered->schedule, .jobs = &s->jobs};
    ordered->ordering = (spli_ordering){0};
    ordered->guessed_jobs = 0;
    s->input.list = spli_allocate(dag->count, sizeof *s->input.list);
    if (!s->input.list)
        return false;
    spli_list_as_declared(tiled, s->input.list);
    if (!spli_simulate(problem, dag, s->input.list, tiled->declared_count, SPLI_STRICT, &ordered->schedule))
        return false;
    if (!bounds)
        return true;
    s->input.tails_ns = s->tails_ns = spli_allocate(dag->count, sizeof *s->tails_ns);
    if (!s->tails_ns)
        return false;
    *bounds = spli_find_bounds(problem, dag, &ordered->schedule, s->tails_ns);
    return true;
}

static void finish(searcher *s)
{
    free(s->input.list);
    free(s->tails_ns);
    spli_jobs_free(&s->jobs);
    spli_schedule_free(&s->trial);
}

static bool try_priority(searcher *s, uint32_t priority, uint32_t rounds)
{
    if (!priorities[priority]->schedule(&s->input, rounds, &s->trial))
        return false;
    const bool is_for_guesses = priorities[priority]->is_for_guesses;
    const int64_t best_ns = s->best->schedule.makespan_ns;
    if (s->trial.makespan_ns < best_ns + (is_for_guesses ? best_ns / GUESS_SHARE : 0)) {
        s->best->guessed_jobs = is_for_guesses ? (uint32_t)s->jobs.jobs.count : 0;
        spli_ordering *ordering = &s->best->ordering;
        spli_swap_schedules(&s->trial, &s->best->schedule);
        ordering->at[ordering->count].priority = priority;
        ordering->at[ordering->count].rounds = rounds;
        ordering->count++;
    }
    return true;
}

/* Keys and noise are sums of several times, which must not overflow. Such a plan is refused in the end anyway. */
static bool is_too_long_to_order(const searcher *s)
{
    return s->best->schedule.makespan_ns >= SPLI_LONGEST_NS / 16;
}

static int64_t gap_ns(const searcher *s)
{
    return s->best->schedule.makespan_ns - s->input.bounds->least_ns;
}

/* A simulation should be able to pay for itself in one launch. A large DAG gets one, and only for a gap over 1%. */
static bool is_worth_a_try(const searcher *s, const spli_allowance *allowance, uint32_t tried)
{
    const uint32_t nodes = s->input.dag->count;
    if (allowance->thorough || nodes <= SMALL_DAG)
        return gap_ns(s) > 0;
    if (gap_ns(s) <= allowance->simulation_ns)
        return false;
    return nodes < SPLI_LARGE_DAG || (!tried && gap_ns(s) > s->input.bounds->least_ns / 100);
}

static bool is_close_enough(const searcher *s, const spli_allowance *allowance)
{
    return !allowance->thorough && gap_ns(s) < CLOSE_SIMULATIONS * allowance->simulation_ns;
}

static spli_allowance first_allowance(const spli_order_input *input)
{
    spli_allowance allowance = {.thorough = input->problem->options.effort == SPL_THOROUGH,
                                .simulation_ns = ((int64_t)input->dag->count + 8) * NS_A_SIMULATED_NODE};
    if (input->problem->hardware.host_links[SPLI_UP] != SPLI_NO_RESOURCE)
        allowance.simulation_ns *= SHARED_HOST_FACTOR;
    if (allowance.thorough)
        allowance.spare_ns = input->tiled->tiles.count ? THOROUGH_NS / THOROUGH_TILINGS : THOROUGH_NS;
    else
        allowance.spare_ns = spli_min(input->bounds->least_ns / QUICK_SHARE, QUICK_MOST_NS);
    return allowance;
}

static bool try_priorities(searcher *s)
{
    spli_allowance allowance = first_allowance(&s->input);
    for (uint32_t p = 0, tried = 0; p < PRIORITIES && is_worth_a_try(s, &allowance, tried); p++) {
        allowance.skip = false;
        allowance.rounds = 0;
        if (priorities[p]->allot && !priorities[p]->allot(&s->input, &allowance))
            return false;
        if (allowance.skip)
            continue;
        if (!try_priority(s, p, allowance.rounds))
            return false;
        tried++;
        if (priorities[p]->is_for_guesses || (priorities[p]->often_suffices && is_close_enough(s, &allowance)))
            break;
    }
    return true;
}

bool spli_search_order(const spli_problem *problem, const spli_tiled *tiled, const spli_dag_index *dag,
                       spli_ordered *ordered, spli_bounds *bounds)
{
    searcher s;
    bool ok = start(&s, problem, tiled, dag, ordered, bounds);
    if (ok && !is_too_long_to_order(&s))
        ok = try_priorities(&s);
    finish(&s);
    return ok;
}

bool spli_follow_ordering(const spli_problem *problem, const spli_tiled *tiled, const spli_dag_index *dag,
                          const spli_ordering *ordering, spli_ordered *ordered, spli_bounds *bounds)
{
    searcher s;
    bool ok = start(&s, problem, tiled, dag, ordered, bounds);
    for (uint32_t i = 0; ok && i < ordering->count && !is_too_long_to_order(&s); i++)
        ok = try_priority(&s, ordering->at[i].priority, ordering->at[i].rounds);
    finish(&s);
    return ok;
}

spli_ordering spli_tile_by_tile_ordering(void)
{
    spli_ordering ordering = {.count = 1};
    while (priorities[ordering.at[0].priority] != &spli_tile_by_tile)
        ordering.at[0].priority++;
    return ordering;
}

const char *spli_priority_name(uint32_t priority)
{
    return priorities[priority]->name;
}

const char *spli_ordering_name(const spli_ordering *ordering)
{
    return ordering->count ? spli_priority_name(ordering->at[ordering->count - 1].priority) : "declared";
}
