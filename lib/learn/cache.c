/* The cache only ever speeds things up: whatever is wrong with it, a context starts from a guess. */
#include "learn/cache.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/cores.h"
#include "base/error.h"
#include "machine/guess.h"

enum {
    MOST_FILE_BYTES = 8 << 20, /* several times a machine whose learned costs are full */
    LOCK_TRIES = 200,
    LOCK_NAP_NS = 2000000
};

/* The count of SMs is in the name, since a slice of a GPU may bear the whole one's name. */
bool spli_cache_locate(const spli_devices *devices, spli_cache_location *at)
{
    const spli_device *gpu = spli_weakest_device(devices);
    const char *cache = secure_getenv("XDG_CACHE_HOME");
    const bool has_cache = cache && cache[0] == '/';
    const char *base = has_cache ? cache : secure_getenv("HOME");
    if (!base || base[0] != '/')
        return false;
    char model[sizeof gpu->name] = {0};
    for (size_t i = 0; i + 1 < sizeof model && gpu->name[i]; i++) {
        const unsigned char letter = (unsigned char)gpu->name[i];
        model[i] = (char)(letter < 128 && isalnum(letter) ? letter : '-');
    }
    char list[32] = "";
    if (devices->count > 1)
        (void)snprintf(list, sizeof list, "-%ugpus-%08x", devices->count, (unsigned)(spli_hash_devices(devices) >> 32));
    return snprintf(at->folder, PATH_MAX, "%s%s/streamplan", base, has_cache ? "" : "/.cache") < PATH_MAX &&
           snprintf(at->file, PATH_MAX, "%s/%s-%lldsm%s.json", at->folder, model, (long long)gpu->sms, list) < PATH_MAX;
}

/* Release 0.1.0 gave a GPU that it had not calibrated the figures of some built-in, and its `source` names no link. */
static bool has_borrowed_figures(const spl_machine *saved)
{
    static const char start[] = "not calibrated: ";
    return !strncmp(saved->source, start, sizeof start - 1) && !strstr(saved->source, "; link: ");
}

/* Takes `saved` over, and keeps only its costs of tasks. */
static spl_machine *guess_again(const spli_device *gpu, spl_machine *saved)
{
    spl_machine *guessed = NULL;
    if (spli_guess_machine(gpu, &guessed) == SPL_OK) {
        guessed->learned = saved->learned;
        saved->learned = NULL;
    }
    spl_machine_destroy(saved);
    return guessed;
}

/* NULL if there is none that is sound. */
static spl_machine *load(const spli_device *gpu, const spli_cache_location *at)
{
    struct stat about;
    spl_machine *saved = NULL;
    if (stat(at->file, &about) || !S_ISREG(about.st_mode) || about.st_size > MOST_FILE_BYTES ||
        spl_machine_load(at->file, &saved) != SPL_OK)
        return NULL;
    if (strcmp(saved->name, gpu->name) == 0)
        return has_borrowed_figures(saved) ? guess_again(gpu, saved) : saved;
    spl_machine_destroy(saved);
    return NULL;
}

/* Makes the folder and those above it, and opens it; else -1. */
static int open_folder(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, S_IRWXU);
        *slash = '/';
    }
    (void)mkdir(path, S_IRWXU);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Saving is atomic anyway. The lock only keeps two processes from dropping each other's costs,
 * so a process that was stopped while it held the lock is not waited for. */
