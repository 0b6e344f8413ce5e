/* Random sequences over graphs that share kept data, byte for byte against a serial interpreter.
 * STREAMPLAN_TEST_SEQUENCES and STREAMPLAN_TEST_SEED set how many, and the first. A count of 1 prints what it does. */
#include <inttypes.h>
#include <stdlib.h>

#include "support/random/scheduler.h"
#include "support/random/sequence.h"

enum { STEPS = 30, MOST_TASKS = 60 };
enum { QUICK_SEQUENCES = CASES(102, 30), SPREAD_SEQUENCES = CASES(24, 8) };

static uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

/* Gives a digest of all that the driver did. */
static uint64_t run_sequence(world *w, uint64_t seed, sequence_settings *settings, bool has_gpus)
{
    attributes_reset();
    if (has_gpus)
        world_choose_gpus(w, seed);
    w->is_model = seed % 3 == 0;
    for (uint64_t script_seed = seed << 8U; world_start(w, script_seed, false), w->script.task_count > MOST_TASKS;)
        script_seed++;
    sim_seed(seed);
    suite_note_seed(seed);
    scheduler_begin(seed);
    const char *complaint = sequence_run(w, seed, settings);
    scheduler_end();
    if (complaint || sim_misuse())
        ck_abort_msg("seed %" PRIu64 ": %s", seed, complaint ? complaint : sim_misuse());
    const uint64_t digest = sim_digest();
    sim_reset();
    return digest;
}

static sequence_counts run_sequences(uint64_t count, bool has_gpus)
{
    const uint64_t first = setting("STREAMPLAN_TEST_SEED", 1);
    sequence_settings settings = {.steps = STEPS, .log = count == 1 ? stdout : NULL};
    world *w = world_create();
    w->has_automatic = true;
    for (uint64_t seed = first; seed < first + count; seed++)
        (void)run_sequence(w, seed, &settings, has_gpus);
    world_destroy(w);
    const sequence_counts *reached = &settings.reached;
    printf("%s: %d launches; %d with resident data, %d leaving it written, %d prefetching, %d spilling, %d replayed; "
           "%d on several GPUs; %d losses\n",
           suite_test_name(), reached->launches, reached->with_resident, reached->with_owed, reached->with_prefetched,
           reached->with_spill, reached->replays, reached->spread, reached->losses);
    return *reached;
}

START_TEST(random_sequences_over_kept_data_give_the_serial_bytes)
{
    const uint64_t count = setting("STREAMPLAN_TEST_SEQUENCES", QUICK_SEQUENCES);
    const sequence_counts reached = run_sequences(count, false);
    ck_assert(count < QUICK_SEQUENCES || (reached.losses && reached.with_prefetched && reached.with_spill));
}
END_TEST

START_TEST(random_sequences_on_several_gpus_give_the_serial_bytes)
{
    const uint64_t count = setting("STREAMPLAN_TEST_SEQUENCES", SPREAD_SEQUENCES);
    const sequence_counts reached = run_sequences(count, true);
    ck_assert(count < SPREAD_SEQUENCES || (reached.spread && reached.with_owed));
}
END_TEST

START_TEST(a_sequence_is_repeatable_from_its_seed)
{
    if (skips_without(scheduler_is_used(), "the simulated driver, and threads that take turns"))
        return;
    sequence_settings settings = {.steps = STEPS};
    world *w = world_create();
    w->has_automatic = true;
    for (uint64_t seed = 1; seed <= 5; seed++) {
        const uint64_t digest = run_sequence(w, seed, &settings, false);
        ck_assert_uint_eq(run_sequence(w, seed, &settings, false), digest);
    }
    world_destroy(w);
}
END_TEST

SUITE(random_sequences_over_kept_data_give_the_serial_bytes, random_sequences_on_several_gpus_give_the_serial_bytes,
      a_sequence_is_repeatable_from_its_seed)
