#include "plan/tile/pipeline.h"

#include <math.h>

#include "plan/model/costs.h"

enum { LEAST_STEP_NS = 1000 }; /* planning and tracking a step costs this much, whatever the machine says */
/* For a single launch each step is also planned and prepared, and all that in cold caches. */
static const double cold_issuing = 2.5;

void spli_pipeline_add(const spli_problem *problem, spli_pipeline *pipelines, uint32_t task, double share)
{
    const spli_node node = spli_whole_node(problem, task);
    spli_pipeline *pipeline = &pipelines[spli_gpu_of(problem, &node)];
    const uint8_t stage = spli_resource_of(problem, &node)->kind;
    pipeline->ns[stage] += (double)node.ns * share;
    pipeline->overhead_ns[stage] += (double)spli_max(spli_overhead_ns(problem, node.kind), LEAST_STEP_NS);
    pipeline->issue_ns += (double)(problem->issue_ns[node.kind] + problem->event_ns);
}

spli_ideal_count spli_ideal_count_of(const spli_problem *problem, const spli_pipeline *pipelines, double groups)
{
    double serial_ns = 0, longest_ns = 0, overhead_ns = 0, issue_ns = 0;
    for (const spli_pipeline *pipeline = pipelines; pipeline < pipelines + problem->gpus; pipeline++) {
        issue_ns += pipeline->issue_ns;
        for (int stage = 0; stage < SPLI_ISSUER; stage++) {
            /* Once it is cut, a host loop spreads over the host's threads. */
            const double at_once = stage == SPLI_HOST_THREADS ? (double)problem->machine->host_threads : 1;
            const double stage_ns = pipeline->ns[stage] / at_once;
            serial_ns += pipeline->ns[stage];
            if (stage_ns > longest_ns) {
                longest_ns = stage_ns;
                overhead_ns = pipeline->overhead_ns[stage];
            }
        }
    }
    const double by_overlap = sqrt((serial_ns - longest_ns) / fmax(overhead_ns, LEAST_STEP_NS));
    /* With more tiles than this, the issuing thread would be the slowest stage. */
    issue_ns *= groups * (problem->is_one_off ? cold_issuing : 1);
    const double by_issuing = fmax(2, longest_ns / fmax(issue_ns, 1));
    return (spli_ideal_count){fmin(fmin(by_overlap, by_issuing), SPLI_MOST_CHOSEN_TILES), longest_ns};
}
