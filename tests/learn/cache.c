#include "learn/cache.h"

#include <sched.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "machine/machine.h"
#include "support/suite.h"

static const spli_device gpu = {.name = "NVIDIA H100/PCIe", .sms = 114, .copy_engines = 3, .memory_bytes = 1 << 30};
static const spli_devices one_gpu = {.count = 1, .at = {&gpu}};
static const char *const saved_file = "deep/cache/streamplan/NVIDIA-H100-PCIe-114sm.json";

/* Works in the test's own empty folder, which also stands for the home folder. */
static void enter_folder(void)
{
    char folder[256];
    char cache[300];
    (void)snprintf(folder, sizeof folder, "%s", getenv("XDG_CACHE_HOME"));
    (void)snprintf(cache, sizeof cache, "%s/deep/cache", folder);
    ck_assert_int_eq(chdir(folder), 0);
    ck_assert_int_eq(setenv("XDG_CACHE_HOME", cache, 1), 0);
    ck_assert_int_eq(setenv("HOME", folder, 1), 0);
}

static spl_machine *first_machine(const spli_device *model, bool use_cache)
{
    spl_machine *machine = NULL;
    assert_ok(spli_first_machine(&(spli_devices){.count = 1, .at = {model}}, use_cache, &machine));
    return machine;
}

static void save_one_cost(uint64_t identity)
{
    spl_machine *machine = first_machine(&gpu, false);
    machine->h2d = (spli_link){12, 11, 1};
    machine->host_threads = 200;
    assert_ok(spli_learned_add(&machine->learned, &(spli_measured){.identity = identity, .ns = 7}));
    spli_cache_save(&one_gpu, machine);
    spl_machine_destroy(machine);
}

static size_t costs_found(const spli_device *model, bool use_cache)
{
    spl_machine *machine = first_machine(model, use_cache);
    const size_t count = spli_learned_count(machine->learned);
    ck_assert_double_eq(machine->h2d.gb_per_s, count ? 12 : spli_builtin_machine("h100")->h2d.gb_per_s);
    ck_assert_int_ne(machine->host_threads, 200);
    spl_machine_destroy(machine);
    return count;
}

static void write_text(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    ck_assert_int_ge(fputs(text, file), 0);
    ck_assert_int_eq(fclose(file), 0);
}

START_TEST(a_new_gpu_gets_its_attributes_over_a_guess)
{
    spl_machine *machine = first_machine(&gpu, false);
    ck_assert_str_eq(machine->name, gpu.name);
    assert_contains(machine->source, "h100");
    ck_assert_int_eq(machine->sms, 114);
    ck_assert_int_eq(machine->copy_engines, 2);
    ck_assert_int_eq(machine->threads_per_sm, 2048);
    ck_assert_int_eq(machine->memory_bytes, 1 << 30);
    spl_machine_destroy(machine);

    const spli_device other = {.name = "RTX A1000", .sms = 18, .memory_clock_khz = 6000000, .memory_bus_bits = 128};
    machine = first_machine(&other, false);
    ck_assert_int_eq(machine->sms, 18);
    ck_assert_int_eq(machine->copy_engines, 1);
    ck_assert_double_eq(machine->device_gb_per_s, 192);
    spl_machine_destroy(machine);
}
END_TEST

START_TEST(threads_follow_the_cpu_affinity)
{
    if (ran_in_own_process(0))
        return;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    spl_machine *machine = first_machine(&gpu, false);
    ck_assert_int_eq(machine->host_threads, 1);
    ck_assert_int_eq(machine->staging_threads, 1);
    spl_machine_destroy(machine);
}
END_TEST

START_TEST(a_saved_machine_is_found_for_its_model_alone)
{
    if (ran_in_own_process(0))
        return;
    enter_folder();
    save_one_cost(1);
    ck_assert_int_eq(access(saved_file, R_OK), 0);
    ck_assert_uint_eq(costs_found(&gpu, true), 1);
    ck_assert_uint_eq(costs_found(&gpu, false), 0);
    spli_device slice = gpu;
    slice.sms = 14;
    ck_assert_uint_eq(costs_found(&slice, true), 0);
}
END_TEST

START_TEST(a_relative_cache_folder_gives_way_to_the_home_folder)
{
    if (ran_in_own_process(0))
        return;
    enter_folder();
    ck_assert_int_eq(setenv("XDG_CACHE_HOME", "relative", 1), 0);
    save_one_cost(1);
    ck_assert_int_eq(access(".cache/streamplan/NVIDIA-H100-PCIe-114sm.json", R_OK), 0);
    ck_assert_int_eq(unsetenv("HOME"), 0);
    save_one_cost(2);
    ck_assert_uint_eq(costs_found(&gpu, true), 0);
    ck_assert_int_ne(access("relative", F_OK), 0);
}
END_TEST

