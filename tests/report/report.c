#include "base/text.h"
#include "plans.h"

START_TEST(no_name_reaches_a_terminal_as_anything_but_text)
{
    for (int format = SPL_TEXT; format <= SPL_TRACE; format++) {
        char *text = printed_with_name("a\x1b[2J\r\nforged\xc2\x9b\xff\xe2\x80\xae\xe2\x80\xac%n", (spl_format)format);
        ck_assert_ptr_null(strstr(text, "\nforged"));
        for (char *newline = strchr(text, '\n'); newline; newline = strchr(newline, '\n'))
            *newline = ' ';
        char *printable = strdup(text);
        spli_make_printable(printable);
        ck_assert_msg(!strcmp(printable, text), "format %d", format);
        free(printable);
        free(text);
    }
}
END_TEST

START_TEST(names_in_other_scripts_stay_readable)
{
    for (int format = SPL_TEXT; format <= SPL_TRACE; format++) {
        char *text = printed_with_name("größe 変換", (spl_format)format);
        ck_assert_msg(strstr(text, "größe 変換"), "format %d", format);
        free(text);
    }
}
END_TEST

START_TEST(markup_stays_text_in_pictures)
{
    char *svg = printed_with_name("<b>&amp;\xef\xbf\xbf", SPL_SVG);
    char *dot = printed_with_name("\"];\\N&lt;", SPL_DOT);
    ck_assert_ptr_nonnull(strstr(svg, "&lt;b&gt;&amp;amp;?"));
    assert_lacks(svg, "<b>");
    assert_contains(dot, "label=\"\\\"];\\\\N&amp;lt;\\n");
    free(svg);
    free(dot);
}
END_TEST

START_TEST(plans_without_steps_or_without_time_print_in_every_format)
{
    const char *const graphs[] = {"{'streamplan': 1, 'tasks': []}",
                                  "{'streamplan': 1, 'tasks': [{'kind': 'call', 'cost_us': 0}]}"};
    for (size_t g = 0; g < 2; g++) {
        for (int format = SPL_TEXT; format <= SPL_TRACE; format++) {
            char *text = printed(graphs[g], (spl_options){0}, (spl_format)format);
            assert_lacks(text, "nan");
            assert_lacks(text, "inf");
            if (format == SPL_JSON || format == SPL_TRACE)
                json_decref(parsed(text));
            else
                free(text);
        }
    }
}
END_TEST

START_TEST(a_wrong_format_or_plan_is_refused)
{
    spl_plan *plan = plan_from(SCALE_GRAPH, (spl_options){0});
    ck_assert_int_eq(spl_plan_print(plan, (spl_format)(SPL_TRACE + 1), stdout), SPL_INVALID); // NOLINT(*OutOfRange)
    ck_assert_int_eq(spl_plan_print(NULL, SPL_TEXT, stdout), SPL_INVALID);
    spl_plan_destroy(plan);
}
END_TEST

SUITE(no_name_reaches_a_terminal_as_anything_but_text, names_in_other_scripts_stay_readable,
      markup_stays_text_in_pictures, plans_without_steps_or_without_time_print_in_every_format,
      a_wrong_format_or_plan_is_refused)
