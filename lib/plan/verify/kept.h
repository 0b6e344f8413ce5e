#ifndef SPLI_PLAN_VERIFY_KEPT_H
#define SPLI_PLAN_VERIFY_KEPT_H

#include "plan/verify/verifier.h"

/* Needs the plan's form. Fills in `resident_count`. */
spl_status spli_verify_kept(spli_verifier *verifier);

#endif
