// Nine independent jobs, each heavy in its upload, its kernel or its download. They are declared in a poor order;
// the planner finds one that keeps both copy engines and the SMs busy.
#include "sample.cuh"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>
#include <string>
#include <vector>

constexpr unsigned MULTIPLIER = 1664525, INCREMENT = 1013904223;
constexpr int LARGE = 12 << 20, SMALL = 1 << 20;

// Sums the inputs that fall to each output, and steps a random number generator from there.
__global__ void scramble(const unsigned *in, int in_count, unsigned *out, int out_count, int steps)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned state = 0;
    for (int j = i % in_count; j < in_count; j += out_count)
        state += in[j];
#pragma unroll 1
    for (int step = 0; step < steps; step++)
        state = state * MULTIPLIER + INCREMENT;
    out[i] = state;
}

struct Job {
    const int in_count, out_count, steps;
    Pinned<unsigned> in, out;

    Job(int inputs, int outputs, int work) : in_count(inputs), out_count(outputs), steps(work), in(inputs), out(outputs)
    {
        for (int i = 0; i < in_count; i++)
            in[i] = i * 2654435761u + steps;
    }

    void declare(spl_graph *g, const std::string &name) const
    {
        spl_region input = spl_buffer(g, .name = (name + " in").c_str(), .bytes = in.bytes, .host = in.data);
        spl_region output = spl_buffer(g, .name = (name + " out").c_str(), .bytes = out.bytes, .host = out.data);
        spl_h2d(g, input);
        spl_kernel(g,
                   SPL_KERNEL(scramble, .name = name.c_str(), .grid = spl_dim1(out_count / 256), .block = spl_dim1(256),
                              .cost = {.flops = 8.0 * steps * out_count, .bytes = in.bytes + out.bytes}),
                   spl_in(input), spl_int(in_count), spl_out(output), spl_int(out_count), spl_int(steps));
        spl_d2h(g, output);
    }

    size_t count_wrong() const
    {
        unsigned scale = 1, shift = 0; // all the steps as one
        for (int step = 0; step < steps; step++)
            scale *= MULTIPLIER, shift = shift * MULTIPLIER + INCREMENT;
        size_t wrong = 0;
        for (int i = 0; i < out_count; i++) {
            unsigned sum = 0;
            for (int j = i % in_count; j < in_count; j += out_count)
                sum += in[j];
            wrong += out[i] != sum * scale + shift;
        }
        return wrong;
    }
};

static double median_launch_ms(spl_run *run)
{
    using Clock = std::chrono::steady_clock;
    std::vector<double> times(7);
    for (double &ms : times) {
        const Clock::time_point start = Clock::now();
        check(spl_launch(run, SPL_NO_STREAM, nullptr));
        check(spl_wait(run));
        ms = std::chrono::duration<double, std::milli>(Clock::now() - start).count();
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

int main()
{
    std::deque<Job> jobs;
    for (int i = 0; i < 3; i++)
        jobs.emplace_back(LARGE, SMALL, 700 + i);
    for (int i = 0; i < 3; i++)
        jobs.emplace_back(SMALL, SMALL, 7000 + i);
    for (int i = 0; i < 3; i++)
        jobs.emplace_back(SMALL, LARGE, 60 + i);
    spl_graph *g = spl_graph_create();
    for (size_t i = 0; i < jobs.size(); i++)
        jobs[i].declare(g, "job " + std::to_string(i));

    spl_context *gpu = open_gpu(g);
    const spl_options no_overlap = {.order = SPL_ORDER_SERIAL};
    spl_run *serial, *planned;
    check(spl_prepare(gpu, g, &no_overlap, sizeof no_overlap, &serial));
    check(spl_prepare(gpu, g, nullptr, 0, &planned));
    const double serial_ms = median_launch_ms(serial);

    check(spl_measure(planned)); // one launch, whose timings replace the guessed costs
    for (const Job &job : jobs)
        memset(job.out.data, 0, job.out.bytes);
    const double planned_ms = median_launch_ms(planned);
    check(spl_run_print(planned, SPL_TEXT, stdout));
    printf("\nMeasured: %.2f ms one task after another, %.2f ms as planned: %.2f times as fast.\n", serial_ms,
           planned_ms, serial_ms / planned_ms);

    spl_run_destroy(planned);
    spl_run_destroy(serial);
    spl_context_destroy(gpu);
    spl_graph_destroy(g);
    size_t wrong = 0, count = 0;
    for (const Job &job : jobs)
        wrong += job.count_wrong(), count += job.out_count;
    return verdict(wrong, count);
}
