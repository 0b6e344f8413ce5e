#include "learn/learn.h"

#include "learn/rates.h"
#include "learn/tasks.h"

spl_status spli_learn(spl_machine *machine, const spli_devices *devices, const spl_plan *plan,
                      const spli_measurement *measurement, spli_cost *costs)
{
    spli_spans spans;
    spl_status status = spli_spans_create(plan, devices, measurement, costs, &spans);
    if (status == SPL_OK)
        status = spli_learn_tasks(machine, &spans, costs);
    if (status == SPL_OK)
        spli_learn_rates(machine, &spans);
    spli_spans_free(&spans);
    return status;
}
