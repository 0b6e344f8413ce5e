// The shared spellings, and those that only C++ has. It declares and plans, so it needs no GPU.
#include <algorithm>
#include <check.h>
#include <cstring>

__global__ void scale(int n, float factor, float *x)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        x[i] *= factor;
}

__global__ void idle() {}

template <class T, int Value> __global__ void set(T *x)
{
    *x = Value;
}

#include "spelling/spellings.h"

static void declare_as_only_cpp_can(spl_graph *g, size_t n)
{
    const spl_region cell = spl_buffer(g, .name = "cell", .bytes = sizeof(int));
    const dim3 grid(2, 3);
    spl_kernel(g, SPL_KERNEL((set<int, 7>), .grid = grid, .block = dim3(1)), spl_out(cell));
    spl_kernel(g, SPL_KERNEL(idle, .grid = (n + 31) / 32, .block = 32));
    spl_kernel(g, {.fn = SPL_FN(idle), .name = "braced", .grid = 1});
    const auto count = [](const spl_frame *frame) { return int(frame->count) - 1; };
    spl_call(g, SPL_CALLBACK(count), spl_in(cell));
    spl_call(g, SPL_CALLBACK([](const spl_frame *) { return std::min<int>({0, 1}); }, .name = "lambda"));
    static int stand_in; // a dry run looks at neither the graph nor the memory
    const spl_region own = spl_buffer(g, .bytes = sizeof stand_in, .device = &stand_in);
    spl_cuda_graph(g, SPL_CUDA_GRAPH(reinterpret_cast<cudaGraph_t>(&stand_in), .name = "imported"), spl_out(own));
}

template <class Index> static void declare_template_field(spl_graph *g)
{
    enum class Level : signed char { low };
    struct Span {
        Index count;
        Level level;
    } span = {};
    spl_call(g, SPL_CALLBACK(do_nothing, .loop = spl_items(9)), spl_value(&span, sizeof span),
             SPL_FIELD(Span, count, spl_tile_items()), SPL_FIELD(Span, level, spl_int(std::min<int>({-1, 0}))));
}

START_TEST(the_spellings_declare_what_they_say_in_cuda_cpp)
{
    static float host[100];
    static char text[1 << 16];
    int evaluations = 0;
    spl_graph *g = spl_graph_create();
    declare_in_every_spelling(g, host, 100, 3, &evaluations);
    declare_as_only_cpp_can(g, 100);
    declare_fields(g, &evaluations);
    declare_template_field<short>(g);
    ck_assert_int_eq(evaluations, 3);
    FILE *file = fmemopen(text, sizeof text - 1, "w");
    ck_assert_ptr_nonnull(file);
    ck_assert_msg(spl_dry_run(g, file) == SPL_OK, "%s", spl_error());
    fclose(file);
    for (const char *name : {"scale", "kept", "set<int, 7>", "braced", "count", "lambda", "imported"})
        ck_assert_msg(strstr(text, name), "the dry run lacks %s", name);
    spl_graph_destroy(g);
}
END_TEST

int main()
{
    TCase *group = tcase_create(__FILE__);
    tcase_add_test(group, the_spellings_declare_what_they_say_in_cuda_cpp);
    Suite *suite = suite_create(__FILE__);
    suite_add_tcase(suite, group);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    const int failed = srunner_ntests_failed(runner);
    printf("%d passed, %d failed, 0 skipped\n", srunner_ntests_run(runner) - failed, failed);
    srunner_free(runner);
    return failed != 0;
}
