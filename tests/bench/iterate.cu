// A small solver that tests its residual after each iteration: conjugate gradients for Poisson's equation on a grid of
// 256 by 256. An iteration is three brief kernels, so overheads decide its time. In `iterate` the host tests, after a
// download of 8 bytes. In `repeat` the device does.
#include "harness.cuh"

// A block has a row of the grid. Sums are taken in a fixed order, so every contender gets the same bits.
constexpr int SIDE = 256, CELLS = SIDE * SIDE, WARP = 32, MOST_ITERATIONS = 5000;
constexpr double TOLERANCE = 1e-8; // of the residual's length, as a share of the first one

// Every thread of the block gets the sum. A second call may follow at once.
static __device__ double block_sum(double value)
{
    __shared__ double of_warp[SIDE / WARP];
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value += __shfl_down_sync(~0u, value, distance);
    __syncthreads();
    if (threadIdx.x % WARP == 0)
        of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    double sum = 0;
    for (const double part : of_warp)
        sum += part;
    return sum;
}

// Each cell of the right side is 1 or -1, so its square length is known.
static __global__ void begin_solve(double *x, double *r, double *p, double *rr)
{
    const unsigned i = blockIdx.x * SIDE + threadIdx.x;
    x[i] = 0;
    r[i] = p[i] = (i * i * 0x9E3779B9u) >> 31 ? 1 : -1;
    if (i == 0)
        *rr = CELLS;
}

// q = A p, and each row's share of p . q.
static __global__ void multiply(const double *p, double *q, double *pq_rows)
{
    const int row = blockIdx.x, column = threadIdx.x, i = row * SIDE + column;
    const double beside = (column > 0 ? p[i - 1] : 0) + (column < SIDE - 1 ? p[i + 1] : 0);
    const double above_and_below = (row > 0 ? p[i - SIDE] : 0) + (row < SIDE - 1 ? p[i + SIDE] : 0);
    q[i] = 4 * p[i] - beside - above_and_below;
    const double pq = block_sum(p[i] * q[i]);
    if (column == 0)
        pq_rows[row] = pq;
}

// Moves x along p. It keeps r . r in `old_rr`, since the next kernel overwrites `rr` while its blocks need the old one.
static __global__ void descend(const double *p, const double *q, const double *pq_rows, const double *rr, double *x,
                               double *r, double *rr_rows, double *old_rr)
{
    const int i = blockIdx.x * SIDE + threadIdx.x;
    const double alpha = *rr / block_sum(pq_rows[threadIdx.x]);
    x[i] += alpha * p[i];
    r[i] -= alpha * q[i];
    const double row_rr = block_sum(r[i] * r[i]);
    if (threadIdx.x == 0)
        rr_rows[blockIdx.x] = row_rr;
    if (i == 0)
        *old_rr = *rr;
}

static __host__ __device__ bool has_converged(double rr)
{
    return rr < TOLERANCE * TOLERANCE * CELLS;
}

// The one thread that has stored the new r . r calls `then` with it.
template <class Then>
static __device__ void turn(const double *r, const double *rr_rows, const double *old_rr, double *p, double *rr,
                            Then then)
{
    const int i = blockIdx.x * SIDE + threadIdx.x;
    const double new_rr = block_sum(rr_rows[threadIdx.x]);
    p[i] = r[i] + new_rr / *old_rr * p[i];
    if (i == 0)
        then(*rr = new_rr);
}

static __global__ void new_direction(const double *r, const double *rr_rows, const double *old_rr, double *p,
                                     double *rr)
{
    turn(r, rr_rows, old_rr, p, rr, [](double) {});
}

static __global__ void new_direction_and_flag(const double *r, const double *rr_rows, const double *old_rr, double *p,
                                              double *rr, int *again)
{
    turn(r, rr_rows, old_rr, p, rr, [=](double new_rr) { *again = !has_converged(new_rr); });
}

static __device__ void end_while_node(double rr, int *passes, cudaGraphConditionalHandle handle)
{
    if (++*passes == MOST_ITERATIONS || has_converged(rr))
        cudaGraphSetConditional(handle, 0);
}

static __global__ void new_direction_and_test(const double *r, const double *rr_rows, const double *old_rr, double *p,
                                              double *rr, int *passes, cudaGraphConditionalHandle handle)
{
    turn(r, rr_rows, old_rr, p, rr, [=](double new_rr) { end_while_node(new_rr, passes, handle); });
}

