/* Each point of the curve is a whole planning, so there must be few, and where the curve bends.
 *
 * 1. With no budget, the plan shows how much memory is of any use. That is the first point.
 * 2. A quarter of what a plan uses is the next budget, until one does not fit. Bisection then finds the least.
 * 3. Bisection finds the knee: the least budget that is within 1% of the fastest.
 * 4. Below the knee, the two neighbours that span the largest rectangle get a point between them, again and again.
 *
 * Where data is evicted in large pieces the curve is a staircase, and its corners are what a reader wants. With layers
 * of 100 MB, a budget of 370 MB gives a plan that uses 301. So 301 MB is tried too, and takes its place if it is as
 * fast. A later try at 390 MB gives that plan again, and adds no point.
 *
 * The work is bounded by a count of steps, so equal requests give equal curves. Loops fit ever smaller budgets in ever
 * more tiles, and there step 2 stops at a plan with very many steps. */
#include "report/budgets.h"

#include <math.h>
#include <string.h>

#include "plan/create.h"
#include "report/kept.h"
#include "report/words.h"

enum {
    ALL_STEPS = 3 << 19,  /* of the plans for the least budget, and again of the others. One that does not fit counts as
                             the one before */
    MANY_STEPS = 1 << 13, /* of one plan, ... */
    MANY_STEPS_A_TASK = 8,
    TOLERANCE = 100,     /* times and budgets that differ by less than this fraction count as equal */
    KNEE_TOLERANCE = 32, /* ... and budgets around the knee by this one */
    UNUSED_SHARE = 16,   /* a plan that leaves this fraction of its budget is tried in less */
    WANTED_POINTS = 12,
};

#define NO_BUDGET (INT64_MAX / 4)

typedef struct {
    spli_request request;
    spli_budget_curve *curve;
    int64_t all_steps, last_steps;
    int tries;
    spl_status status; /* of a failure that is no lack of room */
} sweep;

/* Up to three digits, so that a budget is exactly what is printed. */
static int64_t rounded(int64_t bytes)
{
    int64_t unit = 1;
    while (bytes / unit >= 1000)
        unit *= 10;
    return spli_round_up(spli_max(1, bytes), unit);
}

static spl_status plan_within(sweep *s, int64_t budget_bytes, spli_budget_point *point)
{
    spl_plan *plan;
    s->request.options.memory_bytes = (size_t)budget_bytes;
    const spl_status status = spli_plan_create(&s->request, &plan);
    if (status == SPL_OK) {
        const int64_t depth = spli_max(1, (int64_t)plan->options.depth);
        const int64_t arenas_bytes = spli_multiply_saturated(spli_arena_bytes(plan), depth);
        *point = (spli_budget_point){
            .budget_bytes = budget_bytes,
            .reach_bytes = budget_bytes,
            .used_bytes = spli_min(budget_bytes, spli_add_saturated(arenas_bytes, spli_resident_bytes(plan))),
            .spill_bytes = spli_multiply_saturated(spli_spill_bytes(plan), depth),
            .makespan_ns = plan->makespan_ns,
            .cold_ns = spli_cold_launch_ns(plan, NULL),
            .lower_bound_ns = plan->lower_bound_ns,
            .moved_bytes = {spli_moved_bytes(plan, SPLI_UP), spli_moved_bytes(plan, SPLI_DOWN)}};
        s->last_steps = (int64_t)plan->steps.count;
        s->curve->has_kept |= plan->kept.count > 0;
    }
    s->all_steps += s->last_steps;
    s->tries++;
    spl_plan_destroy(plan);
    return status;
}

static bool goes_on(const sweep *s)
{
    return s->status == SPL_OK && s->tries < SPLI_MOST_BUDGETS && s->all_steps < ALL_STEPS;
}

static bool is_as_fast(int64_t ns, int64_t fastest_ns)
{
    return ns <= fastest_ns + fastest_ns / TOLERANCE;
}

static void drop(spli_budget_curve *curve, size_t index)
{
    memmove(&curve->at[index], &curve->at[index + 1], (--curve->count - index) * sizeof *curve->at);
}

static bool is_same_plan(const spli_budget_point *a, const spli_budget_point *b)
{
    return a->used_bytes == b->used_bytes && a->makespan_ns == b->makespan_ns;
}

