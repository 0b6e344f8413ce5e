// Data larger than its budget, with no transfer declared.
// `layers-*`: a pass over 48 layers of four matrices of 64 MiB, by cuBLAS, in a share of their size.
// `spill`: results that are made in turn and used in reverse, in half their size.
#include "harness.cuh"

#include <algorithm>
#include <chrono>
#include <cublas_v2.h>

constexpr int WIDTH = 4096, MATRICES = 48 * 4, BLOCKS = 2048, THREADS = 256;
constexpr size_t CELLS = size_t(WIDTH) * WIDTH, MATRIX_BYTES = CELLS * sizeof(float);
constexpr size_t MODEL_BYTES = MATRICES * MATRIX_BYTES;
constexpr int LIGHT_COLUMNS = 1, TYPICAL_HEAVY_COLUMNS = 768, MOST_COLUMNS = 4096, COLUMN_GRAIN = 128;

// ---- The model

// Noise in [-1/2, 1/2). Unlike a regular pattern it has full rank, so a wrong early layer still shows at the end.
static __global__ void write_noise(float *to, size_t count)
{
    for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < count; i += BLOCKS * THREADS) {
        size_t bits = (i + 1) * 0x9E3779B97F4A7C15ull;
        bits = (bits ^ bits >> 31) * 0xD6E8FEB86659FD93ull;
        bits = (bits ^ bits >> 29) * 0xD6E8FEB86659FD93ull;
        to[i] = float(bits >> 40) / (1 << 24) - 0.5f;
    }
}

struct Model {
    float *const host = pinned<float>(MATRICES * CELLS), *const device = on_device<float>(MATRICES * CELLS);
    float *const in = pinned<float>(WIDTH * MOST_COLUMNS), *const out = pinned<float>(WIDTH * MOST_COLUMNS);
    float *const activations[2] = {on_device<float>(WIDTH * MOST_COLUMNS), on_device<float>(WIDTH *MOST_COLUMNS)};
    cublasHandle_t handle = nullptr; // one serves every stream, since the products form a chain

    Model()
    {
        if (settings.dry_run)
            return;
        write_noise<<<BLOCKS, THREADS>>>(device, MATRICES * CELLS);
        REQUIRE(cudaMemcpy(host, device, MODEL_BYTES, cudaMemcpyDeviceToHost));
        fill_pattern(in, WIDTH * MOST_COLUMNS);
        if (cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS)
            fail("cublasCreate", "cuBLAS did not start");
    }
};

struct Pass {
    const Model &model;
    int columns;

    size_t activation_bytes() const
    {
        return size_t(WIDTH) * columns * sizeof(float);
    }

    // The factor keeps the length of each column.
    bool multiply(const float *matrix, const float *in, float *out, cudaStream_t on) const
    {
        const float factor = std::sqrt(12.0f / WIDTH), zero = 0;
        return !cublasSetStream(model.handle, on) &&
               !cublasSgemm(model.handle, CUBLAS_OP_N, CUBLAS_OP_N, WIDTH, columns, WIDTH, &factor, matrix, WIDTH, in,
                            WIDTH, &zero, out, WIDTH);
    }

    void issue_product(int index, const float *matrix) const
    {
        if (!multiply(matrix, model.activations[index % 2], model.activations[1 - index % 2], stream(0)))
            fail("cublasSgemm", "it was refused");
    }

    // Everything runs on stream 0.
    void issue(const std::function<void(int)> &product) const
    {
        upload(model.activations[0], model.in, activation_bytes(), stream(0));
        for (int index = 0; index < MATRICES; index++)
            product(index);
        download(model.out, model.activations[MATRICES % 2], activation_bytes(), stream(0));
    }

    void issue_resident() const
    {
        issue([this](int index) { issue_product(index, model.device + index * CELLS); });
    }

    static int call(const spl_frame *frame)
    {
        const auto array = [frame](int index) { return static_cast<float *>(frame->args[index]); };
        return !static_cast<const Pass *>(frame->user)->multiply(array(0), array(1), array(2), frame->stream);
    }

