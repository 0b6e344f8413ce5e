/* The rates of the links and of staging, from the copies of one launch that are long enough to show them.
 *
 * Of several GPUs the slowest counts. A copy that is alone in its direction shows its link. Copies that run beside each
 * other show what the host can give, if they are slower than that. With links of 50 GB/s:
 *
 *     at once   each moves   so
 *     1         40 GB/s      the link is 40
 *     4         30           the host gives 120
 *     4         49           it gives at least 196
 *     4         55           the link is 55 */
#include "learn/rates.h"

#include <math.h>
#include <string.h>

enum {
    LEAST_COPY_BYTES = 2 << 20,    /* the events around a shorter copy hide its rate, ... */
    LEAST_COPY_NS = 35000,         /* ... unless the link is so slow that it takes this long */
    LEAST_STAGE_BYTES = 256 << 10, /* host clocks are finer */
    LEAST_ROW_BYTES = 16 << 10,    /* shorter rows may cost more than their bytes */
    LEAST_TOTAL_BYTES = 4 << 20
};
#define LEAST_DUPLEX_SHARE 0.4 /* of the rate alone. A link that only takes turns keeps a half */
#define CROWDED_SHARE 0.75     /* of the staging threads */
#define LONE_SHARE 0.85        /* a copy that shares its time with others, and keeps this much of it, is alone */
#define HELD_BACK_SHARE 0.9    /* of the link's rate */

/* Copies that moved `bytes` in `ns`. Their `company_ns` is the time that the other direction was busy too;
 * for staging, the time of all threads meanwhile. */
typedef struct {
    double bytes, ns, company_ns;
} traffic;

static void add(traffic *sum, double bytes, double ns, double company_ns)
{
    *sum = (traffic){sum->bytes + bytes, sum->ns + ns, sum->company_ns + company_ns};
}

static double clamp(double value, double least, double most)
{
    return fmin(fmax(value, least), most);
}

static double any_load(double load)
{
    return load > 0.5 ? 1 : 0;
}

static double whole_load(double load)
{
    return load;
}

static double equal_share(double load)
{
    return 1 / fmax(1, load);
}

static void weigh_steps_of_kind(spli_spans *spans, spli_step_kind kind)
{
    for (size_t i = 0; i < spans->count; i++)
        spans->weights[i] = spans->steps[i].kind == kind ? 1 : 0;
}

/* The bytes of a step that is one plain copy of at least `least` bytes; else 0. */
static double plain_bytes(const spli_spans *spans, size_t index, int64_t least)
{
    const spli_step *step = &spans->steps[index];
    if (step->count != 1 || step->method != SPLI_BY_COPY || spans->disturbed[index] ||
        spans->at[index].end_ns <= spans->at[index].start_ns)
        return 0;
    const spli_move *move = &spans->plan->moves.at[step->first];
    const int64_t bytes = move->bytes * move->rows * move->planes;
    return move->bytes >= LEAST_ROW_BYTES && bytes >= least ? (double)bytes : 0;
}

static bool is_pinned(const spli_spans *spans, const spli_step *step)
{
    const spli_move *move = &spans->plan->moves.at[step->first];
    const spli_place *host = step->kind == SPLI_STEP_H2D ? &move->from : &move->to;
    if (spli_memory_of(spans->plan, host)->kind == SPLI_STAGING_POOL)
        return true;
    const uint8_t kind = spans->measurement->host_kinds ? spans->measurement->host_kinds[host->buffer]
                                                        : spans->plan->program->buffers.at[host->buffer].host_kind;
    return kind == SPLI_HOST_PINNED || kind == SPLI_HOST_UNKNOWN;
}

/* The duplex rate over the rate alone. Two groups of copies give it if they differ enough in their company. */
static double duplex_share(const spli_link *link, traffic quiet, traffic busy)
{
    const double known = link->duplex_gb_per_s / link->gb_per_s;
    if (quiet.bytes < LEAST_TOTAL_BYTES || busy.bytes < LEAST_TOTAL_BYTES)
        return known;
    const double quiet_overlap = quiet.company_ns / quiet.ns;
    const double spread = busy.company_ns / busy.ns - quiet_overlap;
    if (spread < 0.3)
        return known;
    const double slope = (busy.bytes / busy.ns - quiet.bytes / quiet.ns) / spread;
    const double alone = quiet.bytes / quiet.ns - slope * quiet_overlap;
    return alone > 0 ? clamp(1 + slope / alone, LEAST_DUPLEX_SHARE, 1) : 1;
}

