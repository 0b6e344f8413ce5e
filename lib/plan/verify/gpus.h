/* Checks which GPU each step is on, and whose memory it touches. */
#ifndef SPLI_PLAN_VERIFY_GPUS_H
#define SPLI_PLAN_VERIFY_GPUS_H

#include "plan/verify/verifier.h"

spl_status spli_verify_gpus(spli_verifier *verifier);

#endif
