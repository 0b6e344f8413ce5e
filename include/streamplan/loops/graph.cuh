// Part of <streamplan/loops.cuh>: declares a nest as a graph, with a kernel and its loop for each launch. The planner
// cuts these into tiles, and overlaps them with the transfers.
//
// An array is an automatic buffer where the kernels' regions say all that must move. They do not where a tile's rows
// reach past the array, or where only a box is written, whose border must neither go up nor come down. Such an array
// gets its upload and its download here.
//
// `for (i = 1; i < n - 1; i++) b[i] = a[i - 1] + a[i + 1]` becomes two automatic buffers, of a[0] to a[n - 1] and of
// b[1] to b[n - 2], and a loop of n - 2 items that each read one element of a with a halo of two and write one of b.
#pragma once

#include <streamplan/loops/launch.cuh>
#include <streamplan/loops/recovery.cuh>
#include <streamplan/streamplan.h>

#include <list>
#include <memory>
#include <unordered_map>
#include <vector>

namespace spl_loops
{

// The elements `shape` of an array whose element 0 lies `zero` bytes into `side`.
inline spl_region region_of(spl_region side, whole zero, whole size, const Shape &shape)
{
    const whole offset = zero + shape.first * size;
    const spl_region plane = shape.pitch ? spl_rect(side, offset, shape.width * size, shape.rows, shape.pitch * size)
                                         : spl_range(side, offset, shape.width * size);
    return shape.planes > 1 ? spl_box(plane, shape.planes, shape.plane_pitch * size) : plane;
}

// An array's two sides. The device side is the longer where tiles reach past what is touched.
struct Sides {
    const Array *array;
    spl_region host, device;
    bool is_defined; // some task so far has written the device side
    bool is_automatic = false;

