/* From the times of probes to a machine's figures. Of several GPUs, and of their pairs, the slowest counts. */
#include "cuda/calibrate/calibrate.h"

#include <math.h>

#include "cuda/calibrate/probes.h"
#include "machine/devices.h"

_Static_assert(2 * SPLI_PROBE_MEMBERS * SPLI_PROBE_SMALL_BYTES <= SPLI_LEAST_CALIBRATION_BYTES,
               "members lie apart within one long copy");

#define HELD_BACK_SHARE 0.9 /* of the links' rates together */

typedef struct {
    spl_status status;
    spli_rig rigs[SPLI_MAX_GPUS];
    uint32_t count;
    void (*progress)(double done, void *user);
    void *user;
    uint32_t probes_begun, most_probes;
} calibration;

static spli_timing run_probe(calibration *c, spli_rig *r, spli_probe probe)
{
    if (c->progress && c->status == SPL_OK)
        c->progress(++c->probes_begun / (c->most_probes + 1.0), c->user);
    return spli_time_probe(r, probe);
}

static void set_rate(double *gb_per_s, size_t bytes, double ns)
{
    if (ns > 0)
        *gb_per_s = spli_sane_rate((double)bytes / ns);
}

/* The time of one of `count` items, less a part that another figure covers. */
static void set_time(double *us, double ns, size_t count, double covered_us)
{
    const double each_us = fmin(ns / (double)count / 1000, 1e6);
    if (ns > 0)
        *us = fmax(each_us - covered_us, each_us / 10);
}

static void set_link(spli_link *link, const spli_rig *r, bool duplex, const spli_timing *alone,
                     const spli_timing *together, const spli_timing *small)
{
    set_rate(&link->gb_per_s, r->bytes, alone->gpu_ns);
    set_rate(&link->duplex_gb_per_s, r->bytes, together->gpu_ns);
    link->duplex_gb_per_s = duplex ? fmin(link->duplex_gb_per_s, link->gb_per_s) : link->gb_per_s;
    set_time(&link->latency_us, small->gpu_ns, SPLI_PROBE_CHAIN, SPLI_PROBE_SMALL_BYTES / link->gb_per_s / 1000);
}

static void set_figures(spl_machine *machine, const spli_rig *r, const spli_timing *t)
{
    const bool duplex = machine->copy_engines > 1;
    set_link(&machine->h2d, r, duplex, &t[SPLI_PROBE_UPLOAD], &t[SPLI_PROBE_DUPLEX_UPLOAD],
             &t[SPLI_PROBE_SMALL_UPLOADS]);
    set_link(&machine->d2h, r, duplex, &t[SPLI_PROBE_DOWNLOAD], &t[SPLI_PROBE_DUPLEX_DOWNLOAD],
             &t[SPLI_PROBE_SMALL_DOWNLOADS]);

    spli_overheads *o = &machine->overheads;
    set_time(&o->launch_us, t[SPLI_PROBE_KERNELS].issue_ns, SPLI_PROBE_CHAIN, 0);
    set_time(&o->copy_issue_us, (t[SPLI_PROBE_SMALL_UPLOADS].issue_ns + t[SPLI_PROBE_SMALL_DOWNLOADS].issue_ns) / 2,
             SPLI_PROBE_CHAIN, 0);
    set_time(&o->event_us, t[SPLI_PROBE_WAITS].issue_ns, SPLI_PROBE_CHAIN, o->launch_us);
    set_time(&o->kernel_gap_us, t[SPLI_PROBE_KERNELS].gpu_ns, SPLI_PROBE_CHAIN, 0);
    set_time(&o->wait_us, t[SPLI_PROBE_WAITS].gpu_ns, SPLI_PROBE_CHAIN, o->kernel_gap_us);
    set_time(&o->gather_copy_us, t[SPLI_PROBE_GATHER].gpu_ns, SPLI_PROBE_MEMBERS,
             o->kernel_gap_us / SPLI_PROBE_MEMBERS);
    set_time(&o->row_us, t[SPLI_PROBE_ROWS].gpu_ns, spli_probe_rows(r), 0);
    set_time(&o->graph_node_us, t[SPLI_PROBE_REPLAY].wall_ns, SPLI_PROBE_NODES, 0);
    /* Without the batch call, its members go one by one. */
    o->batch_copy_us = fmax(o->copy_issue_us, machine->h2d.latency_us);
    if (spli_cu.MemcpyBatchAsync)
        set_time(&o->batch_copy_us, t[SPLI_PROBE_BATCH].wall_ns, SPLI_PROBE_MEMBERS, 0);
}

