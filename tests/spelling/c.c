#include <cuda_runtime_api.h>

#include "graph/build.h"
#include "support/suite.h"

/* Stands in for the runtime's, whose address SPL_KERNEL takes. */
cudaError_t cudaGetKernel(cudaKernel_t *kernelPtr, const void *entryFuncAddr)
{
    *kernelPtr = (cudaKernel_t)entryFuncAddr;
    return cudaSuccess;
}

static void scale(int n, float factor, float *x)
{
    while (n--)
        x[n] *= factor;
}

static void idle(void) {}

#include "spelling/spellings.h"

START_TEST(the_spellings_declare_what_they_say_in_c)
{
    static float host[100];
    int evaluations = 0;
    spl_graph *g = spl_graph_create();
    ck_assert_uint_eq(declare_in_every_spelling(g, host, 100, 3, &evaluations).id, 8);
    assert_ok(spl_graph_status(g));
    ck_assert_int_eq(evaluations, 2);
    const spli_program *program = spli_graph_contents(g);
    const char *const labels[] = {"task 'scale'", "task 'idle'",       "task 'kept'", "task 'outer'",
                                  "task 'inner'", "task 'do_nothing'", "task 'look'"};
    const uint32_t arguments[] = {3, 0, 3, 0, 2, 0, 1};
    for (uint32_t w = 0; w < 7; w++) {
        const spli_label label = spli_task_label(program, w + 1);
        ck_assert_str_eq(label.text, labels[w]);
        ck_assert_uint_eq(program->works.at[w].arg_count, arguments[w]);
    }
    declare_fields(g, &evaluations);
    assert_ok(spl_graph_status(g));
    ck_assert_int_eq(evaluations, 3);
    spl_graph_destroy(g);
}
END_TEST

SUITE(the_spellings_declare_what_they_say_in_c)
