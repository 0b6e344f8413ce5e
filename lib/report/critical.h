/* The critical path: the chain of steps that sets the predicted time. */
#ifndef SPLI_REPORT_CRITICAL_H
#define SPLI_REPORT_CRITICAL_H

#include "report/view.h"

/* Fills in view->critical and view->cause. It needs view->previous. */
spl_status spli_mark_critical_path(spli_view *view);

#endif
