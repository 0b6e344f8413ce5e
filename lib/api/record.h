/* STREAMPLAN_SAVE=DIR: what an application prepares, as files for `streamplan plan` on another machine. */
#ifndef SPLI_API_RECORD_H
#define SPLI_API_RECORD_H

#include "cuda/run.h"

/* Saves the run's graph, machine, plan and the command that plans them again, if the variable is set. */
spl_status spli_record_run(const spl_run *run);

#endif
