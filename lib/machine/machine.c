/* The built-in machines, and a machine's life cycle. */
#include "machine/machine.h"

#include <ctype.h>
#include <string.h>

/* The host's side, which no data sheet gives. Timed beside an H200: the memcpy rates, launch_us, copy_issue_us, the
 * batch and gather costs, row_us, graph_node_us and graph_issue_us. Beside an H100: the updating and building of
 * graphs, and far_row_us. The other overheads are estimates. */
#define TYPICAL_HOST                                                                                               \
    .gpus = 1, .host_threads = 8, .staging_threads = 8, .staging_bytes = (int64_t)96 << 20, .thread_gb_per_s = 10, \
    .staging_gb_per_s = 46,                                                                                        \
    .overheads = {.launch_us = 3.4,                                                                                \
                  .copy_issue_us = 2.5,                                                                            \
                  .event_us = 0.5,                                                                                 \
                  .kernel_gap_us = 1.8,                                                                            \
                  .wait_us = 0.2,                                                                                  \
                  .handover_us = 15,                                                                               \
                  .batch_copy_us = 0.85,                                                                           \
                  .gather_copy_us = 0.03,                                                                          \
                  .row_us = 0.009,                                                                                 \
                  .graph_node_us = 0.67,                                                                           \
                  .graph_issue_us = 0.18,                                                                          \
                  .graph_update_us = 0.2,                                                                          \
                  .graph_build_us = 8,                                                                             \
                  .far_row_us = 0.12}

#define SM_LIMITS(threads, blocks, shared_kib) \
    .threads_per_sm = (threads), .blocks_per_sm = (blocks), .shared_bytes_per_sm = (int64_t)(shared_kib) << 10

/* Sixteen lanes, as others measured them on a P100 and an RTX 4090. The speeds in duplex are estimates. */
#define PCIE_3 .copy_engines = 2, .h2d = {12.2, 10, 2.5}, .d2h = {12.9, 10, 2.5}
#define PCIE_4 .copy_engines = 2, .h2d = {26, 20, 2.5}, .d2h = {26.8, 20, 2.5}

/* Four fifths of the data sheet's rate in one direction. The latency is an estimate. */
#define NVLINK(gb_per_s) .peer = {0.8 * (gb_per_s), 2.5}

/* The first is the default, and new ones go last. The links of the a100 and the gtx780 get 87% of their PCIe rate, and
 * 79% in duplex, as the H200's does. doc/reference/costs.md has the sources. */