    void declare(spl_graph *graph, spl_data *weights) const
    {
        const size_t bytes = activation_bytes();
        const spl_region all = spl_buffer(graph, .name = "weights", .data = weights);
        spl_region from = spl_buffer(graph, .name = "in", .bytes = bytes, .host = model.in, .flags = SPL_AUTO);
        for (int index = 0; index < MATRICES; index++) {
            float *const host = index == MATRICES - 1 ? model.out : nullptr;
            const spl_region to = spl_buffer(graph, .bytes = bytes, .host = host, .flags = SPL_AUTO);
            spl_call(graph, SPL_CALLBACK(call, .name = "sgemm", .user = const_cast<Pass *>(this)),
                     spl_in(spl_range(all, index * MATRIX_BYTES, MATRIX_BYTES)), spl_in(from), spl_out(to));
            from = to;
        }
    }
};

// ---- The ordinary loop, with a section around each product. Its activations are its own, and count against the
// budget.

class Sections
{
  public:
    Sections(const Pass &pass, spl_context *context, size_t budget)
        : pass(pass), weights(spl_data_create(pass.model.host, MODEL_BYTES), spl_data_destroy),
          run(prepare(context, [this](spl_graph *graph) { declare(graph); },
                      {.memory_bytes = budget - 2 * pass.activation_bytes()}))
    {
    }

    void make_pass() const
    {
        REQUIRE(spl_launch(run.get(), SPL_NO_STREAM, nullptr));
        pass.issue([this](int index) {
            const spl_frame *frame;
            REQUIRE(spl_enter(run.get(), products[index], stream(0), &frame));
            pass.issue_product(index, static_cast<const float *>(frame->args[0]));
            REQUIRE(spl_leave(run.get(), products[index]));
        });
        REQUIRE(spl_wait(run.get()));
    }

