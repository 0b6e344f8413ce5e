#include "files/save.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.h"

enum { MOST_LINKS = 40, MOST_TRIES = 100 };

static spl_status cannot_write(void)
{
    return errno == ENOMEM ? spli_no_memory() : spli_fail(SPL_IO, "cannot write: %m");
}

/* The length of the path's folder, with its last slash. */
static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* /dev/stdout and /dev/fd/N lead to links in /proc. They stand for an open file, which a rename would not reach. */
static bool lies_in_proc(const char *path)
{
    char folder[PATH_MAX + 1];
    struct statfs system;
    (void)snprintf(folder, sizeof folder, "%.*s.", folder_length(path), path);
    return !statfs(folder, &system) && system.f_type == PROC_SUPER_MAGIC;
}

/* Unlike realpath(), this also follows a link to a file that does not exist yet. */
static bool follow_links(const char *path, char target[PATH_MAX])
{
    char link[PATH_MAX];
    ssize_t length = (ssize_t)strlen(path);
    int kept = 0;
    for (int links = 0; links < MOST_LINKS; links++) {
        if (kept + length >= PATH_MAX) {
            errno = ENAMETOOLONG;
            return false;
        }
        memcpy(target + kept, links ? link : path, (size_t)length);
        target[kept + length] = '\0';
        length = readlink(target, link, sizeof link);
        if (length <= 0 || lies_in_proc(target))
            return true;
        kept = link[0] == '/' ? 0 : folder_length(target);
    }
    errno = ELOOP;
    return false;
}

/* Takes the descriptor, which may be the -1 of a failed open(). */
static spl_status write_and_close(int descriptor, bool durable, spli_writer *writer, const void *subject)
{
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    spl_status status = file ? writer(subject, file) : cannot_write();
    if (!file) {
        if (descriptor >= 0)
            (void)close(descriptor);
        return status;
    }
    if (status == SPL_OK && (fflush(file) || (durable && fsync(descriptor))))
        status = cannot_write();
    if (fclose(file) && status == SPL_OK)
        status = cannot_write();
    return status;
}

/* Not mkstemp(), whose files ignore the umask. */
static int create_beside(const char *target, mode_t mode, char *name, size_t size)
{
    static atomic_uint serial;
    int descriptor = -1;
    errno = EEXIST;
    for (int tries = 0; descriptor < 0 && errno == EEXIST && tries < MOST_TRIES; tries++) {
        (void)snprintf(name, size, "%.*s.streamplan-%d-%u", folder_length(target), target, (int)getpid(), serial++);
        descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    }
    return descriptor;
}

static spl_status save(const char *path, spli_writer *writer, const void *subject)
{
    char target[PATH_MAX];
    char temporary[PATH_MAX + 64];
    struct stat old;
    if (!follow_links(path, target))
        return cannot_write();
    const bool exists = !lstat(target, &old);
    if (exists && !S_ISREG(old.st_mode))
        return write_and_close(open(target, O_WRONLY | O_APPEND | O_CLOEXEC), false, writer, subject);
    if (exists && faccessat(AT_FDCWD, target, W_OK, AT_EACCESS))
        return cannot_write();

    const mode_t mode = exists ? old.st_mode & 0777 : 0666;
    const int descriptor = create_beside(target, mode, temporary, sizeof temporary);
    if (descriptor < 0)
        return cannot_write();
    if (exists)
        (void)fchmod(descriptor, mode); /* undoes the umask, where the file system has permissions at all */
    spl_status status = write_and_close(descriptor, true, writer, subject);
    if (status == SPL_OK && rename(temporary, target))
        status = cannot_write();
    if (status != SPL_OK)
        (void)unlink(temporary);
    return status;
}

spl_status spli_save_file(const char *path, spli_writer *writer, const void *subject)
{
    if (!path || !*path)
        return spli_fail(SPL_INVALID, "the path to save to is empty");
    const spl_status status = save(path, writer, subject);
    return status == SPL_OK ? SPL_OK : spli_fail(status, "%.300s: %s", path, spl_error());
}
