#include "report/report.h"

#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "files/save.h"
#include "report/dot.h"
#include "report/json.h"
#include "report/summary.h"
#include "report/svg.h"
#include "report/text.h"
#include "report/trace.h"
#include "report/view.h"

static bool wants_colour(FILE *file)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(fileno(file)) && !(refusal && *refusal) && terminal && strcmp(terminal, "dumb") != 0;
}

spl_status spli_report(const spl_plan *plan, const uint8_t *host_kinds, const spli_span *measured, spl_format format,
                       FILE *file)
{
    static spl_status (*const printers[])(spli_view *) = {
        [SPL_TEXT] = spli_print_text, [SPL_SUMMARY] = spli_print_summary, [SPL_JSON] = spli_print_json,
        [SPL_DOT] = spli_print_dot,   [SPL_SVG] = spli_print_svg,         [SPL_TRACE] = spli_print_trace};
    if (!plan)
        return spli_fail(SPL_INVALID, "the plan to print is NULL");
    if ((size_t)format >= sizeof printers / sizeof *printers)
        return spli_fail(SPL_INVALID, "%d is no spl_format; use SPL_TEXT, SPL_JSON or another of them", (int)format);

    spli_view view;
    spl_status status = spli_view_create(&view, plan, measured);
    if (status == SPL_OK)
        status = spli_output_open(&view.out, file);
    if (status == SPL_OK) {
        view.host_kinds = host_kinds;
        view.colour = wants_colour(file);
        const spl_status printed = printers[format](&view);
        status = spli_output_close(&view.out);
        status = status == SPL_OK ? printed : status;
    }
    spli_view_free(&view);
    return status;
}

spl_status spl_plan_print(const spl_plan *plan, spl_format format, FILE *file)
{
    return spli_report(plan, NULL, NULL, format, file);
}

typedef struct {
    const spl_plan *plan;
    spl_format format;
} printing;

static spl_status plan_writer(const void *subject, FILE *file)
{
    const printing *job = subject;
    return spl_plan_print(job->plan, job->format, file);
}

spl_status spl_plan_print_file(const spl_plan *plan, spl_format format, const char *path)
{
    return spli_save_file(path, plan_writer, &(printing){plan, format});
}
