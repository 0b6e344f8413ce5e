/* Learning from one timed launch. */
#ifndef SPLI_LEARN_LEARN_H
#define SPLI_LEARN_LEARN_H

#include "learn/measurement.h"
#include "machine/devices.h"

/* Corrects `costs`, one for each of the program's works, with which `plan` was made. Teaches `machine` those costs
 * and its link and staging rates; the caller holds whatever lock guards it. Fails only for lack of memory. */
spl_status spli_learn(spl_machine *machine, const spli_devices *devices, const spl_plan *plan,
                      const spli_measurement *measurement, spli_cost *costs);

#endif