    // What the host spends in a pair of calls, with the uploads that they issue.
    void print_host_time(const std::string &name) const
    {
        REQUIRE(spl_launch(run.get(), SPL_NO_STREAM, nullptr));
        std::vector<double> pairs_us;
        for (const spl_task product : products) {
            const auto start = std::chrono::steady_clock::now();
            REQUIRE(spl_enter(run.get(), product, stream(0), nullptr));
            REQUIRE(spl_leave(run.get(), product));
            pairs_us.push_back(
                std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
        }
        REQUIRE(spl_wait(run.get()));
        std::sort(pairs_us.begin(), pairs_us.end());
        printf("# %s: entering and leaving take the host %.2f us (median); %.2f at least, %.2f at most\n", name.c_str(),
               pairs_us[MATRICES / 2], pairs_us.front(), pairs_us.back());
    }

  private:
    void declare(spl_graph *graph)
    {
        const spl_region all = spl_buffer(graph, .name = "weights", .data = weights.get());
        for (int index = 0; index < MATRICES; index++)
            products[index] = spl_section(graph, SPL_SECTION(.name = "sgemm"),
                                          spl_in(spl_range(all, index * MATRIX_BYTES, MATRIX_BYTES)));
    }

    const Pass &pass;
    const std::shared_ptr<spl_data> weights;
    spl_task products[MATRICES];
    const Run run;
};

// ---- By hand. Matrices that stay are spread evenly among those that go round a ring. As soon as a product has freed
// its place in the ring, the next matrix is sent there, also if that belongs to the next pass.

class Ring
{
  public:
    Ring(const Pass &pass, int room, int places)
        : pass(pass), memory(on_device<float>(places * CELLS), cudaFree), arrived(places)
    {
        const int count = MATRICES - (room - places);
        for (int turn = 0; turn < count; turn++)
            streamed.push_back(turn * MATRICES / count);
        for (cudaEvent_t &event : arrived)
            REQUIRE(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
        for (int turn = 0; turn < places; turn++)
            send(turn);
    }
    Ring(const Ring &) = delete;
    ~Ring()
    {
        for (const cudaEvent_t event : arrived)
            cudaEventDestroy(event);
    }

    void issue_pass()
    {
        pass.issue([this](int index) {
            if (index != streamed[used % streamed.size()])
                return pass.issue_product(index, pass.model.device + index * CELLS);
            REQUIRE(cudaStreamWaitEvent(stream(0), arrived[used % arrived.size()]));
            pass.issue_product(index, place(used));
            follow(1, 0);
            send(used++ + arrived.size());
        });
    }

  private:
    float *place(size_t turn) const
    {
        return memory.get() + turn % arrived.size() * CELLS;
    }

    void send(size_t turn)
    {
        upload(place(turn), pass.model.host + streamed[turn % streamed.size()] * CELLS, MATRIX_BYTES, stream(1));
        REQUIRE(cudaEventRecord(arrived[turn % arrived.size()], stream(1)));
    }

    const Pass &pass;
    const std::unique_ptr<float, cudaError_t (*)(void *)> memory;
    std::vector<cudaEvent_t> arrived;
    std::vector<int> streamed;
    size_t used = 0; // turns, over all passes
};

// ---- The cases

static double upload_ms(const Model &model, size_t bytes)
{
    constexpr size_t SAMPLE_BYTES = 8 * MATRIX_BYTES;
    return time_alone_ms([&] { upload(model.device, model.host, SAMPLE_BYTES, stream(0)); }) * bytes / SAMPLE_BYTES;
}

static double resident_ms(const Pass &pass)
{
    return time_alone_ms([&] { pass.issue_resident(); });
}

// So many that a pass computes about as long as half of the matrices take to upload.
static int heavy_columns(const Model &model)
{
    if (settings.dry_run)
        return TYPICAL_HEAVY_COLUMNS;
    const double scale = upload_ms(model, MODEL_BYTES / 2) / resident_ms({model, TYPICAL_HEAVY_COLUMNS});
    const int grains = int(std::lround(TYPICAL_HEAVY_COLUMNS * scale / COLUMN_GRAIN));
    return std::clamp(grains * COLUMN_GRAIN, COLUMN_GRAIN, MOST_COLUMNS);
}

// A newcomer's run is never measured: it learns from its first launches, as the peer does from its sweep.
static Work settled(const std::string &label, const Work &work)
{
    printf("# %s, first launches, ms:", label.c_str());
    for (int count = 0; count < 3; count++)
        printf(" %.3f", time_once_ms(work));
    printf("\n");
    return work;
}

static void layers(const std::string &name, const Pass &pass, int percent)
{
    const size_t budget = MODEL_BYTES * percent / 100;
    const std::shared_ptr<spl_data> weights(spl_data_create(pass.model.host, MODEL_BYTES), spl_data_destroy);
    const Declare declare = [&](spl_graph *graph) { pass.declare(graph, weights.get()); };
    if (settings.dry_run)
        return dry_run(name, declare, {.memory_bytes = budget});

    Race race(
        {.name = name, .serial = [&] { pass.issue_resident(); }, .output = {pass.model.out, pass.activation_bytes()}});
    const Run run = prepare(race.context, declare, {.memory_bytes = budget});
    race.add("streamplan", settled(name, [&] { launch_and_wait(run.get()); }));
    const Context own_context = create_context(); // so that it learns nothing from the calls
    const Sections sections(pass, own_context.get(), budget);
    race.add("sections", settled(name + ", sections", [&] { sections.make_pass(); }));
    const int room = int((budget - 2 * pass.activation_bytes()) / MATRIX_BYTES);
    std::vector<Form> rings;
    for (const int places : {1, 2, 3}) {
        const auto ring = std::make_shared<Ring>(pass, room, places);
        rings.push_back({"ring of " + std::to_string(places), [ring] { ring->issue_pass(); }});
    }
    race.add_best("hand", rings);
    race.run();
    describe(spl_run_plan(run.get()));
    const double computing_ms = resident_ms(pass), uploading_ms = upload_ms(pass.model, MODEL_BYTES - budget);
    printf("# %s: %d columns take %.3f ms when resident; the upload takes %.3f\n", name.c_str(), pass.columns,
           computing_ms, uploading_ms);
    print_row(name, "bound", std::max(computing_ms, uploading_ms));
    race.print_predicted(run.get());
    sections.print_host_time(name);
}

constexpr int RESULTS = 32, TYPICAL_STEPS = 2000;
constexpr size_t RESULT_BYTES = 256 * MiB, RESULT_FLOATS = RESULT_BYTES / sizeof(float), SUM_FLOATS = BLOCKS * THREADS;

// Each thread grinds its cells, and carries their sum from one kernel to the next.
static __global__ void make_result(float *result, float *sums, int steps)
{
    const size_t thread = blockIdx.x * THREADS + threadIdx.x;
    float sum = sums[thread];
    for (size_t i = thread; i < RESULT_FLOATS; i += SUM_FLOATS)
        sum = 0.5f * sum + (result[i] = grind(sum / 1024 + float(i % 1021), steps));
    sums[thread] = sum;
}

static __global__ void use_result(const float *result, float *sums, int steps)
{
    const size_t thread = blockIdx.x * THREADS + threadIdx.x;
    float sum = sums[thread];
    for (size_t i = thread; i < RESULT_FLOATS; i += SUM_FLOATS)
        sum += grind(result[i], steps);
    sums[thread] = sum;
}

static void spill(const Model &model)
{
    constexpr size_t SUM_BYTES = SUM_FLOATS * sizeof(float);
    float *const sums = model.activations[0], *const results = on_device<float>(RESULTS * RESULT_FLOATS);
    int steps = TYPICAL_STEPS;
    const auto make = [&](int r) {
        make_result<<<BLOCKS, THREADS, 0, stream(0)>>>(results + r * RESULT_FLOATS, sums, steps);
    };
    const Work serial = [&] {
        REQUIRE(cudaMemsetAsync(sums, 0, SUM_BYTES, stream(0)));
        for (int r = 0; r < RESULTS; r++)
            make(r);
        for (int r = RESULTS - 1; r >= 0; r--)
            use_result<<<BLOCKS, THREADS, 0, stream(0)>>>(results + r * RESULT_FLOATS, sums, steps);
        download(model.out, sums, SUM_BYTES, stream(0));
    };
    const Declare declare = [&](spl_graph *graph) {
        const spl_region carried =
            spl_buffer(graph, .name = "sums", .bytes = SUM_BYTES, .host = model.out, .flags = SPL_AUTO);
        std::vector<spl_region> made;
        spl_fill(graph, carried, 0);
        for (int r = 0; r < RESULTS; r++) {
            made.push_back(spl_buffer(graph, .name = "result", .bytes = RESULT_BYTES, .flags = SPL_AUTO));
            spl_kernel(graph, SPL_KERNEL(make_result, .grid = spl_dim1(BLOCKS), .block = spl_dim1(THREADS)),
                       spl_out(made[r]), spl_inout(carried), spl_int(steps));
        }
        for (int r = RESULTS - 1; r >= 0; r--)
            spl_kernel(graph, SPL_KERNEL(use_result, .grid = spl_dim1(BLOCKS), .block = spl_dim1(THREADS)),
                       spl_in(made[r]), spl_inout(carried), spl_int(steps));
    };
    const spl_options half = {.memory_bytes = RESULTS * RESULT_BYTES / 2};
    if (settings.dry_run)
        return dry_run("spill", declare, half);

    const double copy_ms = upload_ms(model, RESULT_BYTES);
    steps = int(steps * copy_ms / time_alone_ms([&] { make(0); }));
    printf("# spill: a copy takes %.3f ms, and a kernel %.3f\n", copy_ms, time_alone_ms([&] { make(0); }));
    Race race({.name = "spill", .serial = serial, .output = {model.out, SUM_BYTES}});
    const Run bounded = prepare(race.context, declare, half), unbounded = prepare(race.context, declare);
    race.add("streamplan", settled("spill", [&] { launch_and_wait(bounded.get()); }));
    race.add("unbounded", settled("spill, unbounded", [&] { launch_and_wait(unbounded.get()); }));
    race.run();
    describe(spl_run_plan(bounded.get()));
    race.print_predicted(bounded.get());
}

int main(int argc, char **argv)
{
    start(argc, argv,
          {"layers-25-light", "layers-25-heavy", "layers-50-light", "layers-50-heavy", "layers-90-light",
           "layers-90-heavy", "spill"});
    const Model model;
    const Pass light = {model, LIGHT_COLUMNS}, heavy = {model, heavy_columns(model)};
    for (const int percent : {25, 50, 90})
        for (const Pass *pass : {&light, &heavy}) {
            const std::string name = "layers-" + std::to_string(percent) + (pass == &light ? "-light" : "-heavy");
            run_cases({name}, [&] { layers(name, *pass, percent); });
        }
    run_cases({"spill"}, [&] { spill(model); });
    return exit_status();
}
