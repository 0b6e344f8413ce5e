/* The machines that this user's programs have measured, under the XDG cache folder. There is a file for each GPU model,
 * and one for each list of several GPUs. */
#ifndef SPLI_LEARN_CACHE_H
#define SPLI_LEARN_CACHE_H

#include <limits.h>

#include "machine/devices.h"

typedef struct {
    char folder[PATH_MAX], file[PATH_MAX];
} spli_cache_location;

/* False if the environment names no place. */
bool spli_cache_locate(const spli_devices *devices, spli_cache_location *at);

/* A context's first machine: the saved one if `use_cache` and it is sound, else a guess. That for several GPUs starts
 * from the machine of the weakest alone. Either way it has the least of the devices' attributes, and as many host and
 * staging threads as suit the process's CPU affinity. Fails only for lack of memory. Free it with
 * spl_machine_destroy(), after a failure too. */
spl_status spli_first_machine(const spli_devices *devices, bool use_cache, spl_machine **machine);

/* Call it after spl_measure and spl_calibrate, unless the context has SPL_NO_CACHE or the application's own machine.
 * Keeps the costs that other processes have saved meanwhile. A failure is ignored, and leaves spl_error() alone. */
void spli_cache_save(const spli_devices *devices, const spl_machine *machine);
/* The same for what ordinary launches taught, which leaves the file's calibration as it is. It does not read the
 * environment, which the application may change while a thread of ours runs. */
void spli_cache_update(const spli_devices *devices, const spl_machine *machine, const spli_cache_location *at);

#endif
