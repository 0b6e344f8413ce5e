/* The costs of a GPU on which nothing has been measured. */
#ifndef SPLI_MACHINE_GUESS_H
#define SPLI_MACHINE_GUESS_H

#include "machine/device.h"
#include "machine/machine.h"

/* In single precision; 0 if the attributes do not tell. */
double spli_peak_gflops(const spli_device *gpu);

/* A machine with the GPU's name, and with rates and links that follow from its attributes. Its sizes, such as the count
 * of SMs, are still a built-in's. Fails only for lack of memory. Free it with spl_machine_destroy(). */
spl_status spli_guess_machine(const spli_device *gpu, spl_machine **machine);

#endif
