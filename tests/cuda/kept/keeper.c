/* Handles of kept data, their misuse, and threads that share a context's. */
#include <sys/wait.h>
#include <unistd.h>

#include "cuda/context.h"
#include "cuda/model.h"
#include "support/random/capturer.h"

#define assert_refused(call, cause)          \
    do {                                     \
        ck_assert_int_eq(call, SPL_INVALID); \
        assert_contains(spl_error(), cause); \
    } while (0)

static spl_status try_prepare(spl_context *context, spl_graph *graph)
{
    spl_run *run = NULL;
    const spl_status status = spl_prepare(context, graph, NULL, 0, &run);
    spl_run_destroy(run);
    spl_graph_destroy(graph);
    return status;
}

static spl_graph *filling(spl_buffer_desc desc)
{
    spl_graph *graph = spl_graph_create();
    spl_fill(graph, spl_buffer_add(graph, &desc, sizeof desc), 0);
    return graph;
}

START_TEST(a_handle_needs_memory_and_a_size_that_can_be)
{
    int x = 0;
    ck_assert_ptr_null(spl_data_create(NULL, 4));
    assert_contains(spl_error(), "got NULL for its 4 bytes");
    ck_assert_ptr_null(spl_data_create(&x, -1));
    assert_contains(spl_error(), "negative size");
    ck_assert_ptr_null(spl_data_create(&x, INT64_MAX));
    assert_contains(spl_error(), "2^48");
    assert_refused(spl_data_fetch(NULL), "is NULL or has been destroyed");
    assert_refused(spl_data_changed((spl_data *)&x), "pass what spl_data_create() returned");
    assert_ok(spl_data_destroy(NULL));
    spl_context *context = model_context(0);
    spl_data *empty = spl_data_create(NULL, 0);
    assert_ok(try_prepare(context, filling((spl_buffer_desc){.data = empty})));
    assert_ok(spl_data_destroy(empty));
    spl_context_destroy(context);
}
END_TEST

START_TEST(a_buffer_must_agree_with_its_handle)
{
    model *m = model_create(true);
    spl_context *context = model_context(0);
    spl_data *data = m->state_data;
    assert_refused(try_prepare(context, filling((spl_buffer_desc){.data = data, .bytes = 8})), "other .bytes or .host");
    assert_refused(try_prepare(context, filling((spl_buffer_desc){.data = data, .host = m})), "other .bytes or .host");
    assert_refused(try_prepare(context, filling((spl_buffer_desc){.data = data, .flags = SPL_FIXED})), "SPL_FIXED");
    assert_refused(try_prepare(context, filling((spl_buffer_desc){.data = data, .flags = SPL_EXTERNAL})), "external");
    spl_graph *graph = model_graph(m, FORWARD);
    spl_buffer(graph, .data = m->weight_data);
    assert_refused(try_prepare(context, graph), "have the same .data");
    graph = spl_graph_create();
    const spl_region state = spl_buffer(graph, .name = "state", .data = data, .bytes = LAYER_BYTES, .host = m->state);
    spl_fill(graph, state, 0);
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    assert_refused(spl_rebind(run, state, m->weights, NULL), "buffer 'state' is kept data, which cannot be rebound");
    spl_run_destroy(run);
    spl_context_destroy(context);
    model_destroy(m);
}
END_TEST

START_TEST(a_destroyed_handle_is_refused_everywhere_even_if_its_memory_has_a_new_one)
{
    model *m = model_create(true);
    spl_context *context = model_context(0);
    spl_graph *graph = model_graph(m, FORWARD);
    spl_run *run = rig_prepare(context, model_graph(m, FORWARD), (spl_options){0});
    model_launch(m, run);
    spl_data *old = m->weight_data;
    assert_ok(spl_data_destroy(old));
    m->weight_data = spl_data_create(m->weights, WEIGHT_BYTES);
    assert_refused(spl_launch(run, NULL, NULL), "the data of buffer 'weights' has been destroyed");
    assert_refused(spl_measure(run), "the data of buffer 'weights' has been destroyed");
    assert_refused(try_prepare(context, graph), "the data of buffer 'weights' has been destroyed");
    assert_refused(try_prepare(context, filling((spl_buffer_desc){.data = old})), "has been destroyed");
    assert_refused(spl_data_fetch(old), "has been destroyed");
    assert_refused(spl_data_changed(old), "has been destroyed");
    assert_refused(spl_data_destroy(old), "has been destroyed");
    spl_run_destroy(model_submit(m, context, FORWARD));
    spl_run_destroy(run);
    spl_context_destroy(context);
    model_destroy(m);
}
END_TEST

