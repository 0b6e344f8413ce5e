/* A sample of a task feeds up to three entries of the machine's table, each more general than the one before:
 *
 *     identity     the code, its sizes and its by-value arguments
 *     shape        the code and its sizes
 *     size class   the code, at sizes within one power of two
 *
 * An estimate takes the first that exists. So that values which never come back do not fill the table, a task gets
 * entries of its own only while the more general one has not proved to serve it. Take a kernel with a step counter:
 *
 *     step 1, 80 us    nothing is known: all three entries are made
 *     step 2, 81 us    the shape says 80, from one sample: an entry for step 2 is made too
 *     step 3, 79 us    the shape says 80, and has been right so far: no more entries
 *
 * If the argument is a count of iterations instead, the shape keeps being wrong, and each value gets its own entry. */
#include "learn/observe.h"

#include <math.h>

static bool has_proved_general(const spli_measured *entry, int64_t size)
{
    return entry->recent.count >= 2 && spli_class_of(entry->size) == spli_class_of(size) &&
           spli_recent_confirm(&entry->recent, SPLI_RECENT_SAMPLES, (double)entry->ns, SPLI_EVENT_NOISE_NS);
}

spli_doubt spli_doubt_of(const spli_program *program, uint32_t task, const spli_measured *basis)
{
    const spli_work *work = spli_work_of(program, task);
    if (!basis)
        return !work || work->cost_us >= 0 || program->tasks.at[task].empty ? SPLI_SURE : SPLI_UNKNOWN;
    if (basis->identity == work->identity)
        return spli_recent_confirm(&basis->recent, 1, (double)basis->ns, SPLI_EVENT_NOISE_NS) ? SPLI_SURE : SPLI_UNSURE;
    const int64_t size = basis->identity == work->shape ? basis->size : spli_task_size(program, task);
    return has_proved_general(basis, size) ? SPLI_SURE : SPLI_UNSURE;
}

/* `seen` may be of another size than the entry, which predicts `predicted_ns` for it. */
static bool add_sample(spli_measured *entry, const spli_measured *seen, int64_t predicted_ns)
{
    const double scale = entry->ns > 0 && predicted_ns > 0 ? (double)entry->ns / (double)predicted_ns : 1;
    double ns = (double)entry->ns;
    if (!spli_recent_add(&entry->recent, (double)seen->ns * scale, SPLI_EVENT_NOISE_NS, &ns))
        return false;
    entry->ns = llround(fmin(ns, SPLI_MAX_COST_US * 1000));
    if (entry->blocks == seen->blocks)
        entry->width = seen->width;
    return true;
}

/* Gives the sample to the entry of this key. If there is none, it makes one, given `may_add`. */
static bool feed(spl_machine *machine, uint64_t key, spli_measured seen, bool may_add)
{
    spli_measured *entry = spli_learned_edit(machine->learned, key);
    if (entry)
        return seen.recent.footing != SPLI_ONE_BOUND && add_sample(entry, &seen, entry->ns);
    seen.identity = key;
    return may_add && spli_learned_add(&machine->learned, &seen) == SPL_OK;
}

static bool feed_size_class(spl_machine *machine, const spli_program *program, uint32_t task, spli_measured seen)
{
    seen.identity = spli_class_key(seen.family, seen.size);
    seen.origin = SPLI_FROM_LAUNCHES;
    spli_measured *entry = spli_learned_edit(machine->learned, seen.identity);
    if (!entry)
        return spli_learned_add(&machine->learned, &seen) == SPL_OK;
    return seen.recent.footing != SPLI_ONE_BOUND &&
           add_sample(entry, &seen, spli_scaled_ns(machine, program, task, entry));
}

bool spli_observe_task(spl_machine *machine, const spli_program *program, const spli_finding *finding)
{
    const spli_work *work = spli_work_of(program, finding->task);
    const spli_measured *basis = NULL;
    const spli_cost estimate = spli_estimate_from(machine, program, finding->task, 0, &basis);
    if (estimate.source == SPLI_COST_GIVEN || (finding->is_bound && basis))
        return false;
    const bool is_served = spli_doubt_of(program, finding->task, basis) == SPLI_SURE &&
                           spli_agrees((double)finding->ns, (double)estimate.ns, SPLI_EVENT_NOISE_NS);
    /* Events cannot tell the two apart, and they make a very brief kernel look longer. */
    const int64_t ns =
        fabs((double)(finding->ns - estimate.ns)) <= SPLI_EVENT_NOISE_NS && !basis ? estimate.ns : finding->ns;
    const spli_measured seen = {
        .family = work->family,
        .ns = ns,
        .width = finding->width,
        .blocks = spli_max(0, work->blocks),
        .size = spli_task_size(program, finding->task),
        .origin = SPLI_FROM_ONE_LAUNCH,
        .recent = {{(float)ns}, 1, finding->is_bound ? SPLI_ONE_BOUND : SPLI_ONE_SAMPLE},
    };
    bool changed = feed(machine, work->identity, seen, !is_served);
    if (work->shape != work->identity)
        changed |= feed(machine, work->shape, seen, !is_served);
    return feed_size_class(machine, program, finding->task, seen) || changed;
}

static double *rate_of(spl_machine *machine, size_t index)
{
    /* cppcheck-suppress constVariable ; the caller writes through the result */
    double *const rates[SPLI_LEARNED_RATES] = {&machine->h2d.gb_per_s,    &machine->h2d.duplex_gb_per_s,
                                               &machine->d2h.gb_per_s,    &machine->d2h.duplex_gb_per_s,
                                               &machine->thread_gb_per_s, &machine->staging_gb_per_s,
                                               &machine->peer.gb_per_s,   &machine->host_gb_per_s};
    return rates[index];
}

/* A link's two rates change together, since most samples show only one and take the other in proportion. */
static void keep_duplex_share(spli_link *link, spli_link old)
{
    if (link->duplex_gb_per_s == old.duplex_gb_per_s)
        link->duplex_gb_per_s = spli_sane_rate(old.duplex_gb_per_s * (link->gb_per_s / old.gb_per_s));
    link->duplex_gb_per_s = fmin(link->duplex_gb_per_s, link->gb_per_s);
}

spli_rates_news spli_observe_rates(spl_machine *machine, spli_recent_rates *recent, spl_machine before,
                                   spl_machine seen)
{
    const spli_link h2d = machine->h2d;
    const spli_link d2h = machine->d2h;
    bool differ = false;
    bool changed = false;
    for (size_t r = 0; r < SPLI_LEARNED_RATES; r++) {
        if (*rate_of(&seen, r) == *rate_of(&before, r))
            continue;
        const double sample = 1 / *rate_of(&seen, r);
        double ns_a_byte = *rate_of(machine, r) > 0 ? 1 / *rate_of(machine, r) : 0; /* no bound takes no time */
        differ |= !spli_agrees(sample, ns_a_byte, 0);
        if (spli_recent_add(&recent->of[r], sample, 0, &ns_a_byte)) {
            *rate_of(machine, r) = spli_sane_rate(1 / ns_a_byte);
            changed = true;
        }
    }
    if (!changed)
        return differ ? SPLI_RATES_DIFFER : SPLI_RATES_AGREE;
    keep_duplex_share(&machine->h2d, h2d);
    keep_duplex_share(&machine->d2h, d2h);
    return SPLI_RATES_CHANGED;
}
