#include "machine/devices.h"

#include <math.h>
#include <string.h>

#include "graph/hash.h"
#include "machine/guess.h"

static int64_t times_listed(const spli_devices *devices, uint32_t gpu)
{
    int64_t times = 0;
    for (uint32_t g = 0; g < devices->count; g++)
        times += devices->firsts[g] == devices->firsts[gpu];
    return times;
}

uint32_t spli_distinct_devices(const spli_devices *devices)
{
    uint32_t count = 0;
    for (uint32_t g = 0; g < devices->count; g++)
        count += devices->firsts[g] == g;
    return count;
}

static uint64_t hash_of(const spli_device *gpu, int64_t salt)
{
    const int64_t marks[] = {gpu->sms, gpu->pcie.generation, gpu->pcie.lanes, salt};
    return spli_hash_bytes(spli_hash_bytes(0, gpu->name, strlen(gpu->name)), marks, sizeof marks);
}

bool spli_devices_are_alike(const spli_devices *devices)
{
    for (uint32_t g = 1; g < devices->count; g++)
        if (hash_of(devices->at[g], 0) != hash_of(devices->at[0], 0))
            return false;
    return true;
}

uint64_t spli_hash_devices(const spli_devices *devices)
{
    uint64_t sum = 0;
    for (uint32_t g = 0; g < devices->count; g++)
        sum += hash_of(devices->at[g], 2 * times_listed(devices, g) + devices->has_peer_access);
    return sum;
}

const spli_device *spli_weakest_device(const spli_devices *devices)
{
    const spli_device *weakest = devices->at[0];
    for (uint32_t g = 1; g < devices->count; g++)
        if (spli_peak_gflops(devices->at[g]) < spli_peak_gflops(weakest))
            weakest = devices->at[g];
    return weakest;
}

static spli_link slower_link(spli_link a, spli_link b)
{
    return (spli_link){fmin(a.gb_per_s, b.gb_per_s), fmin(a.duplex_gb_per_s, b.duplex_gb_per_s),
                       fmax(a.latency_us, b.latency_us)};
}

void spli_weaken(spl_machine *machine, const spl_machine *other)
{
    machine->h2d = slower_link(machine->h2d, other->h2d);
    machine->d2h = slower_link(machine->d2h, other->d2h);
    double ours[sizeof(spli_overheads) / sizeof(double)];
    double theirs[sizeof ours / sizeof *ours];
    memcpy(ours, &machine->overheads, sizeof ours);
    memcpy(theirs, &other->overheads, sizeof theirs);
    for (size_t o = 0; o < sizeof ours / sizeof *ours; o++)
        ours[o] = fmax(ours[o], theirs[o]);
    memcpy(&machine->overheads, ours, sizeof ours);
}

/* The built-ins have the NVLink of their SXM modules, which the cards for PCIe lack. */
static spli_peer_link guess_peer_link(const spli_device *gpu, const spl_machine *machine)
{
    const spl_machine *named = strcasestr(gpu->name, "pcie") ? NULL : spli_builtin_in(gpu->name);
    if (named && named->peer.gb_per_s > 0)
        return named->peer;
    return (spli_peer_link){machine->h2d.gb_per_s, machine->h2d.latency_us};
}

/* What was measured on one GPU holds for those that are like it. Of others only a guess is known. */
static spl_status weaken_by_guesses(const spli_devices *devices, spl_machine *machine)
{
    for (uint32_t g = 0; g < devices->count; g++) {
        spl_machine *guessed = NULL;
        const spl_status status = spli_guess_machine(devices->at[g], &guessed);
        if (status != SPL_OK)
            return status;
        guessed->overheads = machine->overheads;
        spli_weaken(machine, guessed);
        machine->device_gb_per_s = fmin(machine->device_gb_per_s, guessed->device_gb_per_s);
        spl_machine_destroy(guessed);
    }
    return SPL_OK;
}

spl_status spli_guess_for_devices(const spli_devices *devices, spl_machine *machine)
{
    const spl_status status = spli_devices_are_alike(devices) ? SPL_OK : weaken_by_guesses(devices, machine);
    const uint32_t distinct = spli_distinct_devices(devices);
    machine->peer = guess_peer_link(devices->at[0], machine);
    for (uint32_t g = 1; g < devices->count; g++)
        machine->peer.gb_per_s = fmin(machine->peer.gb_per_s, guess_peer_link(devices->at[g], machine).gb_per_s);
    if (distinct == 1) /* a copy reads and writes the one memory */
        machine->peer.gb_per_s = spli_sane_rate(machine->device_gb_per_s / 2);
    machine->host_gb_per_s =
        distinct < devices->count ? distinct * fmax(machine->h2d.gb_per_s, machine->d2h.gb_per_s) : 0;
    return status;
}

void spli_fit_to_devices(const spli_devices *devices, spl_machine *machine)
{
    machine->gpus = devices->count;
    if (devices->count > 1 && !devices->has_peer_access)
        machine->peer = (spli_peer_link){0};
    for (uint32_t g = 0; devices->count > 1 && g < devices->count; g++)
        machine->memory_bytes =
            spli_min(machine->memory_bytes, devices->at[g]->memory_bytes / times_listed(devices, g));
}
