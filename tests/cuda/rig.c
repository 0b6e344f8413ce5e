#include "cuda/rig.h"

#include <stdatomic.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "cuda/graphs/replay.h"
#include "cuda/launch/record.h"
#include "cuda/run.h"

spl_task rig_scale(spl_graph *graph, spl_region from, spl_region to, int times, spl_arg plus)
{
    const spl_kernel_desc desc = {
        .fn = gpu_fn(&kernel_scale), .name = "scale", .block = spl_dim1(64), .loop = spl_items(from.bytes / 4)};
    return spl_kernel(graph, desc, spl_tile_items(), spl_int(times), plus, spl_in(spl_each(from, 4)),
                      spl_out(spl_each(to, 4)));
}

spl_region rig_ints(spl_graph *graph, const int *host, size_t count)
{
    return spl_buffer(graph, .bytes = count * sizeof *host, .host = host);
}

int *rig_pinned(size_t count, int first)
{
    int *ints = gpu_alloc_pinned(count * sizeof *ints);
    rig_count_up(ints, count, first);
    return ints;
}

void rig_count_up(int *ints, size_t count, int first)
{
    for (size_t i = 0; i < count; i++)
        ints[i] = first + (int)i;
}

void rig_expect(const int *ints, size_t count, int first, int times, int plus)
{
    size_t i = 0;
    while (i + 1 < count && ints[i] == (first + (int)i) * times + plus)
        i++;
    ck_assert_msg(ints[i] == (first + (int)i) * times + plus, "item %zu is %d, not %d", i, ints[i],
                  (first + (int)i) * times + plus);
}

spl_run *rig_prepare(spl_context *context, spl_graph *graph, spl_options options)
{
    spl_run *run = NULL;
    options.flags |= SPL_VERIFY;
    assert_ok(spl_prepare(context, graph, &options, sizeof options, &run));
    spl_graph_destroy(graph);
    return run;
}

void rig_launch_and_wait(spl_run *run)
{
    assert_ok(spl_launch(run, SPL_NO_STREAM, NULL));
    assert_ok(spl_wait(run));
}

void rig_expect_report(const spl_run *run, spl_format format, const char *part)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *file = open_memstream(&text, &bytes);
    assert_ok(spl_run_print(run, format, file));
    ck_assert_int_eq(fclose(file), 0);
    assert_contains(text, part);
    free(text);
}

void rig_stop_learning(spl_context *context)
{
    context->machine.budget.spent_ns = INT64_MAX / 2;
}

spl_run *rig_grant_replay(spl_run *run)
{
    rig_stop_learning(run->context);
    spli_replay_grant(run->executable->replay);
    return run;
}

bool rig_has_replayed(const spl_run *run)
{
    return run->executable->slots[0].last->replayed;
}

static atomic_bool holds_background, has_held_background;

static void stop_background(void)
{
    char name[16] = "";
    while (holds_background && !prctl(PR_GET_NAME, name) && !strcmp(name, "spl-background")) {
        has_held_background = true;
        (void)usleep(200);
    }
}

void rig_hold_background(bool held)
{
    has_held_background = false;
    holds_background = held;
    if (held)
        sim_before_each_call(stop_background);
}

void rig_await_held_background(void)
{
    while (!has_held_background)
        (void)usleep(200);
}

int rig_hold(const spl_frame *frame)
{
    const atomic_int *flag = frame->user;
    while (!*flag)
        (void)usleep(200);
    return *flag - 1;
}
