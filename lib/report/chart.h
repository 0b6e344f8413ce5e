/* The timeline in characters. */
#ifndef SPLI_REPORT_CHART_H
#define SPLI_REPORT_CHART_H

#include "report/view.h"

spl_status spli_print_chart(spli_view *view);

#endif