static const spl_machine builtins[] = {
    {.name = "h200",
     .source = "links and launch costs measured on an H200 (PCIe 5 x16); SMs, memory and arithmetic from the data "
               "sheet; waits as on the h100",
     .sms = 132,
     SM_LIMITS(2048, 32, 228),
     .copy_engines = 2,
     .memory_bytes = 141000000000,
     .h2d = {55.5, 50.5, 2.5},
     .d2h = {55.5, 50.5, 2.5},
     NVLINK(450),
     .device_gb_per_s = 4800,
     .gflops = 67000,
     .half_gflops = 989000,
     TYPICAL_HOST},
    {.name = "h100",
     .source = "links and waits measured on an H100 SXM (PCIe 5 x16); SMs, memory and arithmetic from the data sheet; "
               "launch costs as on the h200",
     .sms = 132,
     SM_LIMITS(2048, 32, 228),
     .copy_engines = 2,
     .memory_bytes = 80000000000,
     .h2d = {55.2, 51.1, 2.6},
     .d2h = {55.3, 49.9, 1.5},
     NVLINK(450),
     .device_gb_per_s = 3350,
     .gflops = 67000,
     .half_gflops = 989000,
     TYPICAL_HOST},
    {.name = "a100",
     .source = "from the data sheet of the A100 SXM 80 GB (PCIe 4 x16), with the h200's link efficiency and overheads",
     .sms = 108,
     SM_LIMITS(2048, 32, 164),
     .copy_engines = 2,
     .memory_bytes = 80000000000,
     .h2d = {27.8, 25.3, 2.5},
     .d2h = {27.8, 25.3, 2.5},
     NVLINK(300),
     .device_gb_per_s = 2039,
     .gflops = 19500,
     .half_gflops = 312000,
     TYPICAL_HOST},
    {.name = "gtx780",
     .source = "from the data sheet of the GeForce GTX 780 (PCIe 3 x16, one copy engine), with the h200's link "
               "efficiency and overheads; 16-bit products at the rate of single precision",
     .sms = 12,
     SM_LIMITS(2048, 16, 48),
     .copy_engines = 1,
     .memory_bytes = (int64_t)3 << 30,
     .h2d = {13.9, 13.9, 2.5},
     .d2h = {13.9, 13.9, 2.5},
     .device_gb_per_s = 288,
     .gflops = 3977,
     .half_gflops = 3977,
     TYPICAL_HOST},
    {.name = "t4",
     .source = "from the data sheet of the Tesla T4; link estimated from a P100's (PCIe 3 x16); overheads as on the "
               "h200",
     .sms = 40,
     SM_LIMITS(1024, 16, 64),
     .memory_bytes = 16000000000,
     PCIE_3,
     .device_gb_per_s = 300,
     .gflops = 8100,
     .half_gflops = 65000,
     TYPICAL_HOST},
    {.name = "v100",
     .source = "from the data sheet of the V100 SXM2 16 GB; link estimated from a P100's (PCIe 3 x16); overheads as on"
               " the h200",
     .sms = 80,
     SM_LIMITS(2048, 32, 96),
     .memory_bytes = 16000000000,
     PCIE_3,
     NVLINK(150),
     .device_gb_per_s = 900,
     .gflops = 15700,
     .half_gflops = 125000,
     TYPICAL_HOST},
    {.name = "a10",
     .source = "from the data sheet of the A10; link estimated from an RTX 4090's (PCIe 4 x16); overheads as on the "
               "h200",
     .sms = 72,
     SM_LIMITS(1536, 16, 100),
     .memory_bytes = 24000000000,
     PCIE_4,
     .device_gb_per_s = 600,
     .gflops = 31200,
     .half_gflops = 125000,
     TYPICAL_HOST},
    {.name = "l4",
     .source = "from the data sheet of the L4; link estimated from an RTX 4090's (PCIe 4 x16); overheads as on the "
               "h200",
     .sms = 58,
     SM_LIMITS(1536, 24, 100),
     .memory_bytes = 24000000000,
     PCIE_4,
     .device_gb_per_s = 300,
     .gflops = 30300,
     .half_gflops = 121000,
     TYPICAL_HOST},
    {.name = "l40s",
     .source = "from the data sheet of the L40S; link estimated from an RTX 4090's (PCIe 4 x16); overheads as on the "
               "h200",
     .sms = 142,
     SM_LIMITS(1536, 24, 100),
     .memory_bytes = 48000000000,
     PCIE_4,
     .device_gb_per_s = 864,
     .gflops = 91600,
     .half_gflops = 362000,
     TYPICAL_HOST},
    {.name = "rtx3060",
     .source = "from published deviceQuery output of the GeForce RTX 3060 12 GB; 16-bit products in the rtx3090's "
               "proportion; link estimated from an RTX 4090's "
               "(PCIe 4 x16); overheads as on the h200",
     .sms = 28,
     SM_LIMITS(1536, 16, 100),
     .memory_bytes = (int64_t)12 << 30,
     PCIE_4,
     .device_gb_per_s = 360,
     .gflops = 12700,
     .half_gflops = 25400,
     TYPICAL_HOST},
    {.name = "rtx3090",
     .source = "from published deviceQuery output of the GeForce RTX 3090; 16-bit products from the data sheet; link "
               "estimated from an RTX 4090's (PCIe 4 "
               "x16); overheads as on the h200",
     .sms = 82,
     SM_LIMITS(1536, 16, 100),
     .memory_bytes = (int64_t)24 << 30,
     PCIE_4,
     .device_gb_per_s = 936,
     .gflops = 35600,
     .half_gflops = 71000,
     TYPICAL_HOST},
    {.name = "rtx4090",
     .source = "from the data sheet of the GeForce RTX 4090; link from a published nvbandwidth run (PCIe 4 x16), "
               "estimated in duplex; overheads as on the h200",
     .sms = 128,
     SM_LIMITS(1536, 24, 100),
     .memory_bytes = (int64_t)24 << 30,
     PCIE_4,
     .device_gb_per_s = 1008,
     .gflops = 82600,
     .half_gflops = 165200,
     TYPICAL_HOST},
    {.name = "rtx5090",
     .source = "from the data sheet of the GeForce RTX 5090; link from a published nvbandwidth run (PCIe 5 x16), "
               "estimated for downloads in duplex; overheads as on the h200",
     .sms = 170,
     SM_LIMITS(1536, 24, 100),
     .memory_bytes = (int64_t)32 << 30,
     .copy_engines = 2,
     .h2d = {56.3, 50.9, 2.5},
     .d2h = {57.3, 50.9, 2.5},
     .device_gb_per_s = 1792,
     .gflops = 105000,
     .half_gflops = 209500,
     TYPICAL_HOST},
    {.name = "b200",
     .source = "from the data sheet of the B200 SXM; link estimated from the h200's (PCIe 5 x16); overheads as on the "
               "h200",
     .sms = 148,
     SM_LIMITS(2048, 32, 228),
     .memory_bytes = 180000000000,
     .copy_engines = 2,
     .h2d = {55.5, 50.5, 2.5},
     .d2h = {55.5, 50.5, 2.5},
     NVLINK(900),
     .device_gb_per_s = 7700,
     .gflops = 75000,
     .half_gflops = 2250000,
     TYPICAL_HOST},
    {.name = "gh200",
     .source = "from published deviceQuery output of the GH200 with 96 GB; 16-bit products from the data sheet; link "
               "from a published bandwidthTest run "
               "(NVLink-C2C), estimated in duplex; overheads as on the h200",
     .sms = 132,
     SM_LIMITS(2048, 32, 228),
     .memory_bytes = 96000000000,
     .copy_engines = 2,
     .h2d = {335, 160, 2.5},
     .d2h = {292, 160, 2.5},
     .device_gb_per_s = 4000,
     .gflops = 67000,
     .half_gflops = 990000,
     TYPICAL_HOST},
};
enum { BUILTINS = sizeof builtins / sizeof *builtins };