START_TEST(a_run_that_outlives_its_data_and_their_memory_touches_neither)
{
    spl_context *context = model_context(TIGHT_BYTES);
    for (int is_pinned = 0; is_pinned < 2; is_pinned++) {
        model *m = model_create(is_pinned);
        spl_run *run = rig_grant_replay(rig_prepare(context, model_graph(m, FORWARD), (spl_options){0}));
        for (int pass = 0; pass < 3; pass++)
            model_launch(m, run);
        model_destroy(m);
        assert_refused(spl_launch(run, NULL, NULL), "the data of buffer 'weights' has been destroyed");
        spl_context_trim(context);
        spl_run_destroy(run);
    }
    spl_context_destroy(context);
}
END_TEST

START_TEST(a_handle_serves_one_context_at_a_time)
{
    model *m = model_create(true);
    spl_context *first = model_context(0), *second = model_context(0);
    spl_run *run = model_submit(m, first, FORWARD);
    assert_refused(try_prepare(second, model_graph(m, FORWARD)), "'weights' belongs to another context");
    spl_context_destroy(first);
    assert_refused(try_prepare(second, model_graph(m, FORWARD)), "until that and its runs are destroyed");
    spl_run_destroy(run);
    spl_run_destroy(model_submit(m, second, FORWARD));
    model_destroy(m);
    spl_context_destroy(second);
}
END_TEST

START_TEST(handles_share_memory_only_while_none_is_written)
{
    model *m = model_create(true);
    spl_context *context = model_context(0);
    spl_run_destroy(model_submit(m, context, FORWARD));
    spl_data *layer = spl_data_create(m->weights + WIDTH, LAYER_BYTES);
    assert_refused(try_prepare(context, filling((spl_buffer_desc){.data = layer})), "shares host memory");
    spl_graph *graph = spl_graph_create();
    spl_buffer(graph, .data = layer);
    assert_ok(try_prepare(context, graph));
    assert_ok(spl_data_destroy(layer));
    model_destroy(m);
    spl_context_destroy(context);
}
END_TEST

START_TEST(written_data_must_be_fetched_before_it_is_changed)
{
    model *m = model_create(true);
    spl_context *context = model_context(0);
    spl_run_destroy(model_submit(m, context, FORWARD));
    assert_refused(spl_data_changed(m->state_data), "call spl_data_fetch() before you change it");
    model_fetch_and_check(m);
    m->expected[3] = m->state[3] = -5;
    assert_ok(spl_data_changed(m->state_data));
    spl_run_destroy(model_submit(m, context, FORWARD));
    model_destroy(m);
    spl_context_destroy(context);
}
END_TEST

typedef struct {
    spl_context *context;
    spl_data *data;
    spl_run *run;
} held_by_caller;

static int misuse_from_callback(const spl_frame *frame)
{
    const held_by_caller *held = frame->user;
    spl_context_trim(held->context);
    spl_run_destroy(held->run);
    return !strstr(spl_error(), "a callback cannot destroy") || spl_data_fetch(held->data) != SPL_INVALID ||
           spl_data_changed(held->data) != SPL_INVALID || spl_data_destroy(held->data) != SPL_INVALID ||
           !strstr(spl_error(), "a callback cannot");
}

START_TEST(a_callback_or_a_forked_child_is_refused)
{
    model *m = model_create(true);
    held_by_caller held = {.context = model_context(0), .data = m->state_data};
    held.run = model_submit(m, held.context, FORWARD);
    spl_graph *graph = model_graph(m, FORWARD);
    spl_host(graph, SPL_CALLBACK(misuse_from_callback, .user = &held));
    spl_call(graph, SPL_CALLBACK(misuse_from_callback, .user = &held));
    spl_run *run = rig_prepare(held.context, graph, (spl_options){0});
    model_launch(m, run);
    assert_ok(spl_wait(run));
    const pid_t child = fork();
    if (!child)
        _exit(spl_data_fetch(held.data) == SPL_OK || !strstr(spl_error(), "fork"));
    int outcome = -1;
    ck_assert(waitpid(child, &outcome, 0) == child && outcome == 0);
    spl_run_destroy(run);
    spl_run_destroy(held.run);
    spl_context_destroy(held.context);
    model_destroy(m);
}
END_TEST

