/* Time against budget as a table, as JSON or as a picture. */
#ifndef SPLI_REPORT_CURVE_H
#define SPLI_REPORT_CURVE_H

#include "report/budgets.h"

/* SPL_INVALID for a format that has no meaning for a curve. */
spl_status spli_check_curve_format(spl_format format);
/* Flushes the file. */
spl_status spli_print_curve(const spli_budget_curve *curve, spl_format format, FILE *file);

#endif