static __global__ void test_alone(const double *rr, int *passes, cudaGraphConditionalHandle handle)
{
    end_while_node(*rr, passes, handle);
}

struct Solver {
    double *const x = on_device<double>(CELLS), *const r = on_device<double>(CELLS);
    double *const p = on_device<double>(CELLS), *const q = on_device<double>(CELLS);
    double *const pq_rows = on_device<double>(SIDE), *const rr_rows = on_device<double>(SIDE);
    double *const rr = on_device<double>(1), *const old_rr = on_device<double>(1), *const host_rr = pinned<double>(1);
    int *const again = on_device<int>(1), *const passes = on_device<int>(1);
    int iterations = 0; // of the last solve

    void issue_descent() const
    {
        multiply<<<SIDE, SIDE, 0, stream(0)>>>(p, q, pq_rows);
        descend<<<SIDE, SIDE, 0, stream(0)>>>(p, q, pq_rows, rr, x, r, rr_rows, old_rr);
    }

    void issue_iteration() const
    {
        issue_descent();
        new_direction<<<SIDE, SIDE, 0, stream(0)>>>(r, rr_rows, old_rr, p, rr);
        download(host_rr, rr, sizeof *rr, stream(0));
    }

    // What lasts from one iteration to the next is the application's memory; the rest is planned.
    // With `flag`, the last kernel sets that in place of the download.
    void declare_iteration(spl_graph *graph, spl_region *flag = nullptr) const
    {
        const auto buffer = [graph](const char *name, size_t count, double *device = nullptr, double *host = nullptr) {
            return spl_buffer(graph, .name = name, .bytes = count * sizeof(double), .host = host, .device = device);
        };
        const spl_region X = buffer("x", CELLS, x), R = buffer("r", CELLS, r), P = buffer("p", CELLS, p);
        const spl_region RR = buffer("rr", 1, rr, host_rr), OLD_RR = buffer("old rr", 1), Q = buffer("q", CELLS);
        const spl_region PQ_ROWS = buffer("pq rows", SIDE), RR_ROWS = buffer("rr rows", SIDE);
        spl_kernel(graph, SPL_KERNEL(multiply, .grid = SIDE, .block = SIDE), spl_in(P), spl_out(Q), spl_out(PQ_ROWS));
        spl_kernel(graph, SPL_KERNEL(descend, .grid = SIDE, .block = SIDE), spl_in(P), spl_in(Q), spl_in(PQ_ROWS),
                   spl_in(RR), spl_inout(X), spl_inout(R), spl_out(RR_ROWS), spl_out(OLD_RR));
        if (flag) {
            *flag = spl_buffer(graph, .name = "again", .bytes = sizeof *again, .device = again);
            spl_kernel(graph, SPL_KERNEL(new_direction_and_flag, .grid = SIDE, .block = SIDE), spl_in(R),
                       spl_in(RR_ROWS), spl_in(OLD_RR), spl_inout(P), spl_out(RR), spl_out(*flag));
            return;
        }
        spl_kernel(graph, SPL_KERNEL(new_direction, .grid = SIDE, .block = SIDE), spl_in(R), spl_in(RR_ROWS),
                   spl_in(OLD_RR), spl_inout(P), spl_out(RR));
        spl_d2h(graph, RR);
    }

    void begin() const
    {
        begin_solve<<<SIDE, SIDE, 0, stream(0)>>>(x, r, p, rr);
    }

