/* Plain buffers in the host memory of kept data. */
#include "cuda/model.h"

static spl_region automatic(spl_graph *graph, const char *name, void *host, size_t bytes)
{
    return spl_buffer(graph, .name = name, .bytes = bytes, .host = host, .flags = SPL_AUTO);
}

static void assert_refused(spl_status status)
{
    ck_assert_int_eq(status, SPL_INVALID);
    assert_contains(spl_error(), "the host side of buffer 'plain' shares memory with kept data");
}

START_TEST(written_data_is_no_plain_buffer_until_it_is_fetched)
{
    model *m = model_create(true);
    float *elsewhere = spl_host_alloc(sizeof(float)), *copy = spl_host_alloc(sizeof(float));
    spl_context *context = model_context(0);
    spl_graph *graph = spl_graph_create();
    const spl_region plain = automatic(graph, "plain", &m->state[WIDTH - 1], sizeof(float));
    rig_scale(graph, plain, automatic(graph, "copy", copy, sizeof(float)), 1, spl_int(0));
    spl_run *reader = NULL, *submit = NULL;
    assert_ok(spl_prepare(context, graph, NULL, 0, &reader));
    rig_launch_and_wait(reader);
    spl_run_destroy(model_submit(m, context, FORWARD));
    assert_refused(spl_launch(reader, NULL, NULL));
    assert_refused(spl_measure(reader));
    assert_refused(spl_submit(context, graph, &submit));
    *elsewhere = 0;
    float *const allowed[] = {elsewhere, m->state - 1 /* the last of the weights, which no launch writes */};
    for (int i = 0; i < 2; i++) {
        assert_ok(spl_rebind(reader, plain, allowed[i], NULL));
        rig_launch_and_wait(reader);
        assert_ok(spl_rebind(reader, plain, m->state, NULL));
        assert_refused(spl_launch(reader, NULL, NULL));
    }
    model_fetch_and_check(m);
    rig_launch_and_wait(reader);
    ck_assert_float_eq(*copy, m->expected[0]);
    spl_run_destroy(reader);
    spl_graph_destroy(graph);
    spl_context_destroy(context);
    model_destroy(m);
    spl_host_free(elsewhere);
    spl_host_free(copy);
}
END_TEST

START_TEST(what_a_launch_writes_through_a_plain_buffer_reaches_the_kept_data)
{
    for (int is_tight = 0; is_tight < 2; is_tight++) {
        model *m = model_create(true);
        spl_context *context = model_context(0);
        const spl_options options = {.memory_bytes = is_tight ? TIGHT_BYTES : 0};
        spl_run *run = rig_prepare(context, model_graph(m, FORWARD), options);
        spl_graph *graph = spl_graph_create();
        spl_fill(graph, automatic(graph, "plain", m->weights, WEIGHT_BYTES), 0);
        spl_run *eraser = rig_prepare(context, graph, (spl_options){0});
        model_launch(m, run);
        assert_ok(spl_follow(eraser, run));
        assert_ok(spl_launch(eraser, NULL, NULL));
        assert_ok(spl_follow(run, eraser));
        rig_launch_and_wait(run); /* which adds nothing */
        model_destroy(m);
        spl_run_destroy(eraser);
        spl_run_destroy(run);
        spl_context_destroy(context);
    }
}
END_TEST

SUITE(written_data_is_no_plain_buffer_until_it_is_fetched,
      what_a_launch_writes_through_a_plain_buffer_reaches_the_kept_data)
