#include "cuda/graphs/bundles.h"

#include "cuda/graphs/nodes.h"
#include "cuda/steps/enqueue.h"
#include "cuda/steps/nvtx.h"

enum { MEMBERS = SPLI_BUNDLE_KERNELS };

typedef struct {
    CUgraph graph;
    CUgraphExec instance;
    CUgraphNode nodes[MEMBERS];
} bundle;

struct spli_bundles {
    bool refused; /* by the driver, which cannot put every kernel in every node */
    size_t count;
    bundle of_stream[];
};

spl_status spli_bundles_create(const spli_executable *executable, spli_bundles **bundles)
{
    const spl_plan *plan = executable->plan;
    *bundles = NULL;
    if (!plan->recipe.issuing.bundled)
        return SPL_OK;
    *bundles = spli_allocate_zeroed(1, sizeof **bundles + plan->streams.count * sizeof(bundle));
    if (!*bundles)
        return SPL_NO_MEMORY;
    (*bundles)->count = plan->streams.count;
    return SPL_OK;
}

void spli_bundles_destroy(spli_bundles *bundles)
{
    for (size_t i = 0; bundles && i < bundles->count; i++) {
        if (bundles->of_stream[i].instance)
            (void)spli_cu.GraphExecDestroy(bundles->of_stream[i].instance);
        if (bundles->of_stream[i].graph)
            (void)spli_cu.GraphDestroy(bundles->of_stream[i].graph);
    }
    free(bundles);
}

static bool has_no_attributes(const spli_executable *executable, const spli_step *step)
{
    const uint32_t work = executable->plan->program->tasks.at[step->task].work;
    const spli_kernel *kernel = spli_work_kernel(executable->kernels, work, spli_step_gpu(executable->plan, step));
    const spli_node_attributes *attributes = &kernel->attributes.of_nodes;
    return !spli_has_launch_attributes(&executable->plan->program->works.at[work]) && !attributes->cluster[0] &&
           attributes->carveout == CU_SHAREDMEM_CARVEOUT_DEFAULT;
}

/* Only the first may wait, and only the last be waited for. */
static bool find_members(const spli_inputs *inputs, uint32_t marks, uint32_t step, uint32_t *members)
{
    const spl_plan *plan = inputs->executable->plan;
    for (int i = 0; i < MEMBERS; i++, step = inputs->executable->steps[step].next) {
        if (step == SPLI_NONE)
            return false;
        const spli_step *planned = &plan->steps.at[step];
        const spli_step_state *state = &inputs->executable->steps[step];
        const bool is_awaited = state->waiters || state->mark < marks;
        if (planned->kind != SPLI_STEP_KERNEL || (i && planned->wait_count) || (i + 1 < MEMBERS && is_awaited) ||
            !has_no_attributes(inputs->executable, planned))
            return false;
        members[i] = step;
    }
    return true;
}

static spl_status build(const spli_inputs *inputs, const uint32_t *members, bundle *b)
{
    spl_status status = SPLI_CU(GraphCreate, &b->graph, 0);
    spli_node_site site = {.graph = b->graph};
    for (int i = 0; status == SPL_OK && i < MEMBERS; i++) {
        status = spli_add_step_nodes(inputs, members[i], &site, NULL);
        b->nodes[i] = site.last;
    }
    return status == SPL_OK ? SPLI_CU(GraphInstantiateWithFlags, &b->instance, b->graph, 0) : status;
}

/* This leaves the graph's earlier launches as they were. */
static spl_status set_nodes(const spli_inputs *inputs, const uint32_t *members, const bundle *b)
{
    spl_status status = SPL_OK;
    for (int i = 0; status == SPL_OK && i < MEMBERS; i++) {
        spli_kernel_call call;
        spli_describe_kernel(inputs, members[i], &call);
        status = SPLI_CU(GraphExecKernelNodeSetParams, b->instance, b->nodes[i], &call.node);
    }
    return status;
}

spl_status spli_try_bundle(const spli_inputs *inputs, uint32_t marks, uint32_t first, uint32_t *last)
{
    spli_bundles *bundles = inputs->executable->bundles;
    uint32_t members[MEMBERS];
    *last = SPLI_NONE;
    if (!bundles || bundles->refused || spli_nvtx_is_shown() || !find_members(inputs, marks, first, members))
        return SPL_OK;
    CUstream stream = spli_step_stream(inputs->executable, first);
    bundle *b = &bundles->of_stream[inputs->executable->plan->steps.at[first].stream];
    const spl_status status = b->instance ? set_nodes(inputs, members, b) : build(inputs, members, b);
    if (status != SPL_OK) {
        /* Nothing is issued yet, and single launches are always right. */
        bundles->refused = true;
        return spli_only_if_fatal(status);
    }
    *last = members[MEMBERS - 1];
    return SPLI_CU(GraphLaunch, b->instance, stream);
}