enum { THREADS = 4, ROUNDS = 24 };

typedef struct {
    spl_context *context;
    model *own, *shared;
    int index;
} user;

/* Each round makes one pass of its own model, and one of the shared. */
static void *use_both_models(void *argument)
{
    const user *self = argument;
    assert_cuda(CtxSetCurrent(self->context->gpus[0].cuda));
    const pass_kind kind = (pass_kind)(self->index % 3);
    spl_run *own = rig_prepare(self->context, model_graph(self->own, kind), (spl_options){0});
    spl_run *shared = rig_prepare(self->context, model_graph(self->shared, kind), (spl_options){0});
    for (int round = self->index; round < self->index + ROUNDS; round++) {
        assert_ok(spl_launch(shared, SPL_NO_STREAM, NULL));
        if (round % 3)
            model_launch(self->own, own);
        else
            spl_run_destroy(model_submit(self->own, self->context, FORWARD));
        if (round % 4 == 0)
            model_change_weights(self->own, 1);
        if (round % 5 == 0)
            assert_ok(spl_data_fetch(self->shared->state_data));
        if (round % 11 == 0)
            spl_context_trim(self->context);
    }
    assert_ok(spl_wait(shared));
    model_destroy(self->own);
    spl_run_destroy(own);
    spl_run_destroy(shared);
    return NULL;
}

static void share_among_threads(size_t budget_bytes)
{
    spl_context *context = model_context(budget_bytes);
    model *shared = model_create(true);
    user users[THREADS];
    pthread_t threads[THREADS];
    for (int t = 0; t < THREADS; t++) {
        users[t] = (user){context, model_create(t % 2), shared, t};
        ck_assert_int_eq(pthread_create(&threads[t], NULL, use_both_models, &users[t]), 0);
    }
    for (int t = 0; t < THREADS; t++)
        ck_assert_int_eq(pthread_join(threads[t], NULL), 0);
    for (int pass = 0; pass < THREADS * ROUNDS; pass++)
        model_count_pass(shared);
    ck_assert(!budget_bytes || device_bytes_of(context) <= (int64_t)budget_bytes);
    model_destroy(shared);
    spl_context_destroy(context);
}

START_TEST(threads_share_data_and_a_budget)
{
    (void)gpu_function(&kernel_saxpy);
    (void)gpu_function(&kernel_scale);
    share_among_threads(0);
    share_among_threads(3 * (size_t)MODEL_BYTES);
    share_among_threads(TIGHT_BYTES);
}
END_TEST

START_TEST(moving_kept_data_disturbs_no_capture)
{
    (void)gpu_function(&kernel_saxpy);
    (void)gpu_function(&kernel_scale);
    capturer other;
    capturer_start(&other, 1);
    spl_context *context = model_context(TIGHT_BYTES);
    model *pinned = model_create(true), *pageable = model_create(false);
    for (int round = 0; round < 9; round++) {
        spl_run_destroy(model_submit(pinned, context, (pass_kind)(round % 3)));
        spl_run_destroy(model_submit(pageable, context, FORWARD));
        model_fetch_and_check(pageable);
        model_change_weights(pinned, 1);
    }
    model_destroy(pageable);
    spl_run_destroy(model_submit(pinned, context, FORWARD));
    spl_context_destroy(context);
    model_destroy(pinned);
    ck_assert_int_eq(capturer_stop(&other), CUDA_SUCCESS);
}
END_TEST

SUITE(a_handle_needs_memory_and_a_size_that_can_be, a_buffer_must_agree_with_its_handle,
      a_destroyed_handle_is_refused_everywhere_even_if_its_memory_has_a_new_one,
      a_run_that_outlives_its_data_and_their_memory_touches_neither, a_handle_serves_one_context_at_a_time,
      handles_share_memory_only_while_none_is_written, written_data_must_be_fetched_before_it_is_changed,
      a_callback_or_a_forked_child_is_refused, threads_share_data_and_a_budget, moving_kept_data_disturbs_no_capture)