static double span_ns(const spli_spans *spans, size_t index)
{
    return (double)(spans->at[index].end_ns - spans->at[index].start_ns);
}

static double without_latency(double ns, double latency_us)
{
    return fmax(ns - latency_us * 1000, ns / 2);
}

/* Of one direction, by device. */
typedef struct {
    traffic quiet[SPLI_MAX_GPUS], busy[SPLI_MAX_GPUS];
    double bytes, shared_ns; /* of them all, where a moment counts once however many copies share it */
} link_copies;

/* Sorts the copies that show the link's rate into those that were alone in their direction, and the others. */
static void sort_copies(const spli_link *link, spli_spans *spans, spli_step_kind way, link_copies *lone,
                        link_copies *crowded)
{
    const bool has_several = spli_plan_gpu_count(spans->plan) > 1;
    if (has_several) {
        weigh_steps_of_kind(spans, way);
        spli_spans_integrate(spans, SPLI_ON_ALL_DEVICES, equal_share);
        memcpy(spans->shares, spans->sums, spans->count * sizeof *spans->sums);
    }
    weigh_steps_of_kind(spans, way == SPLI_STEP_H2D ? SPLI_STEP_D2H : SPLI_STEP_H2D);
    spli_spans_integrate(spans, SPLI_ON_ITS_DEVICE, any_load);
    const int64_t least_bytes = (int64_t)fmin(LEAST_COPY_BYTES, link->gb_per_s * LEAST_COPY_NS);
    for (size_t i = 0; i < spans->count; i++) {
        const spli_step *step = &spans->steps[i];
        const double bytes = step->kind == way ? plain_bytes(spans, i, least_bytes) : 0;
        if (bytes <= 0 || !is_pinned(spans, step))
            continue;
        const double overlap = spans->sums[i] / span_ns(spans, i);
        const double share = has_several ? spans->shares[i] / span_ns(spans, i) : 1;
        const double ns = without_latency(span_ns(spans, i), link->latency_us);
        link_copies *copies = share < LONE_SHARE ? crowded : lone;
        add(&(overlap < 0.5 ? copies->quiet : copies->busy)[spli_device_of(spans, i)], bytes, ns, overlap * ns);
        copies->bytes += bytes;
        copies->shared_ns += share * ns;
    }
}

static spli_link link_from(const spli_link *known, traffic quiet, traffic busy)
{
    const double share = duplex_share(known, quiet, busy);
    const double gb_per_s = spli_sane_rate((quiet.bytes + busy.bytes) /
                                           (quiet.ns + busy.ns - (1 - share) * (quiet.company_ns + busy.company_ns)));
    return (spli_link){gb_per_s, spli_sane_rate(share * gb_per_s), known->latency_us};
}

/* With a rate of 0 if no device shows one. Among devices that differ, the fast ones say nothing of the slowest. */
static spli_link slowest_link(const spli_link *known, const link_copies *copies, const spli_devices *devices)
{
    spli_link slowest = {0};
    uint32_t seen = 0;
    for (uint32_t d = 0; d < devices->count; d++) {
        if (copies->quiet[d].bytes + copies->busy[d].bytes < LEAST_TOTAL_BYTES)
            continue;
        const spli_link link = link_from(known, copies->quiet[d], copies->busy[d]);
        if (!seen++ || link.gb_per_s < slowest.gb_per_s)
            slowest = link;
    }
    const bool may_rise = seen == spli_distinct_devices(devices) || spli_devices_are_alike(devices);
    return may_rise || slowest.gb_per_s < known->gb_per_s ? slowest : *known;
}

/* What the host has been seen to give. */
typedef struct {
    double at_least, at_most;
} host_rates;

static void learn_link(spli_link *link, spli_spans *spans, spli_step_kind way, host_rates *host)
{
    link_copies lone = {0};
    link_copies crowded = {0};
    sort_copies(link, spans, way, &lone, &crowded);
    const spli_link alone = slowest_link(link, &lone, spans->devices);
    if (alone.gb_per_s > 0)
        *link = alone;
    const spli_link together = slowest_link(link, &crowded, spans->devices);
    host->at_least = fmax(host->at_least, alone.gb_per_s);
    if (together.gb_per_s == 0)
        return;
    const double total = spli_sane_rate(crowded.bytes / crowded.shared_ns);
    if (together.gb_per_s < HELD_BACK_SHARE * link->gb_per_s)
        host->at_most = fmin(host->at_most, fmax(total, alone.gb_per_s));
    else
        host->at_least = fmax(host->at_least, total);
    if (alone.gb_per_s == 0 && together.gb_per_s > link->gb_per_s)
        *link = together;
}