static void try_to_lock(int folder)
{
    for (int i = 0; i < LOCK_TRIES && flock(folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK; i++)
        (void)nanosleep(&(struct timespec){.tv_nsec = LOCK_NAP_NS}, NULL);
}

/* Launches measure no overheads and no latencies, which another process may have calibrated meanwhile. */
static void keep_calibration(const spl_machine *saved, spl_machine *merged)
{
    merged->overheads = saved->overheads;
    merged->h2d.latency_us = saved->h2d.latency_us;
    merged->d2h.latency_us = saved->d2h.latency_us;
    merged->peer.latency_us = saved->peer.gb_per_s > 0 ? saved->peer.latency_us : merged->peer.latency_us;
    memcpy(merged->source, saved->source, sizeof merged->source);
}

/* Ours go last, so that theirs are forgotten first. But what spl_measure() found never gives way to a sample. */
static spl_status merge_costs(const spli_learned *theirs, const spli_learned *ours, spli_learned **merged)
{
    spl_status status = SPL_OK;
    for (size_t i = 0; i < spli_learned_count(theirs) && status == SPL_OK; i++)
        if (!spli_learned_find(ours, spli_learned_at(theirs, i)->identity))
            status = spli_learned_add(merged, spli_learned_at(theirs, i));
    for (size_t i = 0; i < spli_learned_count(ours) && status == SPL_OK; i++) {
        const spli_measured *our = spli_learned_at(ours, i);
        const spli_measured *their = spli_learned_find(theirs, our->identity);
        const bool gives_way = their && their->origin == SPLI_FROM_MEASURE && our->origin != SPLI_FROM_MEASURE;
        status = spli_learned_add(merged, gives_way ? their : our);
    }
    return status;
}

static spl_machine *find(const spli_devices *devices)
{
    spli_error before;
    spli_error_keep(&before);
    spli_cache_location at;
    spl_machine *saved = spli_cache_locate(devices, &at) ? load(spli_weakest_device(devices), &at) : NULL;
    spli_error_restore(&before);
    return saved;
}

static const char of_one_gpu[] = "; that is for one GPU, and how several work together is guessed";

/* `machine` is that of the weakest GPU alone, which may have learned more since the list's was saved. */
static spl_status extend_to_several(const spli_devices *devices, bool use_cache, spl_machine **machine)
{
    spl_machine *alone = *machine;
    const size_t length = strnlen(alone->source, sizeof alone->source - sizeof of_one_gpu);
    memcpy(alone->source + length, of_one_gpu, sizeof of_one_gpu);
    spl_status status = spli_guess_for_devices(devices, alone);
    spl_machine *saved = status == SPL_OK && use_cache ? find(devices) : NULL;
    if (!saved)
        return status;
    if (strstr(saved->source, of_one_gpu))
        keep_calibration(alone, saved);
    spli_learned *merged = NULL;
    status = merge_costs(alone->learned, saved->learned, &merged);
    free(saved->learned);
    saved->learned = merged;
    spl_machine_destroy(alone);
    *machine = saved;
    return status;
}

static void take_least(int64_t *figure, int64_t value, bool is_first)
{
    if (value > 0 && (is_first || value < *figure))
        *figure = value;
}

/* These depend on the devices and the process, not on what some other process saved. */
static void take_attributes(const spli_devices *devices, spl_machine *machine)
{
    for (uint32_t g = 0; g < devices->count; g++) {
        const spli_device *gpu = devices->at[g];
        take_least(&machine->sms, gpu->sms, !g);
        take_least(&machine->threads_per_sm, gpu->threads_per_sm, !g);
        take_least(&machine->blocks_per_sm, gpu->blocks_per_sm, !g);
        take_least(&machine->shared_bytes_per_sm, gpu->shared_bytes_per_sm, !g);
        take_least(&machine->memory_bytes, gpu->memory_bytes, !g);
        take_least(&machine->copy_engines, gpu->copy_engines > 1 ? 2 : 1, !g);
    }
    const spl_machine *usual = spli_builtin_machine(NULL);
    machine->host_threads = spli_min(spli_usable_cores(), SPLI_MAX_HOST_THREADS);
    machine->staging_threads = spli_max(1, spli_min(machine->host_threads * 3 / 4, 12)); /* some cores must issue */
    machine->staging_bytes = usual->staging_bytes;
}

spl_status spli_first_machine(const spli_devices *devices, bool use_cache, spl_machine **machine)
{
    const spli_devices alone = {.count = 1, .at = {spli_weakest_device(devices)}};
    *machine = use_cache ? find(&alone) : NULL;
    spl_status status = *machine ? SPL_OK : spli_guess_machine(alone.at[0], machine);
    if (status == SPL_OK && devices->count > 1)
        status = extend_to_several(devices, use_cache, machine);
    if (status == SPL_OK)
        take_attributes(devices, *machine);
    return status;
}

static void merge_and_save(const spli_device *gpu, const spl_machine *machine, const spli_cache_location *at,
                           bool keeps_calibration)
{
    struct stat about;
    if (stat(at->file, &about) == 0 && !S_ISREG(about.st_mode))
        return; /* writing to a pipe could block for ever */
    spl_machine merged = *machine;
    merged.learned = NULL;
    spl_machine *saved = load(gpu, at);
    if (saved && keeps_calibration)
        keep_calibration(saved, &merged);
    if (merge_costs(saved ? saved->learned : NULL, machine->learned, &merged.learned) == SPL_OK)
        (void)spl_machine_save_file(&merged, at->file);
    free(merged.learned);
    spl_machine_destroy(saved);
}

static void save(const spli_device *gpu, const spl_machine *machine, spli_cache_location at, bool keeps_calibration)
{
    const int folder = open_folder(at.folder);
    if (folder < 0)
        return;
    spli_error before;
    spli_error_keep(&before);
    try_to_lock(folder);
    merge_and_save(gpu, machine, &at, keeps_calibration);
    (void)flock(folder, LOCK_UN); /* closing is not enough if another thread has forked meanwhile */
    (void)close(folder);
    spli_error_restore(&before);
}

void spli_cache_save(const spli_devices *devices, const spl_machine *machine)
{
    spli_cache_location at;
    if (spli_cache_locate(devices, &at))
        save(spli_weakest_device(devices), machine, at, false);
}

void spli_cache_update(const spli_devices *devices, const spl_machine *machine, const spli_cache_location *at)
{
    save(spli_weakest_device(devices), machine, *at, true);
}
