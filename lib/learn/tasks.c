/* The costs of kernels, calls and host tasks, from one launch.
 *
 * Kernels that ran side by side on one device shared its SMs: while their widths added up to n GPUs, each advanced at
 * 1/n of its speed. Undoing that gives the time alone. The widths are uncertain too, since a block can saturate an SM
 * that it does not fill. So several are tried, and tasks of one identity get the one under which their times agree
 * best. */
#include "learn/tasks.h"

#include <math.h>

#include "machine/estimate.h"
#include "machine/learned.h"

/* A block keeps this many times its threads busy, up to a whole SM. With no evidence it is the second:
 * most kernels reach an SM's full speed at half occupancy. */
static const int64_t saturations[] = {1, 2, 4, 8, 16, 64};
enum { SATURATIONS = sizeof saturations / sizeof *saturations, USUAL_SATURATION = 1 };

#define EVIDENCE 0.05    /* how much better, in the mean logarithm of a time, another width must fit */
#define NOISE 1.1        /* tasks of one identity this close to their median all get the median ... */
#define NOISE_NS 10000.0 /* ... and so do those this close */
#define CROWDED 1.01     /* a task that was slowed this much met a full GPU */
#define LEAST_NS 500.0   /* what is left of a kernel that is shorter than the events around it */

typedef struct {
    double share; /* of the task: its tiles' items */
    double ns;    /* that they would take as part of the whole task, alone */
} progress;

/* One for each task that was timed. */
typedef struct {
    const spli_work *work;
    spli_cost cost; /* with which the plan was made */
    progress sure, disturbed;
    double span_ns, alone_ns; /* summed over its steps */
    double events_ns;         /* between their events, which it cannot have exceeded */
    double misfit[SATURATIONS];
    uint32_t task;
    uint8_t saturation;
} timed_task;

typedef struct {
    uint64_t identity;
    double ns;
    timed_task *timed;
} member;

typedef struct {
    spli_spans *spans;
    const spli_program *program;
    double gpu_slots;
    timed_task *timed;
    timed_task **of_step; /* NULL for a step with moves, or that was not timed */
    member *members;      /* the timed tasks, by identity */
    size_t member_count;
} lesson;

static int by_identity_then_time(const void *left, const void *right)
{
    const member *a = left;
    const member *b = right;
    if (a->identity != b->identity)
        return a->identity < b->identity ? -1 : 1;
    return (a->ns > b->ns) - (a->ns < b->ns);
}

static size_t group_end(const lesson *l, size_t first)
{
    size_t end = first;
    while (end < l->member_count && l->members[end].identity == l->members[first].identity)
        end++;
    return end;
}

static int64_t width_at(const lesson *l, const timed_task *s, size_t saturation)
{
    const spli_work *work = s->work;
    const int64_t known = s->cost.width;
    if (!known || work->blocks <= 0 || work->sms > 0)
        return known;
    const int64_t threads = (int64_t)work->block[0] * work->block[1] * work->block[2];
    const int64_t slots = spli_min(threads * saturations[saturation], l->spans->plan->machine.threads_per_sm);
    return spli_max(known, spli_multiply_saturated(work->blocks, slots));
}

/* Of the GPU, for that share of a task. A call's tiles are as wide as the whole. */
static double gpu_share(const lesson *l, const timed_task *s, double share)
{
    const int64_t width = width_at(l, s, s->saturation);
    const bool narrows = l->program->tasks.at[s->task].kind == SPLI_KERNEL;
    return width ? fmin(1, (double)width * (narrows ? share : 1) / l->gpu_slots) : 1;
}

static double task_share(const spli_step *step, const timed_task *s)
{
    return s->work->items > 0 ? (double)step->items / (double)s->work->items : 1;
}

static double shared_speed(double load)
{
    return load > 1 ? 1 / load : 1;
}

