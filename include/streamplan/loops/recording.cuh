// Part of <streamplan/loops.cuh>: the nests that some steps of a time loop have called, which have not all run yet.
// They wait, so that many steps share a graph, until the C code needs a result such as a residual.
#pragma once

#include <streamplan/loops/nest.cuh>
#include <streamplan/loops/residence.cuh>

#include <list>
#include <map>
#include <vector>

namespace spl_loops
{

class Recording
{
  public:
    const ThreadCheck threads;
    Guess guess;           // of all its kernels
    double operations = 0; // as Nest::may_pay() was told
    whole steps = 1, graphs = 0;
    Residence residence;

    explicit Recording(const Site &loop) : site(loop) {}

    // The C code computes with this variable meanwhile. It must not go on for one statement with a stale value, by
    // which it might divide.
    void watch_closely(Interval bytes)
    {
        computed_with.push_back(bytes);
    }

    // Takes the nest's arrays and launches. False if they cannot stay on the GPU.
    bool add(Nest &nest)
    {
        for (const AddressRange &scalar : nest.scalar_ranges)
            watch({whole(scalar.from), whole(scalar.to)});
        for (Array &array : nest.arrays) {
            array.is_shared = !threads.is_alone;
            if (array.flags & Array::variable) {
                watch(array.addresses(array.touched));
                has_result |= array.on_device.size() > 0;
            } else if (is_resident(array) && (array.needs_shadow_copy() || !residence.add(array))) {
                return site.decline("it cannot keep this on the GPU: ", array.name);
            }
        }
        for (const Interval bytes : computed_with)
            if (residence.overlaps(bytes))
                return site.decline(covered);
        for (const Launch &launch : nest.launches)
            guess.add(launch);
        operations += nest.operations;
        kernels[&nest.site] += nest.launches.size();
        arrays.splice(arrays.end(), nest.arrays);
        std::move(nest.launches.begin(), nest.launches.end(), std::back_inserter(launches));
        return true;
    }

    size_t waiting() const
    {
        return launches.size();
    }
    bool must_run() const
    {
        return has_result || waiting() >= most_waiting;
    }

    // Runs what waits. The last graph also brings the arrays home. After false the host's arrays are as they were.
    bool run(bool is_last)
    {
        for (const auto &[from, to] : variables)
            if (residence.overlaps({from, to}))
                return site.decline(covered);
        if (!environment().dry_run && !context())
            return site.decline("no GPU can be used");
        const Graph graph(spl_graph_create(), spl_graph_destroy);
        if (!residence.declare(graph.get(), is_last))
            return site.decline("its arrays outgrow their memory on the GPU");
        Recovery recovery(is_last ? residence.at_risk() : AllAtRisk(), guess.gpu_ns() + residence.copies_ns());
        AllSides sides;
        for (const Array &array : arrays)
            if (array.on_device.size())
                sides.push_back(is_resident(array) ? residence.sides_of(array)
                                                   : declare_array(graph.get(), array, recovery));
        recovery.declare_gate(graph.get(), declare_launches(graph.get(), sides, launches));
        for (const Sides &own : sides)
            if (own.array->flags & Array::variable)
                declare_download(graph.get(), own, recovery);
        if (is_last)
            residence.declare_downloads(graph.get(), recovery);
        if (!run_graph(site, Prepared(graph), recovery))
            return false;
        graphs++;
        launches.clear();
        arrays.clear();
        has_result = false;
        return true;
    }

    void log_success() const
    {
        for (const auto &[nest, count] : kernels)
            if (nest != &site)
                nest->log_success(count);
        if (environment().log)
            fprintf(stderr, "streamplan-loops: %s: on the GPU for %lld steps, in %lld graphs\n", site.place, steps,
                    graphs);
    }

  private:
    static constexpr size_t most_waiting = 1 << 13;
    static constexpr const char *covered = "an array covers one of its variables";

    const Site &site;
    std::list<Array> arrays;
    std::vector<Launch> launches;
    std::map<whole, whole> variables; // from, to
    std::vector<Interval> computed_with;
    std::map<const Site *, size_t> kernels;
    bool has_result = false;

    // A nest takes this from the host, so no array may cover it.
    void watch(Interval bytes)
    {
        whole &end = variables[bytes.from];
        end = larger(end, bytes.to);
    }

    static bool is_resident(const Array &array)
    {
        return array.is_on_host() && !(array.flags & Array::variable) && array.on_device.size();
    }
};

} // namespace spl_loops
