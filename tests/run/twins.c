/* Random graphs that differ in one thing each, from many threads on one context, which reuses what it can of their
 * plans. The verifier holds each plan against its own graph, and the serial interpreter each result. */
#include <inttypes.h>
#include <pthread.h>

#include "cuda/context.h"
#include "plan/emit/line.h"
#include "support/random/scheduler.h"
#include "support/random/trial.h"

enum { USERS = 4, FAMILIES = 30, TWINS = 8, FIRST_SEED = 8000000, MOST_TASKS = 100 };

typedef struct {
    pthread_t thread;
    world *world; /* its own, so its addresses differ from every other thread's */
    spl_context *context;
    CUcontext cuda;
    uint64_t seed;
    dice d;
    int64_t shortcuts;
    const char *complaint;
} user;

static void change_transfer(script_task *task, dice *d)
{
    if (task->kind == DO_FILL)
        task->work.salt ^= 0x55;
    else if (task->kind == DO_D2H && !memcmp(&task->shapes[0], &task->shapes[1], sizeof(shape)) &&
             task->shapes[0].extent[0] > 1)
        task->shapes[0].extent[0] = task->shapes[1].extent[0] -= roll(d, 1, task->shapes[0].extent[0] / 2);
}

static void change_computation(script_task *task, dice *d)
{
    const int operand = roll(d, 0, MIX_OPERANDS - 1);
    switch (roll(d, 0, 6)) {
    case 0:
        task->by_fields ^= !task->attributes.kernel; /* another kernel, with other parameters */
        break;
    case 1:
        task->live = !task->live;
        break;
    case 2:
        task->asks_pitch[operand] = false;
        break;
    case 3:
        task->cost_us += task->cost_us / 8 + 1;
        break;
    case 4:
        task->queue = 0;
        break;
    case 5:
        task->capturable ^= task->kind == DO_CALL;
        break;
    default:
        task->work.salt = (uint32_t)roll_bits(d);
    }
}

/* Each change leaves the script valid. */
static void change_one_thing(script *s, dice *d)
{
    const int index = roll(d, 0, s->task_count - 1);
    script_task *task = &s->tasks[index];
    script_buffer *buffer = &s->buffers[roll(d, 0, s->buffer_count - 1)];
    if (chance(d, 10))
        buffer->fixed ^= buffer->device == NOWHERE;
    else if (chance(d, 15))
        task->after = roll(d, -1, index - 1);
    else if (task->kind < DO_KERNEL)
        change_transfer(task, d);
    else
        change_computation(task, d);
}

static const char *submit_twin(user *u)
{
    world *w = u->world;
    world_start(w, u->seed, false);
    if (!w->script.task_count || w->script.task_count > MOST_TASKS)
        return NULL;
    change_one_thing(&w->script, &u->d);
    spl_graph *graph = world_declare(w);
    spl_run *run = NULL;
    world_interpret(w);
    const bool ran = spl_submit(u->context, graph, &run) == SPL_OK && spl_wait(run) == SPL_OK;
    u->shortcuts += ran && spl_run_plan(run)->recipe.one_stream;
    spl_run_destroy(run);
    spl_graph_destroy(graph);
    if (ran)
        return world_compare(w);
    (void)snprintf(w->complaint, sizeof w->complaint, "%s", spl_error());
    return w->complaint;
}

static void *submit_twins(void *given)
{
    user *u = given;
    (void)gpu_driver()->CtxSetCurrent(u->cuda);
    for (int twin = 0; twin < TWINS && !u->complaint; twin++)
        u->complaint = submit_twin(u);
    return NULL;
}

/* Few random graphs are small and plain enough for the shortcut, so every third family is one of those. */
static uint64_t next_seed(world *w, uint64_t seed, bool for_shortcut)
{
    for (bool suits = false; !suits;) {
        world_start(w, ++seed, false);
        if (!for_shortcut)
            break;
        if (w->script.task_count > SPLI_MOST_LINE_TASKS)
            continue;
        spl_graph *graph = world_declare(w);
        spl_plan *plan = NULL;
        suits = spl_plan_create(graph, NULL, NULL, 0, &plan) == SPL_OK && plan->recipe.one_stream;
        spl_plan_destroy(plan);
        spl_graph_destroy(graph);
    }
    return seed;
}

START_TEST(a_reused_plan_runs_its_own_graph)
{
    user users[USERS] = {{0}};
    int64_t shortcuts = 0, copies = 0, searches = 0;
    for (int i = 0; i < USERS; i++) {
        users[i].world = world_create();
        users[i].d = dice_from((uint64_t)i);
        assert_cuda(CtxGetCurrent(&users[i].cuda));
    }
    uint64_t seed = FIRST_SEED;
    for (int family = 0; family < FAMILIES; family++) {
        seed = next_seed(users->world, seed, family % 3 == 0);
        spl_context *context;
        scheduler_begin(seed);
        assert_ok(trial_context(users->world, seed, &context));
        sim_seed(seed);
        for (user *u = users; u < users + USERS; u++) {
            u->context = context;
            u->seed = seed;
            ck_assert_int_eq(pthread_create(&u->thread, NULL, submit_twins, u), 0);
        }
        for (user *u = users; u < users + USERS; u++)
            ck_assert_int_eq(pthread_join(u->thread, NULL), 0);
        for (user *u = users; u < users + USERS; u++)
            ck_assert_msg(!u->complaint, "seed %" PRIu64 ": %s", seed, u->complaint);
        copies += context->plans.copies;
        searches += context->plans.searches;
        spl_context_destroy(context);
        scheduler_end();
    }
    for (int i = 0; i < USERS; i++)
        shortcuts += users[i].shortcuts;
    printf("of the twins' plans, %" PRId64 " took the shortcut, %" PRId64 " were copies and %" PRId64 " searched for\n",
           shortcuts, copies, searches);
    ck_assert_int_gt(shortcuts, FAMILIES * USERS);
    ck_assert_int_gt(copies, FAMILIES * USERS);
    ck_assert_int_gt(searches, 2 * FAMILIES);
    for (int i = 0; i < USERS; i++)
        world_destroy(users[i].world);
}
END_TEST

SUITE(a_reused_plan_runs_its_own_graph)