/* Gives where it stands. Of neighbours with the same plan, the lower stays. */
static size_t insert(spli_budget_curve *curve, spli_budget_point point)
{
    size_t at = curve->count++;
    for (; at && curve->at[at - 1].budget_bytes > point.budget_bytes; at--)
        curve->at[at] = curve->at[at - 1];
    curve->at[at] = point;
    for (size_t high = at + 1; high >= at && high > 0; high--) {
        if (high >= curve->count || !is_same_plan(&curve->at[high - 1], &curve->at[high]))
            continue;
        curve->at[high - 1].reach_bytes = spli_max(curve->at[high - 1].reach_bytes, curve->at[high].reach_bytes);
        curve->at[high - 1].is_a_step = high == at;
        drop(curve, high);
        if (high == at)
            return at - 1;
    }
    return at;
}

static bool plan_fits(sweep *s, int64_t budget_bytes, spli_budget_point *point)
{
    const spl_status status = plan_within(s, budget_bytes, point);
    if (status != SPL_OK && status != SPL_NO_MEMORY && status != SPL_LIMIT)
        s->status = status;
    return status == SPL_OK;
}

/* Moves a point down to the memory that its plan uses, if that is as fast. */
static void tighten(sweep *s, size_t index)
{
    const spli_budget_point loose = s->curve->at[index];
    const int64_t bytes = rounded(loose.used_bytes);
    spli_budget_point tight;
    if (bytes >= loose.budget_bytes || (index && bytes <= s->curve->at[index - 1].reach_bytes) || !goes_on(s) ||
        !plan_fits(s, bytes, &tight) || !is_as_fast(tight.makespan_ns, loose.makespan_ns))
        return;
    tight.reach_bytes = loose.reach_bytes;
    drop(s->curve, index);
    (void)insert(s->curve, tight);
}

/* Adds the point, if the graph fits. */
static bool fits(sweep *s, int64_t budget_bytes)
{
    spli_budget_point point;
    if (!plan_fits(s, budget_bytes, &point))
        return false;
    const size_t index = insert(s->curve, point);
    if (s->curve->at[index].budget_bytes == budget_bytes &&
        point.used_bytes < budget_bytes - budget_bytes / UNUSED_SHARE)
        tighten(s, index);
    return true;
}

/* The planner may want more room than it uses in the end. */
static void find_top(sweep *s, spli_budget_point ample)
{
    spli_budget_curve *curve = s->curve;
    for (int64_t bytes = rounded(ample.used_bytes); bytes < ample.budget_bytes; bytes = rounded(2 * bytes)) {
        if (fits(s, bytes) && is_as_fast(curve->at[curve->count - 1].makespan_ns, ample.makespan_ns))
            return;
        if (s->status != SPL_OK || s->tries >= SPLI_MOST_BUDGETS)
            break;
    }
    (void)insert(curve, ample);
}

static int64_t between(int64_t low, int64_t high, bool by_ratio)
{
    return rounded(by_ratio ? (int64_t)sqrt((double)low * (double)high) : low + (high - low) / 2);
}

static int64_t just_under(int64_t bytes)
{
    return bytes - spli_divide_up(bytes, TOLERANCE);
}

/* Budgets mostly fail from just under what the last plan uses, so that is tried before each bisection. */
static void find_least(sweep *s)
{
    spli_budget_curve *curve = s->curve;
    const int64_t many_steps = spli_max(MANY_STEPS, MANY_STEPS_A_TASK * (int64_t)curve->tasks);
    int64_t too_few_bytes = 0, divisor = 4;
    for (int round = 0; too_few_bytes<just_under(curve->at[0].used_bytes); round += too_few_bytes> 0) {
        if (!goes_on(s) || s->last_steps > many_steps)
            return;
        const spli_budget_point least = curve->at[0];
        const int64_t steps_before = s->last_steps;
        int64_t bytes = rounded(round ? just_under(least.used_bytes) : least.used_bytes / divisor);
        if (round && round % 2 == 0)
            bytes = between(too_few_bytes, just_under(least.used_bytes), true);
        if (bytes >= least.budget_bytes || !fits(s, bytes))
            too_few_bytes = bytes;
        else if (curve->count > 2 && curve->at[0].budget_bytes > curve->at[1].budget_bytes / 8 * 7)
            drop(curve, 1); /* or the points would crowd here */
        const bool has_levelled_off =
            s->last_steps < steps_before + steps_before / 8 && curve->at[0].makespan_ns > least.makespan_ns;
        divisor = has_levelled_off ? 32 : 4; /* loops, whose tiles would multiply, never do */
    }
    curve->starts_at_least = true;
    tighten(s, 0);
}

