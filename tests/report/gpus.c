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

SUITE(the_text_names_each_gpu_and_what_passes_between_them, json_gives_each_gpu_its_arena_and_its_streams,
      pictures_show_the_memory_of_each_gpu)
