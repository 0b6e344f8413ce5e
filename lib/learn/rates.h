/* Learning how fast the links and the staging threads are. */
#ifndef SPLI_LEARN_RATES_H
#define SPLI_LEARN_RATES_H

#include "learn/spans.h"

void spli_learn_rates(spl_machine *machine, spli_spans *spans);

#endif
