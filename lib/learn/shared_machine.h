/* The machine that a context plans with. Any thread may read it or teach it, and what it learns goes to the cache. */
#ifndef SPLI_LEARN_SHARED_MACHINE_H
#define SPLI_LEARN_SHARED_MACHINE_H

#include <pthread.h>
#include <stdatomic.h>

#include "learn/learn.h"
#include "learn/sampling.h"
#include "learn/saver.h"

typedef struct {
    pthread_mutex_t lock;
    spl_machine *machine;
    spli_recent_rates recent_rates; /* with the lock too */
    spli_devices devices;
    spli_saver saver;
    spli_timing_budget budget;
    atomic_bool stands;     /* it is the application's, and launches teach it nothing before spl_measure() */
    atomic_int rate_checks; /* how many more samples of long copies are wanted soon */
    /* Grows whenever the machine's figures change, and not with the costs of tasks. Read it before the figures. */
    _Atomic uint64_t figures_version;
} spli_shared_machine;

/* From the description's machine, or else the cache or a guess. It is fitted to the devices, whose attributes must
 * outlive it. Free it after a failure too. */
spl_status spli_shared_machine_init(spli_shared_machine *shared, const spl_context_desc *desc,
                                    const spli_devices *devices);
void spli_shared_machine_free(spli_shared_machine *shared);

/* Its present figures, without the costs of tasks. */
spl_machine spli_shared_machine_figures(spli_shared_machine *shared);
/* A new machine with these figures, and the costs of tasks that have been learned. */
spl_status spli_shared_machine_copy(spli_shared_machine *shared, const spl_machine *figures, spl_machine **copy);
/* Sets the cost of each work, and gives the greatest doubt among them. `blocks_per_sm` has each one's occupancy, or 0.
 */
spli_doubt spli_shared_machine_estimate(spli_shared_machine *shared, const spli_program *program,
                                        const int *blocks_per_sm, spli_cost *costs);

/* Call it for every ordinary launch: see spli_earns_sample(). If that is to be timed, it gives true and the steps. */
bool spli_shared_machine_wants(spli_shared_machine *shared, spli_next_launch launch, spli_window *window);
/* Learns from such a sample, unless memory runs out. `costs` are those with which the plan was made. */
void spli_shared_machine_observe(spli_shared_machine *shared, const spl_plan *plan, const spli_measurement *sample,
                                 const spli_cost *costs);

/* See spli_learn(). */
spl_status spli_shared_machine_learn(spli_shared_machine *shared, const spl_plan *plan,
                                     const spli_measurement *measurement, spli_cost *costs);
/* Takes the links of all kinds, memcpy rates and overheads of a machine that has been calibrated. */
void spli_shared_machine_adopt(spli_shared_machine *shared, const spl_machine *calibrated);

#endif