static void learn_links(spl_machine *machine, spli_spans *spans)
{
    host_rates host = {0, HUGE_VAL};
    learn_link(&machine->h2d, spans, SPLI_STEP_H2D, &host);
    learn_link(&machine->d2h, spans, SPLI_STEP_D2H, &host);
    if (isfinite(host.at_most))
        machine->host_gb_per_s = host.at_most;
    else if (machine->host_gb_per_s > 0)
        machine->host_gb_per_s = fmax(machine->host_gb_per_s, host.at_least);
}

/* A peer link may be so fast that events hide its rate even for long copies, or far slower than was guessed. So they
 * count if they take long enough, at either rate. */
static void learn_peer_link(spli_peer_link *link, const spli_spans *spans)
{
    traffic sent[SPLI_MAX_GPUS] = {0};
    double copies[SPLI_MAX_GPUS] = {0};
    for (size_t i = 0; i < spans->count; i++) {
        const double bytes = spans->steps[i].kind == SPLI_STEP_PEER ? plain_bytes(spans, i, LEAST_COPY_BYTES) : 0;
        if (bytes <= 0)
            continue;
        add(&sent[spli_device_of(spans, i)], bytes, without_latency(span_ns(spans, i), link->latency_us), 0);
        copies[spli_device_of(spans, i)]++;
    }
    double slowest = HUGE_VAL;
    for (uint32_t d = 0; d < spans->devices->count; d++)
        if (sent[d].bytes >= LEAST_TOTAL_BYTES &&
            fmax(sent[d].ns, sent[d].bytes / link->gb_per_s) >= copies[d] * LEAST_COPY_NS)
            slowest = fmin(slowest, sent[d].bytes / sent[d].ns);
    if (isfinite(slowest))
        link->gb_per_s = spli_sane_rate(slowest);
}

static void learn_staging(spl_machine *machine, spli_spans *spans)
{
    weigh_steps_of_kind(spans, SPLI_STEP_STAGE);
    spli_spans_integrate(spans, SPLI_ON_ALL_DEVICES, whole_load);
    const double threads = (double)spli_max(1, spans->plan->machine.staging_threads);
    traffic few = {0};
    traffic crowded = {0};
    for (size_t i = 0; i < spans->count; i++) {
        const spli_step *step = &spans->steps[i];
        const double bytes = step->kind == SPLI_STEP_STAGE ? plain_bytes(spans, i, LEAST_STAGE_BYTES) : 0;
        /* The first write to fresh memory pays for its pages, which later launches do not. */
        if (bytes <= 0 ||
            (spans->measurement->first_launch &&
             spli_memory_of(spans->plan, &spans->plan->moves.at[step->first].to)->kind == SPLI_HOST_BUFFERS))
            continue;
        const double ns = span_ns(spans, i);
        add(threads > 1 && spans->sums[i] >= CROWDED_SHARE * threads * ns ? &crowded : &few, bytes, ns, spans->sums[i]);
    }
    if (few.bytes >= LEAST_TOTAL_BYTES) {
        machine->thread_gb_per_s = spli_sane_rate(few.bytes / few.ns);
        machine->staging_gb_per_s = fmax(machine->staging_gb_per_s, machine->thread_gb_per_s * few.company_ns / few.ns);
    }
    if (crowded.bytes >= LEAST_TOTAL_BYTES) {
        machine->staging_gb_per_s = spli_sane_rate(crowded.bytes / crowded.ns * threads);
        machine->thread_gb_per_s =
            clamp(machine->thread_gb_per_s, crowded.bytes / crowded.ns, machine->staging_gb_per_s);
    }
}

void spli_learn_rates(spl_machine *machine, spli_spans *spans)
{
    learn_links(machine, spans);
    if (machine->peer.gb_per_s > 0)
        learn_peer_link(&machine->peer, spans);
    learn_staging(machine, spans);
}
