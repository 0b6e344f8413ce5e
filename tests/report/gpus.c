/* The reports of a plan for several GPUs. */
#include "plans.h"

/* The first GPU writes 4 MB, and the second reads 1 MB of that and writes 2 MB. */
static const char relay[] = "{'streamplan': 1, 'buffers': [{'name': 'x', 'bytes': 4e6}, {'name': 'y', 'bytes': 2e6}],"
                            " 'tasks': [{'kind': 'kernel', 'name': 'a', 'cost_us': 100, 'gpu': 0, 'out': ['x']},"
                            "           {'kind': 'kernel', 'name': 'b', 'cost_us': 100, 'gpu': 1, 'out': ['y'],"
                            "            'in': [{'buffer': 'x', 'bytes': 1e6}]}]}";

static void expect_parts(spl_format format, const char *const *parts)
{
    char *text = printed(relay, (spl_options){.gpus = 3}, format);
    for (; *parts; parts++)
        assert_contains(text, *parts);
    free(text);
}

START_TEST(the_text_names_each_gpu_and_what_passes_between_them)
{
    expect_parts(SPL_TEXT, (const char *[]){"Plan for 3 x ideal", "GPUs         2 of 3", "peer copies  1 MB",
                                            "4 MB      on the fullest GPU", "gpu0 peer       send x to gpu1, 1 MB",
                                            "gpu1 compute 0 |", "copy to each other at 360 GB/s", NULL});
}
END_TEST

START_TEST(json_gives_each_gpu_its_arena_and_its_streams)
{
    expect_parts(SPL_JSON, (const char *[]){"\"gpus\": 2, \"peer_bytes\": 1000000", "\"peak_device_bytes\": 4000000",
                                            "\"stream\": \"gpu1 compute 0\", \"gpu\": 1",
                                            "\"to\": {\"space\": \"arena:1\"", NULL});
}
END_TEST

START_TEST(pictures_show_the_memory_of_each_gpu)
{
    expect_parts(SPL_SVG, (const char *[]){">gpu0 memory<", ">4 MB<", ">gpu1 memory<", ">3 MB<", ">peer copy<", NULL});
    expect_parts(SPL_TRACE, (const char *[]){"\"gpu1 memory\"", "{\"bytes\": 3000000}", "\"gpu0 peer\"", NULL});
    expect_parts(SPL_DOT, (const char *[]){"send x to gpu1\\n1 MB\\nstep 1 on gpu0 peer", NULL});
}
END_TEST

static void expect_part(const char *graph, spl_options options, spl_format format, const char *part)
{
    char *text = printed(graph, options, format);
    assert_contains(text, part);
    free(text);
}

START_TEST(the_summary_says_why_gpus_stay_unused)
{
    static const char calls[] = "{'streamplan': 1, 'buffers': [], 'tasks': [{'kind': 'call', 'cost_us': 500},"
                                " {'kind': 'call', 'cost_us': 500}, {'kind': 'kernel', 'cost_us': 1}]}";
    const spl_options best = {.gpus = 4}, serial = {.gpus = 4, .order = SPL_ORDER_SERIAL};
    expect_part(calls, best, SPL_SUMMARY, "1 of 4    no plan on more was found to gain 2%");
    expect_part(calls, best, SPL_SUMMARY, "2 tasks cannot move to another GPU. A call moves only with SPL_MOVABLE.");
    expect_part(MAP_GRAPH("pinned"), serial, SPL_SUMMARY, "1 of 4    the serial order overlaps nothing");
}
END_TEST

START_TEST(json_tells_a_loop_that_gpus_share_from_one_in_portions)
{
    static const char sweeps[] =
        "{'streamplan': 1, 'buffers': [{'name': 'x', 'bytes': 4e7, 'host': 'pinned', 'auto': true, 'keep': true}],"
        " 'tasks': [{'kind': 'kernel', 'cost_us': 400, 'items': 1e4, 'in': [{'buffer': 'x', 'each': 4000}]}]}";
    expect_part(MAP_GRAPH("pinned"), (spl_options){.gpus = 4}, SPL_JSON, "\"reason\": \"gpus\"");
    expect_part(sweeps, (spl_options){.memory_bytes = 30000000}, SPL_JSON, "\"reason\": \"portions\"");
}
END_TEST

SUITE(the_summary_says_why_gpus_stay_unused, json_tells_a_loop_that_gpus_share_from_one_in_portions,
      the_text_names_each_gpu_and_what_passes_between_them, json_gives_each_gpu_its_arena_and_its_streams,
      pictures_show_the_memory_of_each_gpu)
