/* A name says little: an "RTX 4090 Laptop GPU" has 76 SMs where the RTX 4090 has 128, and any card may sit in a narrow
 * slot. So the rates come from the device's clocks, and the link from how it is attached. A built-in of that name only
 * adds what was measured on its link. */
#include "machine/guess.h"

#include <math.h>

enum { FULL_LANES = 16, HOPPER = 9, AMPERE = 8, VOLTA = 7, PASCAL = 6 };

/* A multiply-add a cycle. */
double spli_peak_gflops(const spli_device *gpu)
{
    const bool has_half = gpu->major == VOLTA || ((gpu->major == PASCAL || gpu->major == AMPERE) && gpu->minor == 0);
    const double cores_per_sm = has_half ? 64 : 128;
    return 2 * cores_per_sm * gpu->sms * gpu->clock_khz / 1e6;
}

static void take_rates(const spli_device *gpu, spl_machine *machine)
{
    machine->half_gflops = 0;
    if (gpu->sms > 0 && gpu->clock_khz > 0)
        machine->gflops = spli_peak_gflops(gpu);
    if (gpu->memory_clock_khz > 0 && gpu->memory_bus_bits > 0) /* two transfers a cycle */
        machine->device_gb_per_s = spli_sane_rate(2.0 * gpu->memory_clock_khz * gpu->memory_bus_bits / 8 / 1e6);
}

typedef struct {
    spli_link h2d, d2h;
    char origin[64];
} links;

static spli_link scaled(spli_link link, double factor)
{
    return (spli_link){link.gb_per_s * factor, link.duplex_gb_per_s * factor, link.latency_us};
}

/* From the built-in of the nearest generation. Each generation doubles the speed of a lane. */
static links pcie_links(spli_pcie pcie, const char *remark)
{
    static const char *const typical[] = {[3] = "t4", [4] = "rtx4090", [5] = "h200"};
    const int nearest = (int)spli_max(3, spli_min(pcie.generation, 5));
    const spl_machine *like = spli_builtin_machine(typical[nearest]);
    const double factor = ldexp((double)pcie.lanes / FULL_LANES, pcie.generation - nearest);
    links found = {scaled(like->h2d, factor), scaled(like->d2h, factor), ""};
    (void)snprintf(found.origin, sizeof found.origin, "PCIe %d x%d%s", pcie.generation, pcie.lanes, remark);
    return found;
}

/* What the cards of that architecture were built for. */
static spli_pcie usual_pcie(const spli_device *gpu)
{
    if (gpu->major >= HOPPER)
        return (spli_pcie){5, FULL_LANES};
    return (spli_pcie){gpu->major == AMPERE ? 4 : 3, FULL_LANES};
}

static links guess_links(const spli_device *gpu, const spl_machine *named, const spl_machine *machine)
{
    if (gpu->is_integrated) {
        /* A copy reads and writes the one memory. It is taken to reach half of the peak, which two copies share. */
        const double gb_per_s = machine->device_gb_per_s / 4;
        const spli_link link = {spli_sane_rate(gb_per_s), spli_sane_rate(gb_per_s / 2), machine->h2d.latency_us};
        return (links){link, link, "the host's own memory"};
    }
    /* Such a GPU is on PCIe too, but its copies are not. */
    const spl_machine *gh200 = spli_builtin_machine("gh200");
    if ((named && named == gh200) || (gpu->has_host_atomics && gpu->major >= HOPPER))
        return (links){gh200->h2d, gh200->d2h, "NVLink-C2C"};
    if (!gpu->pcie.generation)
        return named ? (links){named->h2d, named->d2h, "the built-in's"} : pcie_links(usual_pcie(gpu), ", assumed");

    links found = pcie_links(gpu->pcie, "");
    /* Links differ by factors of two, so one within a quarter is the link that the built-in has. */
    if (named && fabs(named->h2d.gb_per_s / found.h2d.gb_per_s - 1) < 0.25) {
        found.h2d = named->h2d;
        found.d2h = named->d2h;
    }
    return found;
}

spl_status spli_guess_machine(const spli_device *gpu, spl_machine **machine)
{
    const spl_machine *named = spli_builtin_in(gpu->name);
    const spl_status status = spli_machine_copy(named ? named : spli_builtin_machine(NULL), machine);
    if (status != SPL_OK)
        return status;
    spl_machine *guessed = *machine;
    take_rates(gpu, guessed);
    const links found = guess_links(gpu, named, guessed);
    guessed->h2d = found.h2d;
    guessed->d2h = found.d2h;
    (void)snprintf(guessed->name, sizeof guessed->name, "%s", gpu->name);
    (void)snprintf(guessed->source, sizeof guessed->source, "not calibrated: this device's attributes%s%.32s; link: %s",
                   named ? " over the built-in " : "", named ? named->name : "", found.origin);
    return SPL_OK;
}
