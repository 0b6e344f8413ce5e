#include "plan/common.h"

#include "graph/graph.h"
#include "plan/create.h"

int do_nothing(const spl_frame *frame)
{
    (void)frame;
    return 0;
}

spl_machine ideal_machine(void)
{
    spl_machine machine = *spli_builtin_machine(NULL);
    machine.h2d = machine.d2h = (spli_link){1, 1, 0};
    machine.overheads = (spli_overheads){0};
    return machine;
}

spl_region pinned_buffer(spl_graph *graph, int64_t bytes)
{
    return spl_buffer(graph, .bytes = (size_t)bytes, .flags = SPL_PINNED);
}

void add_job(spl_graph *graph, int64_t up_us, int64_t compute_us, int64_t down_us)
{
    const spl_region in = pinned_buffer(graph, up_us * US), out = pinned_buffer(graph, down_us * US);
    spl_h2d(graph, in);
    spl_call(graph, COSTING(compute_us, .name = "job"), spl_in(in), spl_out(out));
    spl_d2h(graph, out);
}

spl_plan *plan_on(const spl_graph *graph, spl_machine machine, spl_options options)
{
    spl_plan *plan;
    options.flags |= SPL_VERIFY;
    assert_ok(spl_plan_create(graph, &machine, &options, sizeof options, &plan));
    ck_assert_int_le(plan->lower_bound_ns, plan->makespan_ns);
    return plan;
}

int64_t makespan_on(const spl_graph *graph, spl_machine machine, spl_options options)
{
    spl_plan *plan = plan_on(graph, machine, options);
    const int64_t ns = plan->makespan_ns;
    spl_plan_destroy(plan);
    return ns;
}

spl_plan *plan_by_recipe(const spl_graph *graph, spl_machine machine, spl_options options, spli_recipe recipe)
{
    spli_request request = {.machine = &machine, .options = options, .recipe = &recipe, .explain = true};
    spl_plan *plan;
    request.options.flags |= SPL_VERIFY;
    assert_ok(spli_graph_program(graph, &request.program));
    assert_ok(spli_plan_create(&request, &plan));
    spli_program_release(request.program);
    return plan;
}

bool follows_from_its_recipe(const spl_graph *graph, const spl_plan *plan)
{
    spl_plan *again = plan_by_recipe(graph, plan->machine, plan->options, plan->recipe);
    /* Only a search knows these times, which are those of other recipes. */
    again->uncut_ns = plan->uncut_ns;
    again->unbounded_ns = plan->unbounded_ns;
    again->one_gpu_ns = plan->one_gpu_ns;
    again->serial_ns = plan->one_gpu_ns ? plan->serial_ns : again->serial_ns;
    char *text = plan_text(plan, SPL_JSON), *text_again = plan_text(again, SPL_JSON);
    const bool is_same = !strcmp(text, text_again);
    free(text);
    free(text_again);
    spl_plan_destroy(again);
    return is_same;
}

size_t steps_of_kind(const spl_plan *plan, spli_step_kind kind)
{
    size_t count = 0;
    for (size_t s = 0; s < plan->steps.count; s++)
        count += plan->steps.at[s].kind == kind;
    return count;
}

const spli_step *first_step_of(const spl_plan *plan, spl_task task)
{
    size_t s = 0;
    while (s + 1 < plan->steps.count && plan->steps.at[s].task != task.id)
        s++;
    ck_assert_uint_eq(plan->steps.at[s].task, task.id);
    return &plan->steps.at[s];
}

static void exchange(uint32_t *a, uint32_t *b)
{
    const uint32_t kept = *a;
    *a = *b;
    *b = kept;
}

bool next_permutation(uint32_t *items, uint32_t count)
{
    uint32_t tail = count - 1, larger = count - 1;
    while (tail && items[tail - 1] > items[tail])
        tail--;
    if (!tail)
        return false;
    while (items[larger] < items[tail - 1])
        larger--;
    exchange(&items[tail - 1], &items[larger]);
    for (uint32_t last = count - 1; tail < last; tail++, last--)
        exchange(&items[tail], &items[last]);
    return true;
}
