/* The keys for several GPUs, in graph and machine files. */
#include "support/texts.h"

#define WITH_TASKS(tasks)                                                                       \
    "{'streamplan': 1, 'buffers': [{'name': 'x', 'bytes': 8, 'device': 'external', 'gpu': 2}]," \
    " 'tasks': [" tasks "]}"

START_TEST(ties_survive_a_file)
{
    spl_graph *graph = graph_from(WITH_TASKS("{'kind': 'kernel'}, {'kind': 'kernel', 'gpu': 0}, {'kind': 'call'},"
                                             "{'kind': 'kernel', 'movable': false}, {'kind': 'call', 'movable': true},"
                                             "{'kind': 'call', 'movable': true, 'gpu': 3}"));
    char *text = graph_text(graph);
    assert_contains(text, "\"device\": \"external\", \"gpu\": 2}");
    ck_assert_uint_eq(occurrences(text, "\"threads\": 256, \"gpu\": 0,"), 2);
    ck_assert_uint_eq(occurrences(text, "{\"kind\": \"call\", \"movable\": true, \"family\""), 1);
    ck_assert_uint_eq(occurrences(text, "{\"kind\": \"call\", \"gpu\": 3, \"family\""), 1);
    ck_assert_uint_eq(occurrences(text, "\"gpu\""), 4);
    free(text);
    spl_graph_destroy(graph);
}
END_TEST

static void expect_invalid(spl_status status, const char *message)
{
    ck_assert_int_eq(status, SPL_INVALID);
    assert_contains(spl_error(), message);
}

START_TEST(a_faulty_gpu_is_refused_by_its_key)
{
    spl_graph *graph;
    spl_machine *machine;
    expect_invalid(try_graph(WITH_TASKS("{'kind': 'host', 'gpu': 0}"), &graph), "unknown key 'gpu'");
    expect_invalid(try_graph(WITH_TASKS("{'kind': 'call', 'gpu': -1}"), &graph), "task 0: key 'gpu'");
    expect_invalid(try_machine("{'streamplan': 1, 'gpus': 0}", &machine), "key 'gpus'");
    expect_invalid(try_machine("{'streamplan': 1, 'peer': 8}", &machine), "key 'peer': expected \"none\"");
}
END_TEST

START_TEST(a_machine_with_no_peer_link_is_saved_with_none)
{
    spl_machine *machine = machine_from("{'streamplan': 1, 'gpus': 4, 'peer': 'none', 'host_gb_per_s': 90}");
    ck_assert_double_eq(spl_machine_figure(machine, SPL_FIGURE_GPUS), 4);
    ck_assert_double_eq(spl_machine_figure(machine, SPL_FIGURE_PEER_GB_PER_S), 0);
    char *text = machine_text(machine);
    assert_contains(text, "\"gpus\": 4,\n \"host_gb_per_s\": 90,");
    assert_contains(text, "\"peer\": \"none\"");
    free(text);
    spl_machine_destroy(machine);
}
END_TEST

SUITE(ties_survive_a_file, a_faulty_gpu_is_refused_by_its_key, a_machine_with_no_peer_link_is_saved_with_none)