static size_t knee_of(const spli_budget_curve *curve)
{
    int64_t fastest_ns = INT64_MAX;
    for (size_t i = 0; i < curve->count; i++)
        fastest_ns = spli_min(fastest_ns, curve->at[i].makespan_ns);
    size_t knee = 0;
    while (!is_as_fast(curve->at[knee].makespan_ns, fastest_ns))
        knee++;
    return knee;
}

/* Whether the budgets that are still untried before a point span more than this fraction of it. */
static bool has_gap(const spli_budget_point *high, int64_t fraction)
{
    return high->budget_bytes - high[-1].reach_bytes > high->budget_bytes / fraction;
}

/* Tries a budget before this point. A step probably reaches all the way, so its end is tried. False if there is no
 * budget between them, or it does not fit. */
static bool splits(sweep *s, size_t index, bool by_ratio)
{
    spli_budget_point *high = &s->curve->at[index], *low = high - 1;
    const int64_t bytes = low->is_a_step ? rounded(just_under(just_under(high->budget_bytes)))
                                         : between(low->reach_bytes, high->budget_bytes, by_ratio);
    low->is_a_step = false;
    return bytes > low->reach_bytes && bytes < high->budget_bytes && fits(s, bytes);
}

/* Of the points past the knee only the last stays, which shows that they gain nothing. */
static size_t trim_to_knee(spli_budget_curve *curve)
{
    const size_t knee = knee_of(curve);
    size_t fastest = curve->count - 1;
    for (size_t i = fastest; i > knee; i--)
        fastest = is_as_fast(curve->at[fastest].makespan_ns, curve->at[i].makespan_ns) ? fastest : i;
    for (size_t i = curve->count - 1; i-- > knee + 1;)
        if (i != fastest)
            drop(curve, i);
    return knee;
}

static void find_knee(sweep *s)
{
    spli_budget_curve *curve = s->curve;
    size_t knee = trim_to_knee(curve);
    while (knee && goes_on(s) && has_gap(&curve->at[knee], KNEE_TOLERANCE) && splits(s, knee, true))
        knee = trim_to_knee(curve);
    /* The bisection leaves a crowd of points that hardly differ. */
    for (size_t i = knee; i-- > 1;) {
        const spli_budget_point *point = &curve->at[i];
        if (point->budget_bytes > point[1].budget_bytes / 4 * 3 &&
            llabs(point->makespan_ns - point[1].makespan_ns) < point->makespan_ns / KNEE_TOLERANCE)
            drop(curve, i);
    }
}

static void fill_in(sweep *s)
{
    const spli_budget_curve *curve = s->curve;
    const bool by_ratio = spli_is_wide(curve);
    while (goes_on(s) && curve->count < WANTED_POINTS) {
        size_t widest = 0;
        double most_area = 0;
        for (size_t i = knee_of(curve); i > 0; i--) {
            const spli_budget_point *low = &curve->at[i - 1], *high = &curve->at[i];
            const double width = by_ratio ? log((double)high->budget_bytes / (double)low->reach_bytes)
                                          : (double)(high->budget_bytes - low->reach_bytes);
            const double area = width * fabs(log((double)(low->makespan_ns + 1) / (double)(high->makespan_ns + 1)));
            if (area > most_area && has_gap(high, UNUSED_SHARE) && !is_as_fast(low->makespan_ns, high->makespan_ns)) {
                most_area = area;
                widest = i;
            }
        }
        if (!widest || !splits(s, widest, by_ratio))
            break;
    }
}

spl_status spli_trace_budgets(const spli_request *request, spli_budget_curve *curve)
{
    *curve = (spli_budget_curve){
        .machine = request->machine, .gpus = spli_gpus_of(request), .tasks = request->program->tasks.count};
    sweep s = {.request = *request, .curve = curve};
    const size_t most_bytes = request->options.memory_bytes;
    spli_budget_point ample;
    const spl_status status = plan_within(&s, most_bytes ? (int64_t)most_bytes : NO_BUDGET, &ample);
    if (status != SPL_OK)
        return status;
    curve->is_capped = most_bytes > 0;
    find_top(&s, ample);
    find_least(&s);
    s.all_steps = 0;
    find_knee(&s);
    fill_in(&s);
    curve->enough = trim_to_knee(curve);
    return s.status;
}
