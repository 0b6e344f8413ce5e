/* The GPUs of a context, and one machine that stands for them all. It has the weakest of each figure:
 *
 *     list                     SMs   link   peer link          all links together
 *     H100, H100               132   55     360                not bounded
 *     H100, H100 in 8 lanes    132   28     360                not bounded
 *     H100, L4                 58    26     none: no access    not bounded
 *     one H100, listed twice   132   55     half its memory's  55 */
#ifndef SPLI_MACHINE_DEVICES_H
#define SPLI_MACHINE_DEVICES_H

#include "graph/program.h"
#include "machine/device.h"
#include "machine/machine.h"

typedef struct {
    uint32_t count;
    const spli_device *at[SPLI_MAX_GPUS];
    uint8_t firsts[SPLI_MAX_GPUS]; /* the first entry that is the same device */
    bool has_peer_access;
} spli_devices;

/* How many different devices there are. */
uint32_t spli_distinct_devices(const spli_devices *devices);
/* Whether they are of one model, and attached alike. */
bool spli_devices_are_alike(const spli_devices *devices);
/* Of all that the figures depend on, in any order of the list. */
uint64_t spli_hash_devices(const spli_devices *devices);
/* The one that computes most slowly. */
const spli_device *spli_weakest_device(const spli_devices *devices);

/* Gives `machine` the slower of the two's links to the host, and the longer of each overhead. */
void spli_weaken(spl_machine *machine, const spl_machine *other);
/* Turns a machine of the weakest device alone into a guess for them all. Fails only for lack of memory. */
spl_status spli_guess_for_devices(const spli_devices *devices, spl_machine *machine);
/* Takes from any machine the GPUs, memory and peer link that these lack. It may do without a link that they have.
 * One GPU never uses the link, so its machine keeps it for dry runs of several. */
void spli_fit_to_devices(const spli_devices *devices, spl_machine *machine);

#endif
