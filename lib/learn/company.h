/* Which steps of a partial sample had only timed steps beside them. */
#ifndef SPLI_LEARN_COMPANY_H
#define SPLI_LEARN_COMPANY_H

#include "learn/measurement.h"
#include "machine/devices.h"

/* Sets `disturbed`, which has an item for each step of the measurement, for those that may have shared a device's SMs,
 * the links or the host's memory with a step that was not timed. Fails only for lack of memory. */
spl_status spli_find_unseen_company(const spl_plan *plan, const spli_devices *devices,
                                    const spli_measurement *measurement, bool *disturbed);

#endif
