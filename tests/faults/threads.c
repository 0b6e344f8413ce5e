/* One context under several threads, and after a fork. */
#include <inttypes.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/random/scheduler.h"
#include "support/random/trial.h"

enum { USERS = 4, GRAPHS_A_USER = 25 };

typedef struct {
    pthread_t thread;
    world *world;
    spl_context *context;
    CUcontext cuda;
    uint64_t seed;
    const char *complaint;
} user;

static void *run_graphs(void *given)
{
    user *u = given;
    (void)gpu_driver()->CtxSetCurrent(u->cuda);
    for (int i = 0; i < GRAPHS_A_USER && !u->complaint; i++) {
        u->complaint = trial_run(u->world, u->context, ++u->seed, 0, NULL);
        if (u->seed % 16 == 0)
            spl_context_trim(u->context);
    }
    return NULL;
}

START_TEST(threads_run_their_own_graphs_on_one_context)
{
    user users[USERS] = {{0}};
    for (int i = 0; i < USERS; i++) {
        users[i].world = world_create();
        users[i].seed = 9000000 + 1000 * (uint64_t)i;
        assert_cuda(CtxGetCurrent(&users[i].cuda));
    }
    for (uint64_t round = 0; round < 3; round++) {
        spl_context *context;
        scheduler_begin(round);
        assert_ok(trial_context(users->world, round, &context));
        sim_seed(round);
        for (user *u = users; u < users + USERS; u++) {
            u->context = context;
            ck_assert_int_eq(pthread_create(&u->thread, NULL, run_graphs, u), 0);
        }
        for (user *u = users; u < users + USERS; u++)
            ck_assert_int_eq(pthread_join(u->thread, NULL), 0);
        for (user *u = users; u < users + USERS; u++)
            ck_assert_msg(!u->complaint, "seed %" PRIu64 ": %s", u->seed, u->complaint);
        spl_context_destroy(context);
        scheduler_end();
    }
    for (int i = 0; i < USERS; i++)
        world_destroy(users[i].world);
}
END_TEST

static bool is_refused(spl_status status)
{
    return status == SPL_INVALID && strstr(spl_error(), "fork");
}

static bool child_is_refused(spl_context *context, const spl_graph *graph, spl_run *run)
{
    spl_run *second = NULL;
    spl_context *fresh = NULL;
    const bool refused = is_refused(spl_launch(run, NULL, NULL)) && is_refused(spl_wait(run)) &&
                         is_refused(spl_submit(context, graph, &second)) &&
                         is_refused(spl_context_create(NULL, 0, &fresh));
    spl_run_destroy(run);
    spl_context_destroy(context);
    return refused && !sim_misuse();
}

START_TEST(a_forked_child_is_refused_and_its_parent_carries_on)
{
    spl_context *context = gpu_context();
    unsigned char host[64] = {0};
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = sizeof host, .host = host);
    spl_fill(graph, x, 9);
    spl_d2h(graph, x);
    spl_run *run;
    assert_ok(spl_submit(context, graph, &run));
    const pid_t child = fork();
    if (child == 0)
        _exit(!child_is_refused(context, graph, run));
    int outcome;
    ck_assert_int_eq(waitpid(child, &outcome, 0), child);
    ck_assert_int_eq(outcome, 0);
    assert_ok(spl_wait(run));
    ck_assert_int_eq(host[63], 9);
    spl_run_destroy(run);
    spl_graph_destroy(graph);
    spl_context_destroy(context);
}
END_TEST

SUITE(threads_run_their_own_graphs_on_one_context, a_forked_child_is_refused_and_its_parent_carries_on)
