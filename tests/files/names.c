#include "files/names.h"
#include "graph/build.h"
#include "support/suite.h"

START_TEST(every_buffer_gets_a_name_of_its_own)
{
    const char *const given[] = {"x", "x", NULL, "x#1", "a\xFF", "a\xFE", "buffer#2"};
    const char *const expected[] = {"x", "x#1.1", "buffer#2.1", "x#1", "a?", "a?#5", "buffer#2"};
    spl_graph *graph = spl_graph_create();
    for (size_t b = 0; b < sizeof given / sizeof *given; b++)
        spl_buffer(graph, .name = given[b]);
    spli_names names;
    assert_ok(spli_name_buffers(spli_graph_contents(graph), &names));
    for (uint32_t b = 0; b < sizeof given / sizeof *given; b++)
        ck_assert_str_eq(spli_name(&names, b), expected[b]);
    spli_names_free(&names);
    spl_graph_destroy(graph);
}
END_TEST

START_TEST(a_made_up_name_keeps_to_the_limit)
{
    char longest[SPLI_MAX_NAME_BYTES + 1] = {0};
    memset(longest, 'n', SPLI_MAX_NAME_BYTES);
    spl_graph *graph = spl_graph_create();
    spl_buffer(graph, .name = longest);
    spl_buffer(graph, .name = longest);
    spli_names names;
    assert_ok(spli_name_buffers(spli_graph_contents(graph), &names));
    ck_assert(!strcmp(spli_name(&names, 0), longest));
    ck_assert_uint_le(strlen(spli_name(&names, 1)), SPLI_MAX_NAME_BYTES);
    ck_assert_ptr_nonnull(strstr(spli_name(&names, 1), "n#1"));
    spli_names_free(&names);
    spl_graph_destroy(graph);
}
END_TEST

SUITE(every_buffer_gets_a_name_of_its_own, a_made_up_name_keeps_to_the_limit)
