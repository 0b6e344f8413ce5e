// Part of <streamplan/loops.cuh>: one call of a translated loop nest. Generated code adds its arrays and its launches,
// in order, and calls run(). That decides whether the GPU is safe and worth it, and if so runs all of it as one graph.
#pragma once

#include <streamplan/loops/aliasing.cuh>
#include <streamplan/loops/context.cuh>
#include <streamplan/loops/cost.cuh>
#include <streamplan/loops/environment.cuh>
#include <streamplan/loops/graph.cuh>
#include <streamplan/loops/inspection.cuh>
#include <streamplan/loops/rounding.cuh>
#include <streamplan/loops/shadow_copy.cuh>
#include <streamplan/loops/site.cuh>
#include <streamplan/loops/threads.cuh>

#include <errno.h>

#include <list>
#include <memory>
#include <new>
#include <vector>

namespace spl_loops
{

class Nest;

// A time loop, which takes the nests that its thread calls while it records.
struct Recorder {
    static inline thread_local Recorder *current = nullptr;

    virtual bool record(Nest &nest) = 0;

  protected:
    ~Recorder() = default;
};

class Nest
{
  public:
    struct Bounds {
        whole first, last, step;
    };
    struct TooManyLaunches {
    };

    // A program may put a runner of its own here, as the benchmark does for its baseline.
    static inline bool (*runner)(Nest &) = nullptr;
    Site &site;
    std::list<Array> arrays;
    std::vector<Launch> launches;
    std::vector<std::unique_ptr<Inspection>> inspections;
    std::vector<AddressRange> scalar_ranges;
    double operations = 0; // as may_pay() was told

    explicit Nest(Site &where) : site(where) {}

    // Gives false, which leaves the work to the original loop.
    bool decline(const char *cause, const char *detail = "") const
    {
        return site.decline(cause, detail);
    }

    // Whether a nest of about so many operations is worth describing.
    bool may_pay(double count)
    {
        if (Recorder::current)
            return operations = fmax(count, 1), true;
        if (is_trifling(count))
            return decline("too little work");
        if (start_was_tried && !context())
            return decline("no GPU can be used");
        operations = count;
        const double cpu_ns = count * site.history.cpu_ns_per_operation.value_or(cpu_ns_per_operation);
        if (!environment().ignores_costs())
            launch_limit = whole(fmin(double(most_launches), 1 + cpu_ns / launch_ns));
        return true;
    }

    // Has the original loop timed, which is about to run.
    void start_stopwatch() const
    {
        if (operations && !Recorder::current)
            stopwatch = {&site.history, now_ns(), operations, guess.operations ? site.history.gpu_ns(guess) : INFINITY};
    }

    // `extents` are those of all dimensions but the first.
    Array &array(const char *name, const void *host, whole element_bytes, Indices extents, unsigned flags)
    {
        Array added = {
            name, static_cast<char *>(const_cast<void *>(host)), element_bytes, flags, int(extents.size()) + 1, {}};
        added.strides[added.rank - 1] = 1;
        for (int d = added.rank - 1; d-- > 0;)
            added.strides[d] = added.strides[d + 1] * double(extents.begin()[d]);
        return arrays.emplace_back(added);
    }

    // A variable that the nest takes by value, or counts in, and that an array might cover.
    void scalar(const char *name, const void *at, size_t bytes, bool is_written)
    {
        scalar_ranges.push_back({name, uintptr_t(at), uintptr_t(at) + bytes, is_written});
    }

    // The values of a loop that runs on the host around launches, such as a time loop.
    Values<whole> steps(whole first, whole last, whole step)
    {
        const whole count = (last - first) / step + 1;
        if ((host_iterations += count) > most_launches)
            throw TooManyLaunches();
        return {{first, count, step}, 0, 1};
    }

    template <class... Scalars>
    void launch(spl_fn fn, std::initializer_list<Bounds> bounds, int tiled_axis, double thread_operations,
                std::initializer_list<Use> uses, Scalars... scalars)
    {
        if (whole(launches.size()) >= launch_limit)
            throw TooManyLaunches();
        Launch added = {fn,   {{0, 1, 1}, {0, 1, 1}, {0, 1, 1}}, 0, tiled_axis, thread_operations,
                        uses, {Launch::value_of(scalars)...}};
        for (const Bounds &axis : bounds) {
            added.axes[added.axis_count++] = {axis.first, (axis.last - axis.first) / axis.step + 1, axis.step};
            is_too_large |= is_huge(axis.first) || is_huge(axis.last);
        }
        launches.push_back(std::move(added));
    }

