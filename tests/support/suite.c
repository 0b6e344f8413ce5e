/* Every suite's main(). It picks the driver, and gives each test an empty cache folder of its own. */
#include "support/suite.h"

#include <ftw.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver/sim.h"

enum { TIMEOUT_S = 300, OPEN_FOLDERS = 16, EXIT_SKIPPED = 77 };

static SRunner *runner;
static char scratch[] = "/tmp/streamplan-test-XXXXXX";
/* libcheck has no skips: it takes a test that returns early to have passed. */
static const char *lacking; /* what the running test needs and does not have */
static int *skipped;        /* the count, in memory shared with the processes that libcheck forks */

bool gpu_is_real(void)
{
    const char *value = getenv("STREAMPLAN_TEST_GPU");
    return value && strcmp(value, "1") == 0;
}

bool gpu_is_split(void)
{
    return gpu_is_real() && getenv("STREAMPLAN_TEST_SPLIT");
}

bool gpu_has_devices(void)
{
    return !gpu_is_real() || gpu_is_split();
}

const char *gpu_driver_path(void)
{
    static char split[PATH_MAX];
    if (!gpu_is_split())
        return gpu_is_real() ? "libcuda.so.1" : sim_path();
    if (!*split)
        (void)snprintf(split, sizeof split, "%.*s/libsplitcuda.so", (int)(strrchr(sim_path(), '/') - sim_path()),
                       sim_path());
    return split;
}

const char *suite_test_name(void)
{
    return tcase_name();
}

bool skips_without(bool available, const char *needed)
{
    if (!available)
        lacking = needed;
    return !available;
}

bool ran_in_own_process(int status)
{
    if (getenv("STREAMPLAN_TEST_SCRATCH"))
        return false;
    char only[256], folder[PATH_MAX];
    (void)snprintf(only, sizeof only, "CK_RUN_CASE=%s", suite_test_name());
    (void)snprintf(folder, sizeof folder, "STREAMPLAN_TEST_SCRATCH=%s", scratch);
    char program[PATH_MAX] = "";
    ck_assert_int_gt(readlink("/proc/self/exe", program, sizeof program - 1), 0);
    char *const command[] = {"env", only, folder, "CK_FORK=no", "CK_VERBOSITY=silent", program, NULL};
    pid_t child;
    int outcome;
    ck_assert_int_eq(posix_spawnp(&child, command[0], NULL, NULL, command, environ), 0);
    ck_assert_int_eq(waitpid(child, &outcome, 0), child);
    ck_assert_msg(WIFEXITED(outcome), "its process died of signal %d", WTERMSIG(outcome));
    if (WEXITSTATUS(outcome) == EXIT_SKIPPED)
        ++*skipped;
    else
        ck_assert_int_eq(WEXITSTATUS(outcome), status);
    return true;
}

static void before_test(void)
{
    lacking = NULL;
    char cache[PATH_MAX];
    (void)snprintf(cache, sizeof cache, "%s/XXXXXX", scratch);
    ck_assert(mkdtemp(cache) && setenv("XDG_CACHE_HOME", cache, 1) == 0);
}

static void after_test(void)
{
    const char *misuse = sim_misuse();
    sim_reset();
    if (misuse)
        ck_abort_msg("the simulated driver objects: %s", misuse);
    if (lacking) {
        printf("skipped %s: it needs %s\n", suite_test_name(), lacking);
        (void)fflush(stdout);
        ++*skipped;
    }
}

/* Each test is a case of its own, so that CK_RUN_CASE picks one by its name. */
void suite_register(const char *file, const TTest *const *tests, size_t count)
{
    for (size_t i = 0; getenv("STREAMPLAN_TEST_LIST") && i < count; i++)
        puts(tests[i]->name);
    Suite *suite = suite_create(file);
    for (size_t i = 0; i < count; i++) {
        TCase *group = tcase_create(tests[i]->name);
        tcase_set_timeout(group,
                          getenv("STREAMPLAN_TEST_GRAPHS") || getenv("STREAMPLAN_TEST_SEQUENCES") ? 0 : TIMEOUT_S);
        tcase_add_checked_fixture(group, before_test, after_test);
        tcase_add_test(group, tests[i]);
        suite_add_tcase(suite, group);
    }
    if (runner)
        srunner_add_suite(runner, suite);
    else
        runner = srunner_create(suite);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int main(void)
{
    if (getenv("STREAMPLAN_TEST_LIST")) /* registering has printed the names */
        return EXIT_SUCCESS;
    const char *parents_scratch = getenv("STREAMPLAN_TEST_SCRATCH");
    if (parents_scratch)
        (void)snprintf(scratch, sizeof scratch, "%s", parents_scratch);
    skipped = mmap(NULL, sizeof *skipped, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!runner || skipped == MAP_FAILED || (!parents_scratch && !mkdtemp(scratch)) ||
        setenv("STREAMPLAN_VERIFY", "1", 0) ||
        (gpu_has_devices() ? setenv("STREAMPLAN_DRIVER", gpu_driver_path(), 1) : unsetenv("STREAMPLAN_DRIVER"))) {
        perror("cannot set up the tests");
        return EXIT_FAILURE;
    }
    if (gpu_is_real()) /* CUDA takes too long to start for each test */
        srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_ENV);
    const int failed = srunner_ntests_failed(runner);
    if (parents_scratch && failed)
        srunner_print(runner, CK_NORMAL);
    if (!parents_scratch)
        printf("%d passed, %d failed, %d skipped\n", srunner_ntests_run(runner) - failed - *skipped, failed, *skipped);
    srunner_free(runner);
    if (!parents_scratch)
        (void)nftw(scratch, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    if (failed)
        return EXIT_FAILURE;
    return parents_scratch && *skipped ? EXIT_SKIPPED : EXIT_SUCCESS;
}