START_TEST(a_damaged_file_is_ignored_silently_and_then_replaced)
{
    if (ran_in_own_process(0))
        return;
    enter_folder();
    const char *const damage[] = {"", "{\"streamplan\": 1, \"na", "{\"streamplan\": 1, \"h2d\": {\"gb_per_s\": 0}}",
                                  "{\"streamplan\": 1, \"name\": \"other\", \"h2d\": {\"gb_per_s\": 3}}"};
    save_one_cost(1);
    for (size_t i = 0; i < 4; i++) {
        write_text(saved_file, damage[i]);
        ck_assert_uint_eq(costs_found(&gpu, true), 0);
        save_one_cost(1);
        ck_assert_uint_eq(costs_found(&gpu, true), 1);
    }
    ck_assert_str_eq(spl_error(), "");
}
END_TEST

START_TEST(a_cache_that_cannot_be_written_neither_fails_nor_blocks)
{
    if (ran_in_own_process(0))
        return;
    enter_folder();
    write_text("deep", "a file where the folder should be");
    save_one_cost(1);
    ck_assert_uint_eq(costs_found(&gpu, true), 0);
    ck_assert_int_eq(remove("deep"), 0);
    save_one_cost(1);
    ck_assert_int_eq(remove(saved_file), 0);
    ck_assert_int_eq(mkfifo(saved_file, S_IRWXU), 0);
    save_one_cost(1);
    ck_assert_uint_eq(costs_found(&gpu, true), 0);
    ck_assert_str_eq(spl_error(), "");
}
END_TEST

/* The library waits only so long for the lock. With this set it waits for good, so a slow disk cannot fail a test. */
static bool patient;

int __real_flock(int file, int operation);
int __wrap_flock(int file, int operation)
{
    return __real_flock(file, patient ? operation & ~LOCK_NB : operation);
}

START_TEST(processes_that_save_at_once_keep_each_others_costs)
{
    enum { PROCESSES = 3 };
    if (ran_in_own_process(0))
        return;
    enter_folder();
    spl_machine *machine = first_machine(&gpu, true);
    machine->h2d = (spli_link){12, 11, 1};
    for (uint64_t i = 0; i < PROCESSES; i++) {
        if (fork() == 0) {
            patient = true;
            const spl_status status = spli_learned_add(&machine->learned, &(spli_measured){.identity = i});
            spli_cache_save(&one_gpu, machine);
            _exit((int)status);
        }
    }
    for (int i = 0; i < PROCESSES; i++) {
        int status = -1;
        ck_assert_int_gt(wait(&status), 0);
        ck_assert_int_eq(status, 0);
    }
    ck_assert_uint_eq(costs_found(&gpu, true), PROCESSES);
    spl_machine_destroy(machine);
}
END_TEST

START_TEST(the_first_releases_guess_gives_way_but_its_calibration_stands)
{
    if (ran_in_own_process(0))
        return;
    enter_folder();
    save_one_cost(1);
    for (int is_calibrated = 0; is_calibrated < 2; is_calibrated++) {
        char text[512];
        (void)snprintf(text, sizeof text,
                       "{\"streamplan\": 1, \"name\": \"%s\", \"source\": \"%s\", \"h2d\": {\"gb_per_s\": 12},"
                       "\"learned\": [{\"identity\": \"00000000000000a1\", \"cost_us\": 7}]}",
                       gpu.name,
                       is_calibrated ? "calibrated: links, memcpy and call overheads measured"
                                     : "not calibrated: this device's attributes over the built-in h200");
        write_text(saved_file, text);
        spl_machine *machine = first_machine(&gpu, true);
        ck_assert_double_eq(machine->h2d.gb_per_s, is_calibrated ? 12 : spli_builtin_machine("h100")->h2d.gb_per_s);
        ck_assert_int_eq(spli_learned_find(machine->learned, 0xa1)->ns, 7000);
        spl_machine_destroy(machine);
    }
}
END_TEST

static spl_machine *machine_of(spli_devices devices, bool use_cache)
{
    spl_machine *machine = NULL;
    assert_ok(spli_first_machine(&devices, use_cache, &machine));
    spli_fit_to_devices(&devices, machine);
    return machine;
}

static spl_machine guess_for(const spli_device *first, const spli_device *second, bool has_peer_access)
{
    spl_machine *machine = machine_of((spli_devices){2, {first, second}, {0, first != second}, has_peer_access}, false);
    const spl_machine copy = *machine;
    spl_machine_destroy(machine);
    return copy;
}