    // False if nothing was changed that the original loop will not put right.
    bool run()
    {
        for (const Array &array : arrays)
            is_too_large |= array.is_too_large;
        if (is_too_large)
            return decline("a subscript or a counter is too large");
        if (launches.empty())
            return Recorder::current || decline("too little work");
        if (const char *name = find_alias(arrays, scalar_ranges))
            return decline("other data overlaps ", name);
        if (const char *cause = find_odd_arithmetic())
            return decline(cause);
        if (Recorder::current)
            return inspect() && Recorder::current->record(*this);
        if (!is_worth_it()) // before any system call, which a light loop would feel
            return false;
        const ThreadCheck threads;
        for (Array &array : arrays)
            array.is_shared = !threads.is_alone;
        if (!threads.is_alone && !is_worth_it()) // now with the copies that protect their writes
            return false;
        if (!environment().dry_run && !context())
            return decline("no GPU can be used");
        const double began_ns = now_ns();
        if (!inspect())
            return false;
        if (runner)
            return runner(*this);
        if (!stream())
            return false;
        site.history.ran_on_gpu(guess, now_ns() - began_ns);
        return true;
    }

    // Runs the launches through streamplan.
    bool stream()
    {
        std::list<ShadowCopy> copies;
        for (Array &array : arrays)
            if (array.needs_shadow_copy() && !copies.emplace_back(array).is_complete)
                return decline("data decides how much there is of ", array.name);
        AllAtRisk at_risk;
        for (const Array &array : arrays)
            if (array.is_updated_in_place())
                at_risk.push_back({array.addresses(array.touched), {written_box(array)}});
        Recovery recovery(std::move(at_risk), guess.gpu_ns());
        Prepared prepared(declare_graph(arrays, launches, recovery));
        if (prepared.status == SPL_NO_MEMORY && recovery.remove_gate())
            prepared = Prepared(declare_graph(arrays, launches, recovery));
        if (!run_graph(site, std::move(prepared), recovery))
            return false;
        for (const ShadowCopy &copy : copies)
            copy.write_changes_back();
        for (const auto &inspection : inspections)
            inspection->after_run();
        site.log_success(launches.size());
        return true;
    }

  private:
    static constexpr whole most_launches = 1 << 18;

    whole host_iterations = 0, launch_limit = most_launches;
    bool is_too_large = false;
    Guess guess;

    bool inspect()
    {
        for (const auto &inspection : inspections)
            if (const char *cause = inspection->before_run())
                return decline(cause);
        shape_uses();
        const char *name = inspections.empty() ? nullptr : find_alias(arrays, scalar_ranges);
        return !name || decline("other data overlaps ", name);
    }

    void shape_uses()
    {
        for (Launch &launch : launches)
            for (Use &use : launch.uses)
                if (use.array) {
                    use.shape = use.array->shape_of(use, launch.axes[launch.tiled_axis]);
                    use.array->on_device.include(use.shape.span());
                    use.array->on_device.include(use.array->touched);
                }
    }

    bool is_worth_it()
    {
        guess = {};
        for (const Launch &launch : launches)
            guess.add(launch);
        for (const Array &array : arrays)
            guess.add(array);
        for (const auto &inspection : inspections)
            guess.copies_ns += inspection->bytes() / host_copy_bytes_per_ns;
        if (environment().ignores_costs())
            return true;
        const Measurement &seen = site.history.cpu_ns_per_operation;
        const double cpu_ns = seen.is_known() ? operations * seen.value_or(0) : guess.cpu_ns();
        const double saving = saving_ns(cpu_ns, site.history.gpu_ns(guess));
        if (!saving)
            return decline("the CPU is as fast");
        if (saving >= unpaid_start_ns())
            return true;
        if (!operations) // no stopwatch will count it
            forgone_ns = forgone_ns + saving;
        return decline("starting CUDA does not pay yet");
    }
};

// Calls the function that describes a nest and runs it. No exception and no errno reach the C code.
template <class... Arguments> bool describe(Nest &nest, bool (*declare)(Nest &, Arguments...), Arguments... arguments)
{
    const int callers_errno = errno;
    bool done = false;
    try {
        done = declare(nest, arguments...);
    } catch (const Nest::TooManyLaunches &) {
        nest.decline("it needs too many launches");
    } catch (const std::bad_alloc &) {
        nest.decline("out of memory");
    }
    errno = callers_errno;
    return done;
}

} // namespace spl_loops
