#include "cuda/launch/sampler.h"

#include "cuda/graphs/replay.h"

typedef struct spli_sample {
    spli_timer timer;
    const spl_plan *plan;
    int64_t ticket;
} sample;

static int64_t replay_gain_ns(const spli_executable *executable, int64_t ticket)
{
    const spl_plan *plan = executable->plan;
    if (!executable->replay || ticket == 1)
        return 0;
    return spli_max(1, plan->first_ns - plan->makespan_ns);
}

static void destroy(sample *destroyed)
{
    spli_timer_free(&destroyed->timer);
    free(destroyed);
}

spli_timer *spli_sampler_choose(spli_sampler *sampler, const spli_executable *executable)
{
    const int64_t ticket = sampler->history->last_ticket + 1;
    const spli_next_launch launch = {.plan = executable->plan,
                                     .ns = sampler->launch_ns ? sampler->launch_ns : executable->plan->makespan_ns,
                                     .lost_ns = replay_gain_ns(executable, ticket),
                                     .doubt = sampler->doubt};
    spli_window window;
    if (sampler->sample || (launch.lost_ns && spli_replays_always(executable->replay)) ||
        !spli_shared_machine_wants(sampler->machine, launch, &window))
        return NULL;
    sample *made = spli_allocate(1, sizeof *made);
    if (!made)
        return NULL;
    *made = (sample){.plan = executable->plan, .ticket = ticket};
    if (spli_timer_init_sample(sampler->events, executable->plan, window, &made->timer) != SPL_OK) {
        destroy(made);
        return NULL;
    }
    sampler->sample = made;
    return &made->timer;
}

static void teach(const spli_sampler *sampler, sample *ended, const spli_cost *costs, const uint8_t *host_kinds)
{
    spli_timer *timer = &ended->timer;
    const spli_measurement measurement = {.spans = timer->spans,
                                          .issue_ns = timer->issue_ns,
                                          .host_kinds = host_kinds,
                                          .first_launch = ended->ticket == 1,
                                          .steps = timer->window.all,
                                          .is_sample = true};
    spli_error before;
    spli_error_keep(&before);
    if (spli_timer_read(timer) == SPL_OK)
        spli_shared_machine_observe(sampler->machine, ended->plan, &measurement, costs);
    spli_error_restore(&before);
}

void spli_sampler_collect(spli_sampler *sampler, const spli_cost *costs, const uint8_t *host_kinds)
{
    sample *timed = sampler->sample;
    if (!timed)
        return;
    const spli_history *history = sampler->history;
    pthread_mutex_lock(&history->queue->lock);
    const bool has_ended = spli_ticket_has_ended(history, timed->ticket);
    /* A run remembers only its latest failure, so any that is not older than the launch counts. */
    const bool may_have_failed = history->failure.status != SPL_OK && history->last_failed >= timed->ticket;
    pthread_mutex_unlock(&history->queue->lock);
    if (!has_ended)
        return;
    sampler->sample = NULL;
    if (!may_have_failed && !timed->timer.is_spoiled) {
        teach(sampler, timed, costs, host_kinds);
        sampler->has_taught = true;
    }
    destroy(timed);
}

void spli_sampler_cancel(spli_sampler *sampler)
{
    destroy(atomic_exchange(&sampler->sample, NULL));
}