START_TEST(several_gpus_are_guessed_as_the_weakest_and_entries_of_one_share_its_link)
{
    const spli_device h100 = {.name = "NVIDIA H100 80GB HBM3",
                              .sms = 132,
                              .clock_khz = 1980000,
                              .memory_bytes = 80 << 20,
                              .copy_engines = 2,
                              .pcie = {5, 16}};
    const spli_device l4 = {.name = "NVIDIA L4",
                            .sms = 58,
                            .clock_khz = 2040000,
                            .memory_bytes = 24 << 20,
                            .copy_engines = 1,
                            .pcie = {4, 16}};
    spli_device other = h100;
    spl_machine m = guess_for(&h100, &other, true);
    ck_assert(m.gpus == 2 && m.peer.gb_per_s == 360 && m.host_gb_per_s == 0 && m.h2d.gb_per_s == 55.2);
    ck_assert_double_eq(guess_for(&h100, &other, false).peer.gb_per_s, 0);
    other.pcie.lanes = 8;
    ck_assert_double_eq(guess_for(&h100, &other, true).h2d.gb_per_s, 55.5 / 2);
    other = gpu;
    ck_assert_double_eq(guess_for(&gpu, &other, true).peer.gb_per_s, 55.2);

    m = guess_for(&h100, &l4, true);
    ck_assert_str_eq(m.name, l4.name);
    ck_assert(m.sms == 58 && m.memory_bytes == 24 << 20 && m.copy_engines == 1 && m.peer.gb_per_s == 26);
    m = guess_for(&h100, &h100, true);
    ck_assert(m.host_gb_per_s == 55.3 && m.memory_bytes == 40 << 20 && m.peer.gb_per_s == m.device_gb_per_s / 2);
}
END_TEST

START_TEST(several_gpus_start_from_what_one_has_taught_and_keep_their_figures_apart)
{
    if (ran_in_own_process(0))
        return;
    enter_folder();
    const spli_devices two = {2, {&gpu, &gpu}, {0, 1}, true};
    save_one_cost(1);
    spl_machine *machine = machine_of(two, true);
    ck_assert(machine->h2d.gb_per_s == 12 && spli_learned_count(machine->learned) == 1);
    machine->h2d.gb_per_s = machine->h2d.duplex_gb_per_s = 9;
    machine->peer.gb_per_s = 7;
    machine->host_gb_per_s = 15;
    assert_ok(spli_learned_add(&machine->learned, &(spli_measured){.identity = 2, .ns = 7}));
    spli_cache_save(&two, machine);
    spl_machine_destroy(machine);
    ck_assert_uint_eq(costs_found(&gpu, true), 1);

    save_one_cost(3);
    machine = machine_of(two, true);
    ck_assert(machine->h2d.gb_per_s == 9 && machine->peer.gb_per_s == 7 && machine->host_gb_per_s == 15);
    ck_assert_uint_eq(spli_learned_count(machine->learned), 3);
    spl_machine_destroy(machine);
    const spli_devices others[] = {{2, {&gpu, &gpu}, {0, 0}, true}, {2, {&gpu, &gpu}, {0, 1}, false}, one_gpu};
    for (int i = 0; i < 3; i++) {
        machine = machine_of(others[i], true);
        ck_assert(machine->h2d.gb_per_s == 12 && machine->gpus == others[i].count);
        ck_assert_int_eq(machine->peer.gb_per_s > 0, i != 1);
        spl_machine_destroy(machine);
    }
}
END_TEST

/* Release 0.1.0 knows none of the keys for several GPUs. */
START_TEST(one_gpu_keeps_the_peer_link_of_its_built_in_and_its_file_says_nothing_of_it)
{
    if (ran_in_own_process(0))
        return;
    enter_folder();
    spl_machine *machine = machine_of(one_gpu, true);
    ck_assert_double_eq(machine->peer.gb_per_s, 360);
    spli_cache_save(&one_gpu, machine);
    spl_machine_destroy(machine);
    char text[4096] = "";
    FILE *file = fopen(saved_file, "re");
    ck_assert(file && fread(text, 1, sizeof text - 1, file) && !fclose(file));
    ck_assert(!strstr(text, "peer") && !strstr(text, "gpus") && !strstr(text, "host_gb_per_s"));
}
END_TEST

SUITE(one_gpu_keeps_the_peer_link_of_its_built_in_and_its_file_says_nothing_of_it,
      several_gpus_are_guessed_as_the_weakest_and_entries_of_one_share_its_link,
      several_gpus_start_from_what_one_has_taught_and_keep_their_figures_apart,
      the_first_releases_guess_gives_way_but_its_calibration_stands, a_new_gpu_gets_its_attributes_over_a_guess,
      threads_follow_the_cpu_affinity, a_saved_machine_is_found_for_its_model_alone,
      a_relative_cache_folder_gives_way_to_the_home_folder, a_damaged_file_is_ignored_silently_and_then_replaced,
      a_cache_that_cannot_be_written_neither_fails_nor_blocks, processes_that_save_at_once_keep_each_others_costs)
