/* A plan is right if no two steps that its streams and waits leave unordered touch a byte that one of them writes,
 * so that all its orders give one result; and if one of those orders gives the result of the declared order. */
#include "plan/verify/verify.h"

#include "plan/verify/form.h"
#include "plan/verify/gpus.h"
#include "plan/verify/kept.h"
#include "plan/verify/order.h"
#include "plan/verify/places.h"
#include "plan/verify/races.h"
#include "plan/verify/tiles.h"
#include "plan/verify/values.h"

/* The allowance, in visits to a tree's nodes and in nodes: some seconds for any plan, and more by its size. */
enum { BASE_WORK = 1 << 28, WORK_PER_PART = 1 << 14, BASE_NODES = 1 << 21, NODES_PER_PART = 32, MAX_NODES = 1 << 25 };

spl_status spli_verify(const spl_plan *plan)
{
    static spl_status (*const checks[])(spli_verifier *) = {spli_verify_form,  spli_verify_gpus,   spli_verify_kept,
                                                            spli_verify_tiles, spli_verify_places, spli_verify_order,
                                                            spli_verify_races, spli_verify_values};
    const spli_program *program = plan->program;
    const int64_t parts =
        (int64_t)(plan->steps.count + plan->places.count + plan->moves.count + program->uses.count +
                  program->buffers.count + program->afters.count + plan->kept.count + plan->owed.count);
    spli_verifier verifier = {
        .plan = plan,
        .program = program,
        .effort = {.work_left = BASE_WORK + WORK_PER_PART * parts,
                   .max_pieces = (size_t)spli_min(BASE_NODES + NODES_PER_PART * parts, MAX_NODES)},
        .forest.splitter.effort = &verifier.effort};
    spl_status status = SPL_OK;
    for (size_t i = 0; i < sizeof checks / sizeof *checks && status == SPL_OK; i++) {
        status = checks[i](&verifier);
        verifier.forest.nodes.count = 0;
        verifier.forest.free_node = 0;
    }
    spli_forest_free(&verifier.forest);
    free(verifier.buffer_starts);
    free(verifier.first_served);
    free(verifier.served);
    free(verifier.sorted);
    free(verifier.clocks);
    free(verifier.clock_of);
    return status;
}
