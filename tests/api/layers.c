#include <streamplan/streamplan.h>

#include "support/suite.h"

START_TEST(a_set_error_is_one_line_and_is_no_format)
{
    ck_assert_int_eq(spl_set_error(SPL_LIMIT, "100%s\nfull"), SPL_LIMIT);
    assert_contains(spl_error(), "100%s");
    ck_assert_ptr_null(strchr(spl_error(), '\n'));
    spl_set_error(SPL_INVALID, spl_error());
    assert_contains(spl_error(), "full");
    spl_set_error(SPL_INVALID, NULL);
    ck_assert_str_eq(spl_error(), "");
}
END_TEST

START_TEST(figures_are_the_machines)
{
    spl_machine *machine;
    assert_ok(spl_machine_load("a100", &machine));
    ck_assert_double_eq(spl_machine_figure(machine, SPL_FIGURE_SMS), 108);
    ck_assert_double_eq(spl_machine_figure(machine, SPL_FIGURE_MEMORY_BYTES), 80e9);
    ck_assert_double_eq(spl_machine_figure(machine, SPL_FIGURE_GFLOPS), 19500);
    ck_assert_double_eq(spl_machine_figure(machine, SPL_FIGURE_H2D_GB_PER_S), 27.8);
    ck_assert_double_eq(spl_machine_figure(machine, SPL_FIGURE_D2H_GB_PER_S), 27.8);
    ck_assert_double_eq(spl_machine_figure(machine, (spl_figure)99), 0);
    ck_assert_double_eq(spl_machine_figure(NULL, SPL_FIGURE_SMS), 0);
    spl_machine_destroy(machine);
}
END_TEST

SUITE(a_set_error_is_one_line_and_is_no_format, figures_are_the_machines)
