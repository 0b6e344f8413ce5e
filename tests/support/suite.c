#include "support/suite.h"

#include <stdlib.h>

enum { TIMEOUT_S = 120 };

static SRunner *runner;

void suite_register(const char *file, const TTest *const *tests, size_t count)
{
    TCase *group = tcase_create(file);
    tcase_set_timeout(group, TIMEOUT_S);
    for (size_t i = 0; i < count; i++)
        tcase_add_test(group, tests[i]);
    Suite *suite = suite_create(file);
    suite_add_tcase(suite, group);
    if (runner)
        srunner_add_suite(runner, suite);
    else
        runner = srunner_create(suite);
}

int main(void)
{
    if (!runner || setenv("STREAMPLAN_VERIFY", "1", 0))
        return EXIT_FAILURE;
    srunner_run_all(runner, CK_ENV);
    const int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