const char *spl_machine_builtin(size_t index)
{
    return index < BUILTINS ? builtins[index].name : NULL;
}

const spl_machine *spli_builtin_machine(const char *name)
{
    for (size_t i = 0; i < BUILTINS; i++)
        if (!name || strcmp(name, builtins[i].name) == 0)
            return &builtins[i];
    return NULL;
}

static bool is_in_word(char letter)
{
    return isalnum((unsigned char)letter);
}

/* Whether `text` starts with whole words that spell `model`: "RTX 4090 D" with rtx4090, but not "L40S" with l4. */
static bool starts_with_model(const char *text, const char *model)
{
    for (; *model; model++, text++) {
        text += *text == ' ';
        if (*text != *model && !(*model >= 'a' && *text == *model - 'a' + 'A'))
            return false;
    }
    return !is_in_word(*text);
}

const spl_machine *spli_builtin_in(const char *name)
{
    for (const char *word = name; *word; word++) {
        if (word > name && is_in_word(word[-1]))
            continue;
        for (size_t i = 0; i < BUILTINS; i++)
            if (is_in_word(*word) && starts_with_model(word, builtins[i].name))
                return &builtins[i];
    }
    return NULL;
}

static void lock(const spl_machine *machine)
{
    if (machine->lock)
        pthread_mutex_lock(machine->lock);
}

static void unlock(const spl_machine *machine)
{
    if (machine->lock)
        pthread_mutex_unlock(machine->lock);
}

spl_status spli_machine_copy(const spl_machine *machine, spl_machine **copy)
{
    *copy = spli_allocate(1, sizeof **copy);
    if (!*copy)
        return SPL_NO_MEMORY;
    lock(machine);
    **copy = *machine;
    const spl_status status = spli_learned_copy(machine->learned, &(*copy)->learned);
    unlock(machine);
    (*copy)->lock = NULL;
    if (status != SPL_OK) {
        free(*copy);
        *copy = NULL;
    }
    return status;
}

spl_status spli_machine_hold_still(const spl_machine **machine, spl_machine **copy)
{
    *copy = NULL;
    const spl_status status = (*machine)->lock ? spli_machine_copy(*machine, copy) : SPL_OK;
    if (*copy)
        *machine = *copy;
    return status;
}

void spl_machine_destroy(spl_machine *machine)
{
    if (machine)
        free(machine->learned);
    free(machine);
}

/* How much faster than single precision tensor cores are, on the slower cards of an architecture. A machine file does
 * not name that, but the limits of an SM tell it. Volta's are those of Pascal, which has no tensor cores. */
static double cautious_half_speedup(const spl_machine *machine)
{
    if (machine->shared_bytes_per_sm >= 164 << 10) /* compute capability 8.0, 8.7, 9.0 and 10 */
        return 8;
    if (machine->shared_bytes_per_sm == 100 << 10) /* 8.6, 8.9 and 12, where a GeForce accumulates at half speed */
        return 2;
    return machine->threads_per_sm == 1024 ? 4 : 1; /* 7.5 */
}

static double half_gflops_of(const spl_machine *machine)
{
    if (machine->half_gflops > 0)
        return machine->half_gflops;
    const spl_machine *like = spli_builtin_in(machine->name);
    if (!like && machine->gflops == builtins[0].gflops) /* a file that says nothing of arithmetic */
        like = &builtins[0];
    return like ? machine->gflops * like->half_gflops / like->gflops : machine->gflops * cautious_half_speedup(machine);
}

static double figure_of(const spl_machine *machine, spl_figure figure)
{
    switch (figure) {
    case SPL_FIGURE_SMS:
        return (double)machine->sms;
    case SPL_FIGURE_MEMORY_BYTES:
        return (double)machine->memory_bytes;
    case SPL_FIGURE_GFLOPS:
        return machine->gflops;
    case SPL_FIGURE_H2D_GB_PER_S:
        return machine->h2d.gb_per_s;
    case SPL_FIGURE_D2H_GB_PER_S:
        return machine->d2h.gb_per_s;
    case SPL_FIGURE_HALF_GFLOPS:
        return half_gflops_of(machine);
    case SPL_FIGURE_GPUS:
        return (double)machine->gpus;
    case SPL_FIGURE_PEER_GB_PER_S:
        return machine->peer.gb_per_s;
    case SPL_FIGURE_DEVICE_GB_PER_S:
        return machine->device_gb_per_s;
    }
    return 0;
}

double spl_machine_figure(const spl_machine *machine, spl_figure figure)
{
    if (!machine)
        return 0;
    lock(machine);
    const double value = figure_of(machine, figure);
    unlock(machine);
    return value;
}
