/* Checks indices, bounds, sides and methods, and sets `gpus` and `buffer_starts`. */
#ifndef SPLI_PLAN_VERIFY_FORM_H
#define SPLI_PLAN_VERIFY_FORM_H

#include "plan/verify/verifier.h"

spl_status spli_verify_form(spli_verifier *verifier);

#endif
