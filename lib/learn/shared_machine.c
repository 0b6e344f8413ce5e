#include "learn/shared_machine.h"

#include "learn/rates.h"
#include "learn/tasks.h"

enum { LEAST_LINK_NS = 70000 }; /* a plan that copies for less shows no rate */

spl_status spli_shared_machine_init(spli_shared_machine *shared, const spl_context_desc *desc,
                                    const spli_devices *devices)
{
    const bool caches = !desc->machine && !(desc->flags & SPL_NO_CACHE);
    *shared =
        (spli_shared_machine){.devices = *devices, .stands = desc->machine != NULL, .rate_checks = SPLI_RECENT_SAMPLES};
    pthread_mutex_init(&shared->lock, NULL);
    const spl_status status = desc->machine ? spli_machine_copy(desc->machine, &shared->machine)
                                            : spli_first_machine(devices, caches, &shared->machine);
    spli_saver_init(&shared->saver, shared->machine, caches ? &shared->devices : NULL);
    if (status != SPL_OK)
        return status;
    spl_machine *machine = shared->machine;
    spli_fit_to_devices(devices, machine);
    machine->lock = &shared->lock;
    if (desc->staging_bytes)
        machine->staging_bytes = (int64_t)desc->staging_bytes;
    if (desc->threads) {
        machine->host_threads = (int64_t)desc->threads;
        machine->staging_threads = spli_min(machine->host_threads, SPLI_MAX_STAGING_THREADS);
    }
    return SPL_OK;
}

void spli_shared_machine_free(spli_shared_machine *shared)
{
    spli_saver_free(&shared->saver);
    spl_machine_destroy(shared->machine);
    pthread_mutex_destroy(&shared->lock);
}

spl_machine spli_shared_machine_figures(spli_shared_machine *shared)
{
    pthread_mutex_lock(&shared->lock);
    spl_machine figures = *shared->machine;
    pthread_mutex_unlock(&shared->lock);
    figures.learned = NULL;
    figures.lock = NULL;
    return figures;
}

spl_status spli_shared_machine_copy(spli_shared_machine *shared, const spl_machine *figures, spl_machine **copy)
{
    spl_machine machine = *figures;
    pthread_mutex_lock(&shared->lock);
    machine.learned = shared->machine->learned;
    const spl_status status = spli_machine_copy(&machine, copy);
    pthread_mutex_unlock(&shared->lock);
    return status;
}

spli_doubt spli_shared_machine_estimate(spli_shared_machine *shared, const spli_program *program,
                                        const int *blocks_per_sm, spli_cost *costs)
{
    spli_doubt greatest = SPLI_SURE;
    pthread_mutex_lock(&shared->lock);
    for (uint32_t t = 0; t < program->tasks.count; t++) {
        const uint32_t work = program->tasks.at[t].work;
        if (work == SPLI_NONE)
            continue;
        const spli_measured *basis = NULL;
        costs[work] = spli_estimate_from(shared->machine, program, t, blocks_per_sm[work], &basis);
        if (basis && !shared->stands)
            spli_learned_keep(shared->machine->learned, basis);
        const spli_doubt doubt = spli_doubt_of(program, t, basis);
        greatest = doubt > greatest ? doubt : greatest;
    }
    pthread_mutex_unlock(&shared->lock);
    return greatest;
}

/* The first step from `start` on, and round again, whose cost is in so much doubt; else `start`. */
static uint32_t next_in_doubt(spli_shared_machine *shared, const spl_plan *plan, uint32_t start, spli_doubt least)
{
    uint32_t found = SPLI_NONE;
    pthread_mutex_lock(&shared->lock);
    for (size_t i = 0; found == SPLI_NONE && i < plan->steps.count; i++) {
        const uint32_t s = (uint32_t)((start + i) % plan->steps.count);
        const spli_step *step = &plan->steps.at[s];
        if (spli_step_has_moves(step))
            continue;
        const spli_measured *basis = NULL;
        (void)spli_estimate_from(shared->machine, plan->program, step->task, 0, &basis);
        if (spli_doubt_of(plan->program, step->task, basis) >= least)
            found = s;
    }
    pthread_mutex_unlock(&shared->lock);
    return found == SPLI_NONE ? start : found;
}