/* A section lasts at least as long as the application takes over it, even while a backlog hides that from the GPU. */
static double least_ns(const lesson *l, size_t index)
{
    const int64_t *issue_ns = l->spans->measurement->issue_ns;
    const bool is_section = l->program->tasks.at[l->of_step[index]->task].kind == SPLI_SECTION;
    return is_section && issue_ns ? fmax(LEAST_NS, (double)issue_ns[index]) : LEAST_NS;
}

/* Fills in the tasks' times, given their saturations. */
static void undo_sharing(lesson *l)
{
    spli_spans *spans = l->spans;
    const spl_plan *plan = spans->plan;
    for (size_t i = 0; i < spans->count; i++) {
        const timed_task *s = l->of_step[i];
        const bool on_gpu = s && spans->steps[i].kind != SPLI_STEP_HOST;
        spans->weights[i] = on_gpu ? gpu_share(l, s, task_share(&spans->steps[i], s)) : 0;
    }
    spli_spans_integrate(spans, SPLI_ON_ITS_DEVICE, shared_speed);

    for (size_t m = 0; m < l->member_count; m++) {
        timed_task *s = l->members[m].timed;
        s->sure = s->disturbed = (progress){0, 0};
        s->span_ns = s->alone_ns = s->events_ns = 0;
    }
    for (size_t i = 0; i < spans->count; i++) {
        timed_task *s = l->of_step[i];
        if (!s)
            continue;
        const bool on_host = spans->steps[i].kind == SPLI_STEP_HOST;
        const double span_ns = (double)(spans->at[i].end_ns - spans->at[i].start_ns);
        const double alone_ns = on_host ? span_ns : spans->sums[i];
        const double ns =
            on_host ? span_ns : fmax(least_ns(l, i), alone_ns - plan->machine.overheads.kernel_gap_us * 1000);
        progress *sum = spans->disturbed[i] ? &s->disturbed : &s->sure;
        sum->share += task_share(&spans->steps[i], s);
        /* Tiles add up, but for those that leave SMs idle which the whole task would use. */
        sum->ns += on_host ? ns : ns * spans->weights[i] / gpu_share(l, s, 1);
        s->span_ns += span_ns;
        s->alone_ns += alone_ns;
        s->events_ns += (double)(spans->measurement->spans[i].end_ns - spans->measurement->spans[i].start_ns);
    }
}

static double whole_task_ns(progress done)
{
    return fmin(done.ns / done.share, SPLI_MAX_COST_US * 1000);
}

/* How far the times of one identity lie from what was measured before, or else from their mean. */
static double misfit(const lesson *l, size_t first, size_t end)
{
    double sum = 0;
    double count = 0;
    for (size_t m = first; m < end; m++) {
        if (l->members[m].timed->sure.share > 0) {
            sum += log(whole_task_ns(l->members[m].timed->sure));
            count++;
        }
    }
    double distance = 0;
    for (size_t m = first; m < end; m++) {
        const timed_task *s = l->members[m].timed;
        if (s->sure.share > 0) {
            const double expected = s->cost.source == SPLI_COST_MEASURED ? log1p((double)s->cost.ns) : sum / count;
            distance += fabs(log(whole_task_ns(s->sure)) - expected);
        }
    }
    return count > 0 ? distance / count : 0;
}

static bool width_is_in_doubt(const lesson *l, const timed_task *s)
{
    return l->program->tasks.at[s->task].kind == SPLI_KERNEL && width_at(l, s, 0) < width_at(l, s, SATURATIONS - 1);
}

static uint8_t best_saturation(const timed_task *timed)
{
    const double *misfits = timed->misfit;
    const bool learned = timed->cost.source == SPLI_COST_MEASURED || timed->cost.source == SPLI_COST_SCALED;
    uint8_t best = learned ? 0 : USUAL_SATURATION;
    for (size_t s = 0; s < SATURATIONS; s++)
        if (misfits[s] < misfits[best] - EVIDENCE && misfits[s] < misfits[best] / 2)
            best = (uint8_t)s;
    return best;
}

