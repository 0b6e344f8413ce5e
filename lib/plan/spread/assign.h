/* Assignment: a GPU for each task, by a list scheduler in the manner of HEFT.
 *
 * Tasks take their turns by rank (outlook.h). Each is tried on each GPU: the copies of the values that are not yet
 * there are booked on the links (engines.h), then the task on the SMs, then its drain. It goes where that ends first.
 * Say A has run on GPU 0 until 5. B and C each take 4 and read its result, whose copy takes 1:
 *
 *             on GPU 0     on GPU 1
 *     B       5 to 9       6 to 10       it stays
 *     C       9 to 13      6 to 10       it moves, unless thrift counts the copy three more times
 *
 * An upload or fill waits for the first task that takes much of it, and goes with that. A download follows its bytes.
 * A team goes where its first task does, so the rest of its work is promised to that GPU, and counts for later teams.
 *
 * Where memory is short, tasks go in the declared order, and values take room until their last reader. A GPU that has
 * its share then takes no more while another has room. So 8 kept layers on 4 GPUs lie two by two.
 *
 * Stages need no choice: they divide the declared order into runs of equal work. That suits sweeps over more data than
 * the GPUs can hold, whose portions would take turns. The tiles then stream from GPU to GPU, and all work at once:
 *
 *     h2d -> sweeps 1 to 5 -> sweeps 6 to 10 -> sweeps 11 to 15 -> d2h
 *            GPU 0            GPU 1             GPU 2
 *
 * The times here are rough, and only rank assignments. The passes find the order and the prediction afterwards. */
#ifndef SPLI_PLAN_SPREAD_ASSIGN_H
#define SPLI_PLAN_SPREAD_ASSIGN_H

#include "plan/spread/outlook.h"

/* Free tasks go to the first 1 + `further_gpus` of `choices`. Fills `gpus`, for each task, and gives a rough time in
 * `ns`. False if memory runs out. */
bool spli_assign_gpus(const spli_outlook *outlook, spli_spreading spreading, const uint8_t *choices, uint8_t *gpus,
                      double *ns);

#endif
