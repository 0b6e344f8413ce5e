/* spl_run_print: a run's plan, what was measured of it, and how it is issued. */
#include "base/text.h"
#include "cuda/graphs/replay.h"
#include "cuda/run.h"
#include "files/output.h"
#include "report/report.h"

/* Whether the steps of the two match one by one, so that times measured under one describe the other. */
static bool have_equal_steps(const spl_plan *a, const spl_plan *b)
{
    if (a->steps.count != b->steps.count)
        return false;
    for (size_t s = 0; s < a->steps.count; s++) {
        const spli_step *x = &a->steps.at[s];
        const spli_step *y = &b->steps.at[s];
        if (x->kind != y->kind || x->task != y->task || x->stream != y->stream || x->count != y->count ||
            x->first_item != y->first_item || x->items != y->items ||
            (spli_step_has_moves(x) && a->moves.at[x->first].bytes != b->moves.at[y->first].bytes))
            return false;
    }
    return true;
}

static bool is_for_people(spl_format format)
{
    return format == SPL_TEXT || format == SPL_SUMMARY;
}

static spl_status print_plans(const spl_run *run, spl_format format, FILE *file)
{
    const spl_plan *now = run->executable->plan;
    const spl_plan *then = run->measured_plan ? run->measured_plan : now;
    const uint8_t *kinds = run->memory.host_kinds;
    if (!run->measured || !file || ((format == SPL_JSON || format == SPL_DOT) && !have_equal_steps(then, now)))
        return spli_report(now, kinds, NULL, format, file);
    if (format == SPL_JSON || format == SPL_DOT)
        return spli_report(now, kinds, run->measured, format, file);
    const spl_status status = spli_report(then, kinds, run->measured, format, file);
    if (status != SPL_OK || then == now || !is_for_people(format))
        return status;
    (void)fputs("\nPlanned again with the measured costs, the run now follows this plan:\n\n", file);
    return spli_report(now, kinds, NULL, format, file); /* which reports a failed write */
}

static const char *obstacle_in_launches(const spli_history *history)
{
    if (history->marks_tasks)
        return "spl_wait_for() has waited for a single task";
    return history->was_deferred ? "its last launch had to wait for another run's host tasks or staging" : NULL;
}

spl_status spl_run_print(const spl_run *run, spl_format format, FILE *file)
{
    if (!run)
        return spli_run_check(run);
    spl_status status = print_plans(run, format, file);
    if (status != SPL_OK || !is_for_people(format))
        return status;
    char sentence[2 * SPLI_MESSAGE_BYTES];
    if (spli_in_callback(run->history.queue) && run->tenant.keeper) /* it cannot wait for the keeper's lock */
        return SPL_OK;
    spli_tenant_lock(&run->tenant);
    spli_describe_replay(run->executable, obstacle_in_launches(&run->history), sentence, sizeof sentence);
    spli_tenant_unlock(&run->tenant);
    spli_make_printable(sentence);
    spli_output out;
    if ((status = spli_output_open(&out, file)) != SPL_OK)
        return status;
    spli_put(&out, "\n%s\n", sentence);
    if (run->how_it_repeated && *run->how_it_repeated)
        spli_put(&out, "%s\n", run->how_it_repeated);
    return spli_output_close(&out);
}