static void choose_saturations(lesson *l)
{
    for (size_t s = 0; s < SATURATIONS; s++) {
        for (size_t m = 0; m < l->member_count; m++)
            l->members[m].timed->saturation = (uint8_t)s;
        undo_sharing(l);
        for (size_t first = 0, end = 0; first < l->member_count; first = end) {
            end = group_end(l, first);
            if (width_is_in_doubt(l, l->members[first].timed))
                l->members[first].timed->misfit[s] = misfit(l, first, end);
        }
    }
    for (size_t first = 0, end = 0; first < l->member_count; first = end) {
        end = group_end(l, first);
        const uint8_t best = best_saturation(l->members[first].timed);
        for (size_t m = first; m < end; m++)
            l->members[m].timed->saturation = best;
    }
}

/* A call that may have loaded kernels only shows bounds on its cost. */
static void bound_cost(spli_cost *cost, const timed_task *s)
{
    const double least = whole_task_ns(s->disturbed);
    const double most = whole_task_ns((progress){s->disturbed.share, s->events_ns});
    if ((double)cost->ns < least)
        *cost = (spli_cost){llround(least), cost->width, SPLI_COST_MEASURED};
    else if ((double)cost->ns > most)
        *cost = (spli_cost){llround(most), cost->width, SPLI_COST_MEASURED};
}

/* Equal tasks should cost the same, but their data may differ. Company makes a time less certain, and explains any
 * longer one: a kernel may have waited for room. */
static bool stands_out(const timed_task *s, double ns, double median_ns)
{
    const double slowdown = s->alone_ns > 0 ? s->span_ns / s->alone_ns : 1;
    if (!isfinite(ns) || fabs(ns - median_ns) <= NOISE_NS)
        return false;
    return ns < median_ns ? ns * NOISE * slowdown < median_ns : slowdown < CROWDED && ns > median_ns * NOISE;
}

/* The members of one identity stand in order of time, those with no sure time last. NULL if none is sure. */
static const member *median_of(const lesson *l, size_t first, size_t end)
{
    size_t sure = 0;
    while (first + sure < end && isfinite(l->members[first + sure].ns))
        sure++;
    return sure ? &l->members[first + (sure - 1) / 2] : NULL;
}

static void correct_group(const lesson *l, size_t first, size_t end, spli_cost *costs)
{
    const member *median = median_of(l, first, end);
    for (size_t m = first; m < end; m++) {
        const timed_task *s = l->members[m].timed;
        spli_cost *cost = &costs[l->program->tasks.at[s->task].work];
        if (!median) {
            bound_cost(cost, s);
            continue;
        }
        const double ns = stands_out(s, l->members[m].ns, median->ns) ? l->members[m].ns : median->ns;
        *cost = (spli_cost){llround(ns), width_at(l, s, s->saturation), SPLI_COST_MEASURED};
    }
}

static spli_finding finding_of(const lesson *l, size_t first, size_t end)
{
    const member *median = median_of(l, first, end);
    const timed_task *s = median ? median->timed : l->members[first].timed;
    return (spli_finding){.task = s->task,
                          .ns = llround(median ? median->ns : whole_task_ns(s->disturbed)),
                          .width = width_at(l, s, s->saturation),
                          .is_bound = !median};
}

static spl_status teach(spl_machine *machine, const spli_program *program, spli_finding finding)
{
    const spli_work *work = spli_work_of(program, finding.task);
    return spli_learned_add(&machine->learned, &(spli_measured){.identity = work->identity,
                                                                .family = work->family,
                                                                .ns = finding.ns,
                                                                .width = finding.width,
                                                                .blocks = spli_max(0, work->blocks),
                                                                .size = spli_task_size(program, finding.task)});
}

typedef struct {
    uint32_t task, step;
} task_step;

static int by_task(const void *left, const void *right)
{
    const task_step *a = left;
    const task_step *b = right;
    return (a->task > b->task) - (a->task < b->task);
}

