#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

#include "support/texts.h"

/* Few systems have a locale with a decimal comma installed, so this compiles one. */
static void use_decimal_comma(void)
{
    const scratch_path letters = scratch("letters");
    const scratch_path numbers = scratch("numbers");
    const scratch_path compiled = scratch("comma");
    write_file(letters.text, "<code_set_name> ASCII\n<escape_char> /\nCHARMAP\n<U0000>..<U007F> /x00\nEND CHARMAP\n");
    write_file(numbers.text, "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\nEND LC_NUMERIC\n");
    const int quiet = open("/dev/null", O_WRONLY);
    run_program((const char *[]){"localedef", "-c", "-f", letters.text, "-i", numbers.text, compiled.text, NULL}, -1,
                quiet, quiet);
    close(quiet);
    ck_assert_int_eq(setenv("LOCPATH", scratch("").text, 1), 0);
    ck_assert_ptr_nonnull(setlocale(LC_NUMERIC, "comma"));
    ck_assert_int_eq(unsetenv("LOCPATH"), 0);
}

static char *read_and_write_everything(void)
{
    char *all;
    size_t size;
    FILE *file = open_memstream(&all, &size);
    spl_graph *graph = graph_from("{'streamplan': 1, 'tasks': [{'kind': 'call', 'cost_us': 12.75}]}");
    spl_machine *machine = machine_from("{'streamplan': 1, 'gflops': 0.5}");
    spl_plan *plan;
    assert_ok(spl_plan_create(graph, machine, NULL, 0, &plan));
    assert_ok(spl_graph_save(graph, file));
    assert_ok(spl_machine_save(machine, file));
    for (int format = SPL_TEXT; format <= SPL_TRACE; format++)
        assert_ok(spl_plan_print(plan, (spl_format)format, file));
    fclose(file);
    spl_plan_destroy(plan);
    spl_machine_destroy(machine);
    spl_graph_destroy(graph);
    return all;
}

START_TEST(the_applications_locale_changes_no_number_and_is_left_alone)
{
    char *expected = read_and_write_everything();
    use_decimal_comma();
    char *found = read_and_write_everything();
    ck_assert(!strcmp(found, expected));
    ck_assert_ptr_nonnull(strstr(found, "\"cost_us\": 12.75"));
    ck_assert_str_eq(localeconv()->decimal_point, ",");
    ck_assert_ptr_nonnull(setlocale(LC_NUMERIC, "C"));
    free(expected);
    free(found);
}
END_TEST

START_TEST(a_full_disk_is_an_error)
{
    spl_graph *graph = graph_from(SCALE_GRAPH);
    spl_plan *plan = plan_from(SCALE_GRAPH, (spl_options){0});
    FILE *full = fopen("/dev/full", "w");
    ck_assert_ptr_nonnull(full);
    ck_assert_int_eq(spl_graph_save(graph, full), SPL_IO);
    for (int format = SPL_TEXT; format <= SPL_TRACE; format++)
        ck_assert_int_eq(spl_plan_print(plan, (spl_format)format, full), SPL_IO);
    assert_contains(spl_error(), "No space left on device");
    ck_assert_int_eq(spl_graph_save(graph, NULL), SPL_INVALID);
    fclose(full);
    spl_plan_destroy(plan);
    spl_graph_destroy(graph);
}
END_TEST

SUITE(the_applications_locale_changes_no_number_and_is_left_alone, a_full_disk_is_an_error)