    // A whole solve, by a while node whose condition the last kernel sets, or a kernel of its own.
    Work while_node(bool is_fused) const
    {
        cudaGraph_t graph, body;
        cudaGraphNode_t node;
        cudaGraphExec_t made;
        cudaGraphConditionalHandle handle;
        REQUIRE(cudaGraphCreate(&graph, 0));
        REQUIRE(cudaGraphConditionalHandleCreate(&handle, graph, 1, cudaGraphCondAssignDefault));
        cudaGraphNodeParams loop = {};
        loop.type = cudaGraphNodeTypeConditional;
        loop.conditional.handle = handle;
        loop.conditional.type = cudaGraphCondTypeWhile;
        loop.conditional.size = 1;
#if CUDART_VERSION >= 13000
        REQUIRE(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
#else
        REQUIRE(cudaGraphAddNode(&node, graph, nullptr, 0, &loop));
#endif
        REQUIRE(cudaStreamBeginCaptureToGraph(stream(0), loop.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                              cudaStreamCaptureModeRelaxed));
        issue_descent();
        if (is_fused) {
            new_direction_and_test<<<SIDE, SIDE, 0, stream(0)>>>(r, rr_rows, old_rr, p, rr, passes, handle);
        } else {
            new_direction<<<SIDE, SIDE, 0, stream(0)>>>(r, rr_rows, old_rr, p, rr);
            test_alone<<<1, 1, 0, stream(0)>>>(rr, passes, handle);
        }
        REQUIRE(cudaStreamEndCapture(stream(0), &body));
        REQUIRE(cudaGraphInstantiate(&made, graph, 0));
        REQUIRE(cudaGraphDestroy(graph));
        const std::shared_ptr<CUgraphExec_st> instance(made, cudaGraphExecDestroy);
        return [this, instance] {
            begin();
            REQUIRE(cudaMemsetAsync(passes, 0, sizeof *passes, stream(0)));
            REQUIRE(cudaGraphLaunch(instance.get(), stream(0)));
            REQUIRE(cudaStreamSynchronize(stream(0)));
        };
    }

    // `iterate` returns when host_rr has arrived.
    void solve(const Work &iterate)
    {
        begin();
        REQUIRE(cudaStreamSynchronize(stream(0)));
        for (iterations = 1; iterations <= MOST_ITERATIONS; iterations++) {
            iterate();
            if (has_converged(*host_rr))
                return;
        }
        fail("iterate", "the solver does not converge");
    }
};

static void iterate()
{
    Solver solver;
    const Declare declare = [&](spl_graph *graph) { solver.declare_iteration(graph); };
    if (settings.dry_run)
        return dry_run("iterate", declare);

    const auto solve_by = [&solver](const Work &issue) -> Work {
        return [&solver, issue] {
            solver.solve([&] {
                issue();
                REQUIRE(cudaStreamSynchronize(stream(0)));
            });
        };
    };
    const Work launches = [&] { solver.issue_iteration(); };
    Race race(
        {.name = "iterate", .serial = solve_by(launches), .output = {solver.x, CELLS * sizeof(double)}, .rounds = 15});
    const Run run = prepare(race.context, declare);
    const Work planned = [&] { solver.solve([&] { launch_and_wait(run.get()); }); };
    race.time_cold("streamplan", planned);
    race.add("streamplan", planned);
    race.add("serial", solve_by(launches));
    race.add("graph", solve_by(captured(1, launches)));
    race.run();
    printf("# iterate, %d iterations, us for each:", solver.iterations);
    for (const char *contender : {"streamplan", "serial", "graph"})
        printf(" %s %.2f;", contender, 1000 * race.median_ms(contender) / solver.iterations);
    printf("\n");
    describe(run.get());
}

static void repeat()
{
    Solver solver;
    spl_region again;
    const Declare declare = [&](spl_graph *graph) { solver.declare_iteration(graph, &again); };
    if (settings.dry_run)
        return dry_run("repeat", declare);

    const Work serial = [&] {
        solver.solve([&] {
            solver.issue_iteration();
            REQUIRE(cudaStreamSynchronize(stream(0)));
        });
    };
    Race race({.name = "repeat", .serial = serial, .output = {solver.x, CELLS * sizeof(double)}, .rounds = 15});
    const Run run = prepare(race.context, declare);
    int64_t passes = 0;
    const Work planned = [&] {
        solver.begin();
        REQUIRE(spl_repeat(run.get(), stream(0), again, MOST_ITERATIONS, &passes));
    };
    race.time_cold("streamplan", planned);
    race.add("streamplan", planned);
    race.add_best("while-node", {{"set by the last kernel", solver.while_node(true)},
                                 {"set by a kernel of its own", solver.while_node(false)}});
    race.run();
    if (passes != solver.iterations)
        fail("repeat", "spl_repeat() counts other passes than the host's loop makes");
    printf("# repeat, %d iterations, us for each:", solver.iterations);
    for (const char *contender : {"streamplan", "while-node"})
        printf(" %s %.2f;", contender, 1000 * race.median_ms(contender) / solver.iterations);
    printf("\n");
    describe(run.get());
}

int main(int argc, char **argv)
{
    start(argc, argv, {"iterate", "repeat"});
    run_cases({"iterate"}, iterate);
    run_cases({"repeat"}, repeat);
    return exit_status();
}
