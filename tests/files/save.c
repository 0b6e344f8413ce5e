#include "files/save.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "support/texts.h"

static spl_status write_text(const void *text, FILE *file)
{
    fputs(text, file);
    return SPL_OK;
}

static spl_status fail_halfway(const void *text, FILE *file)
{
    fputs(text, file);
    fflush(file);
    return spli_fail(SPL_IO, "the disk is full");
}

static void assert_holds(const char *name, const char *expected)
{
    char *found = read_file(scratch(name).text);
    ck_assert_str_eq(found, expected);
    free(found);
}

static mode_t mode_of(const char *name)
{
    struct stat about;
    ck_assert_int_eq(lstat(scratch(name).text, &about), 0);
    return about.st_mode;
}

START_TEST(a_failure_leaves_the_old_file_and_nothing_else)
{
    write_file(scratch("plan").text, "good");
    ck_assert_int_eq(spli_save_file(scratch("plan").text, fail_halfway, "half"), SPL_IO);
    assert_contains(spl_error(), "/plan: the disk is full");
    ck_assert_int_eq(spli_save_file(scratch("new").text, fail_halfway, "half"), SPL_IO);
    assert_holds("plan", "good");
    ck_assert_uint_eq(scratch_entries(), 1);
}
END_TEST

START_TEST(a_new_file_obeys_the_umask_and_an_old_one_keeps_its_permissions)
{
    const mode_t usual = umask(027);
    assert_ok(spli_save_file(scratch("plan").text, write_text, "first"));
    ck_assert_uint_eq(mode_of("plan") & 0777, 0640);
    ck_assert_int_eq(chmod(scratch("plan").text, 0606), 0);
    assert_ok(spli_save_file(scratch("plan").text, write_text, "2nd"));
    ck_assert_uint_eq(mode_of("plan") & 0777, 0606);
    assert_holds("plan", "2nd");
    umask(usual);
}
END_TEST

START_TEST(links_stay_links_even_when_they_dangle)
{
    ck_assert_int_eq(symlink("target", scratch("near").text), 0);
    ck_assert_int_eq(symlink(scratch("near").text, scratch("far").text), 0);
    assert_ok(spli_save_file(scratch("far").text, write_text, "first"));
    ck_assert_int_eq(spli_save_file(scratch("far").text, fail_halfway, "half"), SPL_IO);
    assert_holds("target", "first");
    ck_assert(S_ISLNK(mode_of("far")) && S_ISLNK(mode_of("near")));
    ck_assert_int_eq(symlink("loop", scratch("loop").text), 0);
    ck_assert_int_eq(spli_save_file(scratch("loop").text, write_text, ""), SPL_IO);
}
END_TEST

START_TEST(pipes_and_open_descriptors_are_written_in_place)
{
    char text[32] = {0};
    ck_assert_int_eq(mkfifo(scratch("pipe").text, 0600), 0);
    const int reader = open(scratch("pipe").text, O_RDONLY | O_NONBLOCK);
    assert_ok(spli_save_file(scratch("pipe").text, write_text, "piped"));
    ck_assert_int_eq(read(reader, text, sizeof text), 5);
    close(reader);

    write_file(scratch("log").text, "before, ");
    const int log = open(scratch("log").text, O_WRONLY | O_APPEND);
    snprintf(text, sizeof text, "/dev/fd/%d", log);
    assert_ok(spli_save_file(text, write_text, "during"));
    ck_assert_int_eq(write(log, ", after", 7), 7);
    close(log);
    assert_holds("log", "before, during, after");
}
END_TEST

START_TEST(a_path_that_cannot_be_written_is_named)
{
    ck_assert_int_eq(spli_save_file(scratch("missing/plan").text, write_text, ""), SPL_IO);
    assert_contains(spl_error(), "missing/plan: cannot write: No such file or directory");
    ck_assert_int_eq(spli_save_file(scratch("").text, write_text, ""), SPL_IO);
    assert_contains(spl_error(), "Is a directory");
    ck_assert_int_eq(spli_save_file(NULL, write_text, ""), SPL_INVALID);
}
END_TEST

SUITE(a_failure_leaves_the_old_file_and_nothing_else, a_new_file_obeys_the_umask_and_an_old_one_keeps_its_permissions,
      links_stay_links_even_when_they_dangle, pipes_and_open_descriptors_are_written_in_place,
      a_path_that_cannot_be_written_is_named)