static bool shows_rates(const spl_plan *plan)
{
    return spli_max(spli_busy_ns(plan, SPLI_UPLOAD), spli_busy_ns(plan, SPLI_DOWNLOAD)) >= LEAST_LINK_NS ||
           (spli_plan_gpu_count(plan) > 1 && spli_busy_ns(plan, SPLI_PEER_LINK) >= LEAST_LINK_NS);
}

bool spli_shared_machine_wants(spli_shared_machine *shared, spli_next_launch launch, spli_window *window)
{
    const spl_plan *plan = launch.plan;
    const spli_doubt doubt = launch.doubt;
    if (shared->stands || !plan->steps.count)
        return false;
    if (doubt == SPLI_SURE && shared->rate_checks > 0 && shows_rates(plan))
        launch.doubt = SPLI_UNSURE;
    if (!spli_earns_sample(&shared->budget, &launch))
        return false;
    uint32_t step = doubt == SPLI_UNKNOWN ? 0 : spli_wandering_step(&shared->budget, plan);
    if (doubt != SPLI_SURE && !spli_is_timed_whole(plan))
        step = next_in_doubt(shared, plan, step, doubt);
    *window = spli_window_around(plan, step);
    return true;
}

/* With the lock. A rate that differs gets the further samples that can change it, and no more, in case it is noisy. */
static bool observe_rates(spli_shared_machine *shared, const spl_machine *before, const spl_machine *seen)
{
    const spli_rates_news news = spli_observe_rates(shared->machine, &shared->recent_rates, *before, *seen);
    if (shared->rate_checks > 0)
        shared->rate_checks--;
    else if (news == SPLI_RATES_DIFFER)
        shared->rate_checks = SPLI_RECENT_SAMPLES - 1;
    if (news == SPLI_RATES_CHANGED)
        shared->figures_version++;
    return news == SPLI_RATES_CHANGED;
}

/* All but the changes themselves is worked out before the lock is taken. */
void spli_shared_machine_observe(spli_shared_machine *shared, const spl_plan *plan, const spli_measurement *sample,
                                 const spli_cost *costs)
{
    spli_spans spans;
    spli_found_costs findings = {0};
    if (spli_spans_create(plan, &shared->devices, sample, costs, &spans) == SPL_OK &&
        spli_find_costs(&spans, costs, &findings) == SPL_OK) {
        const spl_machine before = spli_shared_machine_figures(shared);
        spl_machine seen = before;
        if (shows_rates(plan))
            spli_learn_rates(&seen, &spans);
        pthread_mutex_lock(&shared->lock);
        bool changed = shows_rates(plan) && observe_rates(shared, &before, &seen);
        for (size_t f = 0; f < findings.count; f++)
            changed |= spli_observe_task(shared->machine, plan->program, &findings.at[f]);
        pthread_mutex_unlock(&shared->lock);
        if (changed)
            spli_save_later(&shared->saver);
    }
    spli_clear(&findings);
    spli_spans_free(&spans);
}

/* With the lock, after the application has had them measured. */
static void trust_rates(spli_shared_machine *shared)
{
    shared->recent_rates = (spli_recent_rates){0};
    shared->rate_checks = 0;
    shared->figures_version++;
}

spl_status spli_shared_machine_learn(spli_shared_machine *shared, const spl_plan *plan,
                                     const spli_measurement *measurement, spli_cost *costs)
{
    pthread_mutex_lock(&shared->lock);
    const spl_status status = spli_learn(shared->machine, &shared->devices, plan, measurement, costs);
    trust_rates(shared);
    shared->stands = false;
    pthread_mutex_unlock(&shared->lock);
    if (status == SPL_OK)
        spli_save_now(&shared->saver);
    return status;
}

void spli_shared_machine_adopt(spli_shared_machine *shared, const spl_machine *calibrated)
{
    pthread_mutex_lock(&shared->lock);
    spl_machine *machine = shared->machine;
    machine->h2d = calibrated->h2d;
    machine->d2h = calibrated->d2h;
    machine->peer = calibrated->peer;
    machine->host_gb_per_s = calibrated->host_gb_per_s;
    machine->thread_gb_per_s = calibrated->thread_gb_per_s;
    machine->staging_gb_per_s = calibrated->staging_gb_per_s;
    machine->overheads = calibrated->overheads;
    (void)snprintf(machine->source, sizeof machine->source,
                   "calibrated: links, memcpy and call overheads measured; the rest from the device's attributes "
                   "or estimated");
    trust_rates(shared);
    pthread_mutex_unlock(&shared->lock);
    spli_save_now(&shared->saver);
}