static void measure_gpus(calibration *c, spl_machine *machine)
{
    const spl_machine before = *machine;
    for (spli_rig *r = c->rigs; r < c->rigs + c->count; r++) {
        if (spli_gpu_is_repeated(r->gpu))
            continue;
        spli_timing times[SPLI_PROBE_PEER_COPY];
        for (int probe = 0; probe < SPLI_PROBE_PEER_COPY; probe++)
            times[probe] = run_probe(c, r, (spli_probe)probe);
        spl_machine own = before;
        set_figures(&own, r, times);
        if (r == c->rigs)
            *machine = own;
        spli_weaken(machine, &own);
    }
}

static void measure_staging(calibration *c, spl_machine *machine)
{
    const size_t bytes = SPLI_PROBE_PAGEABLE_COPIES * c->rigs->bytes;
    set_rate(&machine->thread_gb_per_s, bytes, run_probe(c, c->rigs, SPLI_PROBE_ONE_THREAD).wall_ns);
    set_rate(&machine->staging_gb_per_s, bytes, run_probe(c, c->rigs, SPLI_PROBE_ALL_THREADS).wall_ns);
    machine->staging_gb_per_s = fmax(machine->staging_gb_per_s, machine->thread_gb_per_s);
}

static void measure_peer_link(calibration *c, spli_peer_link *link)
{
    double long_ns = 0;
    double small_ns = 0;
    for (spli_rig *r = c->rigs; r < c->rigs + c->count; r++) {
        for (r->peer = c->rigs; r->peer < c->rigs + c->count; r->peer++) {
            if (r->peer == r)
                continue;
            long_ns = fmax(long_ns, run_probe(c, r, SPLI_PROBE_PEER_COPY).gpu_ns);
            small_ns = fmax(small_ns, run_probe(c, r, SPLI_PROBE_SMALL_PEER_COPIES).gpu_ns);
        }
    }
    set_rate(&link->gb_per_s, c->rigs->bytes, long_ns);
    set_time(&link->latency_us, small_ns, SPLI_PROBE_CHAIN, SPLI_PROBE_SMALL_BYTES / link->gb_per_s / 1000);
}

/* One figure bounds both directions. It is never under one link's rate, since it bounds a GPU that copies alone too. */
static void measure_host(calibration *c, spl_machine *machine)
{
    const spli_link *links[] = {&machine->h2d, &machine->d2h};
    const spli_probe probes[] = {SPLI_PROBE_JOINT_UPLOADS, SPLI_PROBE_JOINT_DOWNLOADS};
    double least = HUGE_VAL;
    for (size_t way = 0; way < 2; way++) {
        double gb_per_s = machine->host_gb_per_s;
        set_rate(&gb_per_s, c->rigs->bytes * SPLI_PROBE_JOINT_COPIES * c->count,
                 run_probe(c, c->rigs, probes[way]).gpu_ns);
        if (gb_per_s > 0 && gb_per_s < HELD_BACK_SHARE * c->count * links[way]->gb_per_s)
            least = fmin(least, gb_per_s);
    }
    machine->host_gb_per_s = isfinite(least) ? fmax(least, fmax(machine->h2d.gb_per_s, machine->d2h.gb_per_s)) : 0;
}

spl_status spli_calibrate(spli_gpu *gpus, size_t copy_bytes, spl_machine *machine,
                          void (*progress)(double done, void *user), void *user)
{
    const uint32_t count = gpus->count;
    const bool has_peer_link = count > 1 && machine->peer.gb_per_s > 0;
    calibration c = {.count = count, .progress = progress, .user = user};
    c.most_probes = count * SPLI_PROBE_PEER_COPY + (has_peer_link ? 2 * count * (count - 1) : 0) + 4;
    if (progress)
        progress(0, user);
    for (uint32_t g = 0; g < count; g++) {
        c.rigs[g] = (spli_rig){
            .status = &c.status, .gpu = &gpus[g], .bytes = copy_bytes, .staging_threads = machine->staging_threads};
        spli_rig_open(&c.rigs[g]);
    }
    spl_machine measured = *machine;
    measure_gpus(&c, &measured);
    measure_staging(&c, &measured);
    if (has_peer_link)
        measure_peer_link(&c, &measured.peer);
    if (count > 1)
        measure_host(&c, &measured);
    for (uint32_t g = 0; g < count; g++)
        spli_rig_drain(&c.rigs[g]);
    for (uint32_t g = 0; g < count; g++)
        spli_rig_close(&c.rigs[g]);
    if (c.status != SPL_OK)
        return c.status;
    *machine = measured;
    if (progress)
        progress(1, user);
    return SPL_OK;
}
