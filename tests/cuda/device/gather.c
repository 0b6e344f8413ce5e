/* The simulated driver never reads PTX, so a slip in the library's own kernels would first show on a GPU. */
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "cuda/device/gather.h"
#include "cuda/device/while_test.h"
#include "support/texts.h"

/* `make check` names the toolkit's. */
static const char *ptxas(void)
{
    const char *path = getenv("STREAMPLAN_TEST_PTXAS");
    return path && *path ? path : NULL;
}

/* What a successful run printed, warnings included. */
static char *output_of(const char *const *command)
{
    const scratch_path log = scratch("log");
    const int file = open(log.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    ck_assert_int_ge(file, 0);
    const int status = run_program(command, -1, file, file);
    close(file);
    char *text = read_file(log.text);
    ck_assert_msg(status == 0, "%s %s: %.1500s", command[0], command[1], text);
    return text;
}

static void assemble(const char *ptx, const char *entry, long architecture)
{
    char option[32];
    (void)snprintf(option, sizeof option, "-arch=sm_%ld", architecture);
    const scratch_path source = scratch("gather.ptx"), binary = scratch("gather.cubin");
    write_file(source.text, ptx);
    char *report = output_of((const char *[]){ptxas(), option, "-v", "-Werror", source.text, "-o", binary.text, NULL});
    assert_contains(report, entry);
    assert_contains(report, " 0 bytes stack frame"); /* no plan leaves room for local memory of its own kernel */
    free(report);
}

static void assemble_for(long architecture)
{
    assemble(spli_gather_ptx, "entry function '" SPLI_GATHER_NAME "'", architecture);
    assemble(spli_while_test_ptx, "entry function '" SPLI_WHILE_TEST_NAME "'", architecture);
    if (architecture >= 10L * SPLI_EARLY_TEST_MAJOR)
        assemble(spli_early_while_test_ptx, "entry function '" SPLI_WHILE_TEST_NAME "'", architecture);
}

START_TEST(the_own_kernels_assemble_for_the_oldest_and_newest_gpu)
{
    if (skips_without(ptxas() != NULL, "ptxas, named by STREAMPLAN_TEST_PTXAS"))
        return;
    char *help = output_of((const char *[]){ptxas(), "--help", NULL});
    long oldest = LONG_MAX, newest = 0;
    for (const char *at = help; (at = strstr(at, "'sm_")) != NULL; at++) {
        const long architecture = strtol(at + strlen("'sm_"), NULL, 10);
        if (architecture < 50) /* the PTX's own target */
            continue;
        oldest = architecture < oldest ? architecture : oldest;
        newest = architecture > newest ? architecture : newest;
    }
    free(help);
    ck_assert_int_lt(oldest, newest);
    assemble_for(oldest);
    assemble_for(newest);
}
END_TEST

SUITE(the_own_kernels_assemble_for_the_oldest_and_newest_gpu)