/* By sorting, so that a sample of a few steps costs little in a program of any size. */
static void find_members(lesson *l, const spli_cost *costs, task_step *steps)
{
    size_t count = 0;
    for (uint32_t i = 0; i < l->spans->count; i++)
        if (!spli_step_has_moves(&l->spans->steps[i]) && spli_is_timed(l->spans->at[i]))
            steps[count++] = (task_step){l->spans->steps[i].task, i};
    qsort(steps, count, sizeof *steps, by_task);
    for (size_t i = 0; i < count; i++) {
        const uint32_t task = steps[i].task;
        if (!i || task != steps[i - 1].task) {
            timed_task *s = &l->timed[l->member_count];
            const uint32_t work = l->program->tasks.at[task].work;
            *s = (timed_task){.work = &l->program->works.at[work], .cost = costs[work], .task = task};
            l->members[l->member_count++] = (member){.identity = s->work->identity, .timed = s};
        }
        l->of_step[steps[i].step] = &l->timed[l->member_count - 1];
    }
    qsort(l->members, l->member_count, sizeof *l->members, by_identity_then_time);
}

/* Finds the time of each task. Free the lesson after a failure too. */
static spl_status study(spli_spans *spans, const spli_cost *costs, lesson *l)
{
    const spl_plan *plan = spans->plan;
    const size_t most_tasks = (size_t)spli_min((int64_t)spans->count, (int64_t)plan->program->works.count);
    *l = (lesson){.spans = spans,
                  .program = plan->program,
                  .gpu_slots = (double)plan->machine.sms * (double)plan->machine.threads_per_sm,
                  .timed = spli_allocate(most_tasks, sizeof(timed_task)),
                  .of_step = (timed_task **)spli_allocate_zeroed(spans->count, sizeof(timed_task *)),
                  .members = spli_allocate(most_tasks, sizeof(member))};
    task_step *steps = spli_allocate(spans->count, sizeof *steps);
    const bool has_memory = l->timed && l->of_step && l->members && steps;
    if (has_memory)
        find_members(l, costs, steps);
    free(steps);
    if (!has_memory)
        return SPL_NO_MEMORY;
    choose_saturations(l);
    undo_sharing(l);
    for (size_t m = 0; m < l->member_count; m++) {
        const progress sure = l->members[m].timed->sure;
        l->members[m].ns = sure.share > 0 ? whole_task_ns(sure) : HUGE_VAL;
    }
    qsort(l->members, l->member_count, sizeof *l->members, by_identity_then_time);
    return SPL_OK;
}

static void free_lesson(lesson *l)
{
    free(l->timed);
    free((void *)l->of_step);
    free(l->members);
}

spl_status spli_learn_tasks(spl_machine *machine, spli_spans *spans, spli_cost *costs)
{
    lesson l;
    spl_status status = study(spans, costs, &l);
    size_t taught = 0;
    for (size_t first = 0, end = 0; first < l.member_count && status == SPL_OK; first = end) {
        end = group_end(&l, first);
        correct_group(&l, first, end, costs);
        const spli_finding finding = finding_of(&l, first, end);
        /* One huge graph must not push out all that other graphs taught. */
        if (!finding.is_bound && taught++ < SPLI_MAX_LEARNED / 2)
            status = teach(machine, l.program, finding);
    }
    free_lesson(&l);
    return status;
}

spl_status spli_find_costs(spli_spans *spans, const spli_cost *costs, spli_found_costs *findings)
{
    lesson l;
    spl_status status = study(spans, costs, &l);
    if (status == SPL_OK && !spli_reserve(findings, l.member_count))
        status = SPL_NO_MEMORY;
    for (size_t first = 0, end = 0; first < l.member_count && status == SPL_OK; first = end) {
        end = group_end(&l, first);
        findings->at[findings->count++] = finding_of(&l, first, end);
    }
    free_lesson(&l);
    return status;
}
