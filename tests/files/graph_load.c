#include "graph/build.h"
#include "support/texts.h"

typedef struct {
    const char *text;
    spl_status status;
    const char *message;
} refusal;

static spl_status try_parts(const char *buffer, const char *task, spl_graph **graph)
{
    char text[1024];
    snprintf(text, sizeof text,
             "{'streamplan': 1, 'buffers': [{'name': 'input', 'bytes': 1024, 'host': 'pinned'}%s%s],"
             " 'tasks': [{'kind': 'h2d', 'region': 'input'}%s%s]}",
             *buffer ? ", " : "", buffer, *task ? ", " : "", task);
    return try_graph(text, graph);
}

START_TEST(a_faulty_buffer_is_named_with_its_key)
{
    static const refusal cases[] = {
        {"{'name': 'b'}", SPL_INVALID, "buffer 'b' (buffer 1): the key 'bytes' is missing"},
        {"{'bytes': 1}", SPL_INVALID, "buffer 1: the key 'name' is missing"},
        {"{'name': '', 'bytes': 1}", SPL_INVALID, "key 'name': it is empty"},
        {"{'name': 'input', 'bytes': 1}", SPL_INVALID, "buffer 0 has that name too"},
        {"{'name': 'b', 'btyes': 1}", SPL_INVALID, "unknown key 'btyes'; did you mean 'bytes'?"},
        {"{'name': 'b', 'size': 1}", SPL_INVALID, "unknown key 'size'; use one of name, bytes, host"},
        {"{'name': 'b', 'bytes': '4096'}", SPL_INVALID, "key 'bytes': expected a whole number, not the text \"4096\""},
        {"{'name': 'b', 'bytes': 0.5}", SPL_INVALID, "expected a whole number, not 0.5"},
        {"{'name': 'b', 'bytes': -1}", SPL_INVALID, "-1 is too small"},
        {"{'name': 'b', 'bytes': 281474976710657}", SPL_LIMIT, "over the limit of 281474976710656"},
        {"{'name': 'b', 'bytes': 1e300}", SPL_LIMIT, "over the limit"},
        {"{'name': 'b', 'bytes': 1, 'host': 'Pinned'}", SPL_INVALID, "did you mean 'pinned'?"},
        {"{'name': 'b', 'bytes': 1, 'fixed': 1}", SPL_INVALID, "key 'fixed': expected true or false"},
        {"null", SPL_INVALID, "buffer 1: expected an object, not null"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        spl_graph *graph;
        ck_assert_msg(try_parts(cases[i].text, "", &graph) == cases[i].status, "%s", cases[i].text);
        assert_contains(spl_error(), cases[i].message);
    }
}
END_TEST

START_TEST(a_faulty_task_is_named_with_its_key)
{
    static const refusal cases[] = {
        {"{'knid': 'call'}", SPL_INVALID, "task 1: unknown key 'knid'; did you mean 'kind'?"},
        {"{'name': 'k'}", SPL_INVALID, "task 'k' (task 1): the key 'kind' is missing"},
        {"{'kind': 'kernal'}", SPL_INVALID, "did you mean 'kernel'?"},
        {"{'kind': 'call', 'cost': 1}", SPL_INVALID, "did you mean 'cost_us'?"},
        {"{'kind': 'call', 'blocks': 1}", SPL_INVALID, "unknown key 'blocks'"},
        {"{'kind': 'call', 'cost_us': -1}", SPL_INVALID, "key 'cost_us': -1 is too small"},
        {"{'kind': 'call', 'cost_us': 1.1e12}", SPL_LIMIT, "key 'cost_us'"},
        {"{'kind': 'call', 'in': 'input'}", SPL_INVALID, "key 'in': expected a list"},
        {"{'kind': 'call', 'in': [0]}", SPL_INVALID, "key 'in': region 0: a region is a buffer's name"},
        {"{'kind': 'call', 'in': ['inptu']}", SPL_INVALID, "there is no buffer 'inptu'; did you mean 'input'?"},
        {"{'kind': 'call', 'in': ['other']}", SPL_INVALID, "add it to \"buffers\""},
        {"{'kind': 'call', 'in': ['input'], 'out': [{'buffer': 'input', 'offset': 1025}]}", SPL_INVALID, "key 'out'"},
        {"{'kind': 'call', 'in': [{'buffer': 'input', 'bytes': 4, 'rows': 2}]}", SPL_INVALID, "'pitch' is missing"},
        {"{'kind': 'call', 'in': [{'buffer': 'input', 'halo': [1, 1]}]}", SPL_INVALID, "'each' is missing"},
        {"{'kind': 'call', 'in': [{'buffer': 'input', 'each': 1, 'halo': [1]}]}", SPL_INVALID, "[before, after]"},
        {"{'kind': 'call', 'in': [{'buffer': 'input', 'each': 0}]}", SPL_INVALID, "key 'each': 0 is too small"},
        {"{'kind': 'call', 'in': ['input', {'buffer': 'input', 'position': 0}]}", SPL_INVALID, "key 'position'"},
        {"{'kind': 'call', 'after': [1]}", SPL_INVALID, "key 'after': task 1 is not an earlier task"},
        {"{'kind': 'call', 'identity': 12}", SPL_INVALID, "16 hexadecimal digits"},
        {"{'kind': 'kernel', 'threads': 1025}", SPL_INVALID, "key 'threads': 1025 is over the limit of 1024"},
        {"{'kind': 'kernel', 'blocks': 5, 'grid': [2, 2, 1]}", SPL_INVALID, "key 'grid'"},
        {"{'kind': 'd2h'}", SPL_INVALID, "the key 'region' is missing"},
        {"{'kind': 'd2h', 'from': 'input'}", SPL_INVALID, "the key 'to' is missing"},
        {"{'kind': 'd2h', 'region': 'input', 'to': 'input'}", SPL_INVALID, "either 'region', or 'from' and 'to'"},
        {"{'kind': 'fill', 'region': 'input', 'byte': 256}", SPL_INVALID, "key 'byte'"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        spl_graph *graph;
        ck_assert_msg(try_parts("", cases[i].text, &graph) == cases[i].status, "%s", cases[i].text);
        ck_assert_ptr_null(graph);
        assert_contains(spl_error(), cases[i].message);
    }
}
END_TEST

START_TEST(a_written_zero_is_a_zero)
{
    spl_graph *graph;
    assert_ok(try_parts("",
                        "{'kind': 'kernel', 'blocks': 0}, {'kind': 'call', 'items': 0}, {'kind': 'call', 'cost_us': 0},"
                        "{'kind': 'd2h', 'region': {'buffer': 'input', 'bytes': 0}}",
                        &graph));
    const spli_program *program = spli_graph_contents(graph);
    ck_assert(program->tasks.at[1].empty && program->tasks.at[2].empty && program->tasks.at[4].empty);
    ck_assert(!program->tasks.at[3].empty);
    ck_assert_double_eq(program->works.at[program->tasks.at[3].work].cost_us, 0);
    spl_graph_destroy(graph);
}
END_TEST

START_TEST(a_file_of_another_kind_is_named_as_such)
{
    spl_graph *graph;
    spl_machine *machine;
    ck_assert_int_eq(try_graph(IDEAL_MACHINE, &graph), SPL_INVALID);
    assert_contains(spl_error(), "a machine and not a graph");
    ck_assert_int_eq(try_graph("{'streamplan': 1, 'steps': []}", &graph), SPL_INVALID);
    assert_contains(spl_error(), "a plan and not a graph");
    ck_assert_int_eq(try_machine(SCALE_GRAPH, &machine), SPL_INVALID);
    assert_contains(spl_error(), "a graph and not a machine");
}
END_TEST

/* The fixture has every key of version 1. It is never edited. */
START_TEST(the_version_1_graph_loads_with_all_that_it_says)
{
    char *fixture = read_file("tests/files/v1/graph.json");
    spl_graph *graph = graph_from(fixture);
    char *saved = graph_text(graph);
    ck_assert_str_eq(saved, fixture);
    const spli_program *program = spli_graph_contents(graph);
    const spli_use *blur = &program->uses.at[program->tasks.at[3].first_use];
    ck_assert(blur[0].mode == SPLI_OUT && blur[1].mode == SPLI_IN && blur[2].mode == SPLI_ACCUM);
    ck_assert(blur[1].axis == SPLI_AXIS_ROWS && blur[1].halo[0] == 1 && blur[1].halo[1] == 2 && blur[1].packed);
    free(fixture);
    free(saved);
    spl_graph_destroy(graph);
}
END_TEST

SUITE(a_faulty_buffer_is_named_with_its_key, a_faulty_task_is_named_with_its_key, a_written_zero_is_a_zero,
      a_file_of_another_kind_is_named_as_such, the_version_1_graph_loads_with_all_that_it_says)
