/* Teaching a machine what ordinary launches show, a sample at a time. The caller holds whatever lock guards it. */
#ifndef SPLI_LEARN_OBSERVE_H
#define SPLI_LEARN_OBSERVE_H

#include "machine/estimate.h"

#define SPLI_EVENT_NOISE_NS 3000.0 /* of the events around a step */

/* How much a cost needs a sample. */
typedef enum {
    SPLI_SURE,   /* given, or confirmed */
    SPLI_UNSURE, /* it rests on one sample, its last sample differed, or it comes from tasks that prove little */
    SPLI_UNKNOWN /* a guess */
} spli_doubt;

/* What a launch showed of one task, and of those with its identity. */
typedef struct {
    uint32_t task;
    int64_t ns, width; /* as in spli_cost */
    bool is_bound;     /* its steps were all disturbed, so that this is better than a guess, but no more */
} spli_finding;

enum { SPLI_LEARNED_RATES = 8 };

/* For the links, alone and duplex, for staging, the peer link and the host's bound. The samples are of the time for a
 * byte. */
typedef struct {
    spli_recent of[SPLI_LEARNED_RATES];
} spli_recent_rates;

/* `basis` is what spli_estimate_from() gave for the task. */
spli_doubt spli_doubt_of(const spli_program *program, uint32_t task, const spli_measured *basis);

/* True if it has changed an estimate, or may have. Without memory it learns nothing. */
bool spli_observe_task(spl_machine *machine, const spli_program *program, const spli_finding *finding);

typedef enum { SPLI_RATES_AGREE, SPLI_RATES_DIFFER, SPLI_RATES_CHANGED } spli_rates_news;

/* Takes each rate in which `seen` differs from `before` as a sample. */
spli_rates_news spli_observe_rates(spl_machine *machine, spli_recent_rates *recent, spl_machine before,
                                   spl_machine seen);

#endif
