#include "plan/spread/loops.h"

#include <math.h>

#include "plan/tile/counts.h"

enum {
    LEAST_LAUNCHES = 2, /* a portion must last as long as it takes to issue so many, for each GPU */
    SLIVER = 4,         /* a loop that spans less than this fraction of a portion */
    LONG_SHARE = 2,     /* a group is long from this fraction of one GPU's even share */
};

typedef struct {
    double ns;
    int64_t widest_span, loops;
} group_size;

typedef struct {
    const spli_problem *problem;
    const spli_forced *forced;
    spli_loops loops;
    group_size *groups;
    double least_ns; /* of a group that is cut, unless memory asks for it */
    const uint8_t *gpus;
    uint32_t count;
} sharer;

static int64_t span_of(const spli_program *program, uint32_t t)
{
    const spli_task *task = &program->tasks.at[t];
    int64_t span = 0;
    for (const spli_use *use = &program->uses.at[task->first_use], *end = use + task->use_count; use < end; use++)
        span = use->each ? spli_max(span, spli_box_span(&use->box)) : span;
    return span;
}

/* The copies of automatic buffers are not yet there to be counted. */
static double automatic_copies_ns(const spli_problem *problem, const spli_loop_group *group)
{
    return problem->program->has_automatic ? (double)group->widest_bytes / problem->machine->h2d.gb_per_s : 0;
}

/* Gives the time of all works. */
static double measure_groups(const sharer *s)
{
    const spli_program *program = s->problem->program;
    for (size_t l = 0; l < s->loops.loops.count; l++) {
        const uint32_t task = s->loops.loops.at[l].task;
        group_size *group = &s->groups[s->loops.loops.at[l].group];
        group->ns += (double)s->problem->costs[program->tasks.at[task].work].ns;
        group->widest_span = spli_max(group->widest_span, span_of(program, task));
        group->loops++;
    }
    double all_ns = 0;
    for (size_t w = 0; w < program->works.count; w++)
        all_ns += (double)s->problem->costs[w].ns;
    for (size_t g = 0; g < s->loops.groups.count; g++) {
        const spli_loop_group *group = &s->loops.groups.at[g];
        const double ns = fmax(s->groups[g].ns, fmax(group->ideal.longest_ns, automatic_copies_ns(s->problem, group)));
        all_ns += ns - s->groups[g].ns;
        s->groups[g].ns = ns;
    }
    return all_ns;
}

static bool is_worth_sharing(const sharer *s, const spli_loop_facts *loop)
{
    const spli_problem *problem = s->problem;
    const group_size *group = &s->groups[loop->group];
    if (s->forced->gpus[loop->task] != SPLI_ANY_GPU || s->forced->teams[loop->task] != SPLI_NONE ||
        spli_work_of(problem->program, loop->task)->queue ||
        span_of(problem->program, loop->task) < group->widest_span / SLIVER / s->count)
        return false;
    const double issue_ns = (double)(group->loops * s->count) * (double)problem->issue_ns[SPLI_STEP_KERNEL];
    const bool is_large = s->loops.groups.at[loop->group].tiled_bytes[0] > problem->budget_bytes / s->count;
    return is_large || group->ns >= fmax(s->least_ns, LEAST_LAUNCHES * issue_ns);
}

/* Portions start where so many tiles would. They share the tiles that the options ask for. */
static bool add_loop(const sharer *s, uint32_t loop, spli_portioned *p)
{
    const uint32_t task = s->loops.loops.at[loop].task, tiles = (uint32_t)s->problem->options.tiles;
    const uint32_t wanted = tiles && tiles < s->count ? tiles : s->count;
    spli_problem asked = *s->problem;
    asked.options.tiles = wanted;
    spli_cut cut = spli_cut_of(&asked, &s->loops, &(spli_tiling){.pieces = wanted}, loop);
    cut.tiles = (uint32_t)spli_min(cut.tiles, wanted);
    if (cut.tiles == 1)
        return spli_add_portion(p, (spli_portion){.task = task}, 0);
    for (uint32_t i = 0; i < cut.tiles; i++) {
        const int64_t first = spli_cut_at(&cut, i);
        const spli_portion portion = {task, first, spli_cut_at(&cut, i + 1) - first};
        if (!spli_add_portion(p, portion, (tiles + i) / cut.tiles))
            return false;
        spli_newest_task(&p->program)->gpu = s->gpus[i];
        spli_newest_task(&p->program)->movable = false;
    }
    return true;
}

bool spli_share_loops(const spli_forced *forced, const bool *is_awaited, spli_cut_level level, const uint8_t *gpus,
                      uint32_t count, spli_portioned *portioned)
{
    sharer s = {.problem = portioned->declared, .forced = forced, .gpus = gpus, .count = count};
    bool ok = level < SPLI_CUT_LONG_LOOPS || spli_find_loops(s.problem, &s.loops);
    s.groups = ok ? spli_allocate_zeroed(s.loops.groups.count, sizeof *s.groups) : NULL;
    ok = s.groups != NULL;
    const double all_ns = ok ? measure_groups(&s) : 0;
    s.least_ns = level == SPLI_CUT_LONG_LOOPS ? all_ns / count / LONG_SHARE : 0;
    for (uint32_t t = 0, loop = 0; ok && t < s.problem->program->tasks.count; t++) {
        const bool is_loop = loop < s.loops.loops.count && s.loops.loops.at[loop].task == t;
        const size_t before = portioned->portions.count;
        ok = is_loop && is_worth_sharing(&s, &s.loops.loops.at[loop])
                 ? add_loop(&s, loop, portioned)
                 : spli_add_portion(portioned, (spli_portion){.task = t}, 0);
        if (ok && is_awaited[t] && portioned->portions.count > before + 1)
            ok = spli_add_end_of_portions(portioned);
        loop += is_loop;
    }
    spli_loops_free(&s.loops);
    free(s.groups);
    return ok;
}
