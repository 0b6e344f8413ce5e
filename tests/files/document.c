#include "files/document.h"

#include <sys/mman.h>
#include <unistd.h>

#include "graph/program.h"
#include "support/texts.h"

static void assert_same_graph(const char *text)
{
    spl_graph *plain = graph_from("{'streamplan': 1, 'buffers': [{'name': 'größe', 'bytes': 4000000}], "
                                  "'tasks': [{'kind': 'fill', 'region': 'größe'}]}");
    spl_graph *other = graph_from(text);
    char *expected = graph_text(plain);
    char *found = graph_text(other);
    ck_assert_str_eq(found, expected);
    free(expected);
    free(found);
    spl_graph_destroy(plain);
    spl_graph_destroy(other);
}

static void assert_refused(const char *text, spl_status status, const char *message)
{
    spl_graph *graph;
    ck_assert_int_eq(try_graph(text, &graph), status);
    ck_assert_ptr_null(graph);
    assert_contains(spl_error(), message);
}

START_TEST(files_as_people_save_them_give_the_same_graph)
{
    assert_same_graph("\xEF\xBB\xBF{'streamplan': 1,\r\n\t'buffers': [{'name': 'größe', 'bytes': 4e6}],\r\n"
                      "'tasks': [{'kind': 'fill', 'region': 'größe'}]}\r\n\r\n");
    assert_same_graph("{'tasks': [{'region': 'gr\\u00f6\\u00dfe', 'kind': 'fill'}], "
                      "'buffers': [{'bytes': 4000000.0, 'name': 'größe'}], 'streamplan': 1.0}");
}
END_TEST

START_TEST(broken_json_names_the_line_and_the_column)
{
    assert_refused("{'streamplan': 1,\n 'tasks': [,]}", SPL_INVALID, "line 2, column 12");
    assert_refused("{'streamplan': 1, 'tasks': []} {}", SPL_INVALID, "line 1, column 32");
    assert_refused("{'streamplan': 1, 'tasks': [], 'tasks': []}", SPL_INVALID, "duplicate object key near '\"tasks\"'");
    assert_refused("{'streamplan': 1, 'tasks': ['a\\u0000']}", SPL_INVALID, "cannot hold \\u0000");
    assert_refused("", SPL_INVALID, "the file is empty");
}
END_TEST

START_TEST(other_encodings_are_named_and_not_guessed)
{
    assert_refused("{'streamplan': 1, 'buffers': [{'name': 'gr\xF6sse'}]}", SPL_INVALID, "must be JSON in UTF-8");
    assert_refused("\xFF\xFE{", SPL_INVALID, "must be JSON in UTF-8");
}
END_TEST

START_TEST(a_newer_version_is_named_before_its_new_keys)
{
    assert_refused("{'novelty': 1, 'streamplan': 2}", SPL_INVALID, "format version 2, from a newer streamplan");
    assert_refused("{'tasks': []}", SPL_INVALID, "no streamplan file");
    assert_refused("[]", SPL_INVALID, "no streamplan file");
}
END_TEST

static void assert_repetition_refused(const char *head, const char *unit, size_t count, const char *message)
{
    char *text = malloc(strlen(head) + count * strlen(unit) + 1);
    ck_assert_ptr_nonnull(text);
    char *end = stpcpy(text, head);
    for (size_t i = 0; i < count; i++)
        end = stpcpy(end, unit);
    assert_refused(text, SPL_LIMIT, message);
    free(text);
}

/* The texts are cut short, so a limit's error shows that it came before the parser's. */
START_TEST(lists_and_names_past_their_limits_are_refused_before_parsing)
{
    assert_repetition_refused("{'streamplan': 1,\n'tasks': [", "0,", SPLI_MAX_TASKS, "line 2: a list is longer");
    assert_repetition_refused("{'streamplan': 1, 'tasks': [{'name': '", "a", 30000, "a name is longer");
}
END_TEST

START_TEST(a_file_past_the_limit_is_refused_unread)
{
    FILE *file = fdopen(memfd_create("sparse", 0), "r");
    ck_assert_ptr_nonnull(file);
    ck_assert_int_eq(ftruncate(fileno(file), SPLI_MAX_FILE_BYTES + 1), 0);
    spl_graph *graph;
    ck_assert_int_eq(spl_graph_load(file, &graph), SPL_LIMIT);
    assert_contains(spl_error(), "1 GiB");
    ck_assert_int_eq(ftell(file), 0);
    fclose(file);
}
END_TEST

SUITE(files_as_people_save_them_give_the_same_graph, broken_json_names_the_line_and_the_column,
      other_encodings_are_named_and_not_guessed, a_newer_version_is_named_before_its_new_keys,
      lists_and_names_past_their_limits_are_refused_before_parsing, a_file_past_the_limit_is_refused_unread)
