/* Each test file ends with SUITE(its tests); the folder's program runs all the suites that it links. */
#ifndef TESTS_SUPPORT_SUITE_H
#define TESTS_SUPPORT_SUITE_H

#include <check.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>

void suite_register(const char *file, const TTest *const *tests, size_t count);
const char *suite_test_name(void); /* of the test that is running */
bool gpu_is_real(void);
bool gpu_is_split(void);    /* with STREAMPLAN_TEST_SPLIT=1 too: see split_driver.c */
bool gpu_has_devices(void); /* several: the simulator's, or those of a split GPU */
const char *gpu_driver_path(void);
/* If the test crashes or times out from here on, libcheck gives this seed as its last line number. */
#define suite_note_seed(seed) _mark_point("seed", (int)((seed) % INT_MAX))

/* For a test that cannot run everywhere: `if (skips_without(found, "ptxas")) return;`. Unless `available`, it gives
 * true, and the test is named and counted as skipped. `needed` must outlive the test. */
bool skips_without(bool available, const char *needed);

/* For a test that ruins its process: `if (ran_in_own_process(0)) return;`. It starts this program again for this test
 * alone, where it gives false. The test passes if that process exits with `status`. */
bool ran_in_own_process(int status);

/* How many random cases a test takes. A sanitizer makes each five to twenty times slower, and so gets fewer. */
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
#define CASES(plain, sanitized) (sanitized)
#else
#define CASES(plain, sanitized) (plain)
#endif

#define SUITE(...)                                                      \
    __attribute__((constructor)) static void register_this_suite(void)  \
    {                                                                   \
        const TTest *const tests[] = {__VA_ARGS__};                     \
        suite_register(__FILE__, tests, sizeof tests / sizeof(void *)); \
    }

#define assert_contains(text, part) ck_assert_msg(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)
#define assert_ok(call) ck_assert_msg((call) == SPL_OK, "%s: %s", #call, spl_error())

#endif