    spl_region on_host(const Shape &shape) const
    {
        return region_of(host, -array->touched.from * array->element_bytes, array->element_bytes, shape);
    }
    spl_region on_device(const Shape &shape) const
    {
        return region_of(device, -array->on_device.from * array->element_bytes, array->element_bytes, shape);
    }
};

using AllSides = std::vector<Sides>;
using SidesByArray = std::unordered_map<const Array *, Sides *>;

inline bool can_be_automatic(const Array &array, const Recovery &recovery)
{
    const bool is_all_written = array.written.width == array.touched.size();
    const bool is_held = array.is_updated_in_place() && recovery.holds_downloads();
    return array.touched.holds(array.on_device) && (!array.written.width || (is_all_written && !is_held));
}

inline Sides declare_array(spl_graph *graph, const Array &array, Recovery &recovery)
{
    const Interval touched = array.touched, all = array.on_device;
    spl_buffer_desc buffer = {};
    buffer.name = array.name;
    if (!array.is_on_host()) {
        buffer.bytes = all.size() * array.element_bytes;
        const Sides sides = {&array, {}, spl_buffer_of(graph, buffer), (array.flags & Array::input) != 0};
        if (sides.is_defined)
            spl_fill(graph, sides.device, 0);
        return sides;
    }
    buffer.bytes = touched.size() * array.element_bytes;
    buffer.host = array.first_touched();
    if (can_be_automatic(array, recovery)) {
        buffer.flags = SPL_AUTO;
        const spl_region value = spl_buffer_of(graph, buffer);
        return {&array, value, value, array.is_uploaded(), true};
    }
    Sides sides = {&array, spl_buffer_of(graph, buffer), {}, array.is_uploaded()};
    buffer.bytes = all.size() * array.element_bytes;
    buffer.host = nullptr;
    sides.device = touched.holds(all) ? sides.host : spl_buffer_of(graph, buffer);
    if (!array.is_uploaded())
        return sides;
    // Kernels never use the margins, but the planner must see them written.
    for (const Interval margin : {Interval{all.from, touched.from}, Interval{touched.to, all.to}})
        if (margin.size())
            spl_fill(graph, sides.on_device({margin.from, margin.size()}), 0);
    const spl_region source = recovery.declare_source(graph, array.addresses(touched), sides.host);
    spl_upload(graph, sides.on_device({touched.from, touched.size()}), source);
    return sides;
}

// A first use that writes all of the array is its definition. Before any other first use the array is filled, since
// the planner refuses a read of memory that nothing wrote.
inline spl_arg declare_use(spl_graph *graph, Sides &sides, const Use &use)
{
    const Shape &shape = use.shape;
    spl_region region = sides.on_device(shape);
    if (shape.each)
        region = spl_halo(spl_each(region, shape.each * use.array->element_bytes), 0, shape.halo);
    const bool is_first = !sides.is_defined;
    sides.is_defined = true;
    if (is_first && use.writes && shape.each && shape.width * shape.rows == use.array->on_device.size())
        return spl_out(region);
    if (is_first)
        spl_fill(graph, sides.device, 0);
    return use.writes ? spl_inout(region) : spl_in(region);
}

inline spl_task declare_launch(spl_graph *graph, const SidesByArray &sides, const Launch &launch)
{
    static const void *const nothing = nullptr;
    Tile tile = {0, 0, launch.tiled_axis, {launch.axes[0], launch.axes[1], launch.axes[2]}, {}};
    std::vector<spl_arg> args = {spl_value(&tile, sizeof tile), SPL_FIELD(Tile, first_item, spl_tile_first()),
                                 SPL_FIELD(Tile, items, spl_tile_items())};
    for (const Launch::Value &value : launch.values)
        args.push_back(spl_value(&value.bits, value.bytes));
    spl_kernel_desc kernel = {};
    for (size_t i = 0; i < launch.uses.size(); i++) {
        const Use &use = launch.uses[i];
        args.push_back(use.array ? declare_use(graph, *sides.at(use.array), use) : spl_value(&nothing, sizeof nothing));
        tile.origins[i] = {use.shape.first, use.shape.each};
        kernel.cost.bytes += use.array ? use.shape.width * use.shape.rows * use.array->element_bytes : 0;
    }
    whole sizes[3];
    launch.block(sizes);
    kernel.fn = launch.fn;
    kernel.grid = spl_dim3(launch.blocks(0, sizes), launch.blocks(1, sizes), launch.blocks(2, sizes));
    kernel.block = spl_dim3(sizes[0], sizes[1], sizes[2]);
    kernel.loop = spl_items(launch.axes[launch.tiled_axis].count);
    kernel.axis = launch.tiled_axis;
    kernel.cost.flops = launch.threads() * launch.thread_operations;
    // A few threads, such as those of a pivot's row, touch little of the arrays that they are given.
    kernel.cost.bytes = fmin(double(kernel.cost.bytes), kernel.cost.flops * sizeof(double));
    return spl_kernel_add(graph, &kernel, sizeof kernel, args.data(), args.size());
}

inline std::vector<spl_task> declare_launches(spl_graph *graph, AllSides &sides, const std::vector<Launch> &launches)
{
    SidesByArray by_array;
    for (Sides &own : sides)
        by_array[own.array] = &own;
    std::vector<spl_task> kernels;
    for (const Launch &launch : launches)
        kernels.push_back(declare_launch(graph, by_array, launch));
    return kernels;
}

inline void declare_download(spl_graph *graph, const Sides &sides, const Recovery &recovery)
{
    const Shape &box = sides.array->written;
    if (!box.width || !sides.array->is_on_host() || sides.is_automatic)
        return;
    const spl_task download = spl_download(graph, sides.on_host(box), sides.on_device(box));
    if (sides.array->is_updated_in_place())
        recovery.hold(graph, download);
}

using Graph = std::unique_ptr<spl_graph, void (*)(spl_graph *)>;

inline Graph declare_graph(const std::list<Array> &arrays, const std::vector<Launch> &launches, Recovery &recovery)
{
    Graph graph(spl_graph_create(), spl_graph_destroy);
    AllSides sides;
    for (const Array &array : arrays)
        if (array.on_device.size())
            sides.push_back(declare_array(graph.get(), array, recovery));
    recovery.declare_gate(graph.get(), declare_launches(graph.get(), sides, launches));
    for (const Sides &own : sides)
        declare_download(graph.get(), own, recovery);
    return graph;
}

// A graph's run, or why there is none. A dry run prints the plan instead.
struct Prepared {
    spl_status status;
    std::unique_ptr<spl_run, void (*)(spl_run *)> run{nullptr, spl_run_destroy};

    explicit Prepared(const Graph &graph)
    {
        spl_options options = {};
        options.tiles = environment().tiles;
        spl_run *made = nullptr;
        status = environment().dry_run ? spl_dry_run(graph.get(), stderr)
                                       : spl_prepare(context(), graph.get(), &options, sizeof options, &made);
        run.reset(made);
    }
};

inline std::atomic<whole> graphs_run{0}; // by which a benchmark knows that the GPU was used

// Runs a graph and waits for it. After false, the input is as it was.
inline bool run_graph(const Site &site, Prepared prepared, const Recovery &recovery)
{
    if (!prepared.run)
        return site.decline(prepared.status == SPL_OK ? "a dry run" : spl_error());
    const bool was_launched = spl_launch(prepared.run.get(), SPL_NO_STREAM, nullptr) == SPL_OK;
    const bool ran = was_launched && spl_wait(prepared.run.get()) == SPL_OK;
    prepared.run.reset();
    graphs_run += ran;
    if (was_launched && !ran)
        recovery.restore(site);
    return ran || site.decline(spl_error());
}

} // namespace spl_loops
