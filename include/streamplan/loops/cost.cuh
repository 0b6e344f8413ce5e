// Part of <streamplan/loops.cuh>: whether a call is faster on the GPU, and whether that pays for starting CUDA.
//
// Both times start as guesses from the count of operations and bytes, and each gives way to what the nest is then seen
// to take. The guess for the CPU is that of a vectorised loop, so a nest in doubt runs there first and is timed.
//
// Starting CUDA costs as much as thousands of calls gain, and nobody knows how long the program will run. So the
// process adds up what the GPU would have saved, and starts CUDA when that, with this call's saving, reaches the cost
// of the start. A product of 400 x 400 doubles takes the CPU 50 ms and the GPU 1. A program that makes six never
// starts CUDA, and one that makes a hundred moves over at the seventh. A single product of 2,000 x 2,000 goes at once.
#pragma once

#include <streamplan/loops/context.cuh>
#include <streamplan/loops/environment.cuh>
#include <streamplan/loops/launch.cuh>

#include <time.h>

#include <atomic>
#include <list>
#include <vector>

namespace spl_loops
{

constexpr double cpu_ns_per_operation = 0.1, slow_cpu_ns_per_operation = 0.3, cpu_bytes_per_ns = 10;
constexpr double start_ns = 300e6, call_ns = 200e3, launch_ns = 8e3;
constexpr double first_call_ns = 30e6; // for loading kernels, searching for a plan and pinning memory
constexpr double thread_ns_per_operation = 4, gpu_operations_per_ns = 2000;
constexpr double staged_bytes_per_ns = 20, host_copy_bytes_per_ns = 2; // the latter into fresh pages
constexpr double least_speedup = 1.2;

inline double now_ns()
{
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return double(now.tv_sec) * 1e9 + double(now.tv_nsec);
}

// Generated code asks this before it describes the nest, so that a small loop loses only nanoseconds.
inline bool is_trifling(double operations)
{
    return slow_cpu_ns_per_operation * operations < call_ns && !environment().ignores_costs();
}

// The lesser of the last two samples, so that one slow call decides nothing. Threads may race: any sample will do.
class Measurement
{
  public:
    bool is_known() const
    {
        return latest > 0;
    }
    double value_or(double guess) const
    {
        return is_known() ? fmin(latest, earlier) : guess;
    }
    void add(double sample)
    {
        const double previous = latest;
        earlier = previous > 0 ? previous : sample;
        latest = sample;
    }

  private:
    std::atomic<double> latest{0}, earlier{0};
};

// What a call is guessed to take, before anything was seen.
struct Guess {
    double operations = 0, touched_bytes = 0, kernels_ns = 0, copies_ns = 0;

    void add(const Launch &launch)
    {
        const double all = launch.threads() * launch.thread_operations;
        operations += all;
        kernels_ns += launch_ns + fmax(thread_ns_per_operation * launch.thread_operations, all / gpu_operations_per_ns);
    }
    void add(const Array &array)
    {
        if (!array.is_on_host())
            return;
        const double bytes = double(array.touched.size() * array.element_bytes);
        touched_bytes += bytes;
        copies_ns += ((array.is_uploaded() ? bytes : 0) + double(array.written_bytes())) / staged_bytes_per_ns;
        if (array.needs_shadow_copy()) // one copy; if it is written, a second and a comparison
            copies_ns += (array.written.width ? 3 : 1) * bytes / host_copy_bytes_per_ns;
    }
    double cpu_ns() const
    {
        return fmax(cpu_ns_per_operation * operations, touched_bytes / cpu_bytes_per_ns);
    }
    double gpu_ns() const
    {
        return call_ns + kernels_ns + copies_ns;
    }
};

// What the calls of one nest have taken.
struct History {
    Measurement cpu_ns_per_operation, gpu_over_guess;
    std::atomic<bool> gpu_won{false}; // for a time loop: when it was last recorded

    double gpu_ns(const Guess &guess) const
    {
        return gpu_over_guess.value_or(1) * guess.gpu_ns();
    }
    void ran_on_gpu(const Guess &guess, double ns)
    {
        gpu_over_guess.add((gpu_over_guess.is_known() ? ns : fmax(ns - first_call_ns, guess.gpu_ns())) /
                           guess.gpu_ns());
    }
};

inline double saving_ns(double cpu_ns, double gpu_ns)
{
    return cpu_ns > least_speedup * gpu_ns ? cpu_ns - gpu_ns : 0;
}

// What the GPU would have saved this process so far.
inline std::atomic<double> forgone_ns{0};

// What a call must save for CUDA to be started.
inline double unpaid_start_ns()
{
    return start_was_tried ? 0 : fmax(start_ns - forgone_ns, 0);
}

// What this thread's calls have shown, since a loop around them last looked.
struct Tally {
    bool is_open;     // one used the GPU, or a time loop may yet
    double saving_ns; // what the GPU would have saved the others
};

inline thread_local Tally tally = {};

// Times the original loop on this thread, from the call that declines to the call behind the loop.
struct Stopwatch {
    History *history;
    double began_ns, operations, gpu_ns;

    void stop(const History &of)
    {
        if (history != &of)
            return;
        const double ns = now_ns() - began_ns;
        history->cpu_ns_per_operation.add(ns / operations);
        forgone_ns = forgone_ns + saving_ns(ns, gpu_ns);
        tally.saving_ns += saving_ns(operations * history->cpu_ns_per_operation.value_or(0), gpu_ns);
        history = nullptr;
    }
};

inline thread_local Stopwatch stopwatch = {};

} // namespace spl_loops
