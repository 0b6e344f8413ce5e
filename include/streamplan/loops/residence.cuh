// Part of <streamplan/loops.cuh>: the arrays of a time loop, which stay on the GPU from one nest to the next.
//
// Names mean nothing here, since the loop may swap its pointers. Arrays whose touched bytes overlap share a block of
// device memory that mirrors the host's. If one step reads bytes 0 to 800 and writes 1008 to 1792, and the next reads
// 1000 to 1800 and writes 8 to 792, there are two blocks of 800 bytes. Each byte goes up once, and the host is not
// written before the last graph, so until then the loop can start over.
#pragma once

#include <streamplan/loops/graph.cuh>
#include <streamplan/loops/quiet_calls.cuh>

#include <stdint.h>

#include <algorithm>
#include <map>
#include <memory>
#include <utility>
#include <vector>

namespace spl_loops
{

class Residence
{
  public:
    // False if what the loop writes can no longer be brought home safely.
    bool add(const Array &array)
    {
        Block &block = block_around(array.name, array.addresses(array.touched));
        block.reach.include(array.addresses(array.on_device));
        return !array.written.width || block.add_written(array);
    }

    bool overlaps(Interval bytes) const
    {
        const auto next = blocks.upper_bound(bytes.from);
        return next != blocks.end() && next->second.touched.from < bytes.to;
    }

    AllAtRisk at_risk() const
    {
        AllAtRisk all;
        for (const auto &[end, block] : blocks)
            if (!block.written.empty())
                all.push_back({block.written_range(), block.written});
        return all;
    }

    double copies_ns() const
    {
        whole bytes = 0;
        for (const auto &[end, block] : blocks) {
            bytes += block.touched.size();
            for (const HostBox &box : block.written)
                bytes += box.bytes();
        }
        return double(bytes) / staged_bytes_per_ns;
    }

    // Declares the blocks, and the uploads of what they lack. False if the GPU has no room for them.
    bool declare(spl_graph *graph, bool is_last)
    {
        outgrown.clear();
        for (auto &entry : blocks)
            if (!declare_block(graph, entry.second, is_last))
                return false;
        return true;
    }

    Sides sides_of(const Array &array) const
    {
        const Block &block = blocks.upper_bound(array.addresses(array.touched).from)->second;
        return {&array, {}, block.on_device(array.addresses(array.on_device)), true};
    }

    void declare_downloads(spl_graph *graph, Recovery &recovery) const
    {
        for (const auto &[end, block] : blocks) {
            if (!block.written.empty())
                recovery.declare_backup(graph, block.written_range(), block.on_host(block.written_range()));
            for (const HostBox &box : block.written) {
                const whole zero = whole(intptr_t(box.element_zero));
                const spl_region to = region_of(block.host, zero - block.touched.from, box.element_bytes, box.shape);
                const spl_region from = region_of(block.device, zero - block.base, box.element_bytes, box.shape);
                recovery.hold(graph, spl_download(graph, to, from));
            }
        }
    }

  private:
    static constexpr whole alignment = 256;
    static constexpr size_t most_boxes = 32, most_moves = 16;

    // Device memory that outlasts a graph.
    struct Allocation {
        std::unique_ptr<void, void (*)(void *)> memory;
        Interval reach, valid;
    };

    struct Block {
        const char *name;
        Interval touched, reach;             // addresses; tiles reach past what they touch
        std::vector<Allocation> allocations; // by address; several once blocks have merged
        std::vector<HostBox> written;
        size_t moves;
        spl_region host, device; // in the graph that is being declared
        whole base;              // the address at which `device` starts

        spl_region on_device(Interval bytes) const
        {
            return spl_range(device, bytes.from - base, bytes.size());
        }
        spl_region on_host(Interval bytes) const
        {
            return spl_range(host, bytes.from - touched.from, bytes.size());
        }
        Interval written_range() const
        {
            Interval all;
            for (const HostBox &box : written)
                all.include(box.addresses());
            return all;
        }
        void upload(spl_graph *graph, Interval bytes) const
        {
            if (bytes.size())
                spl_upload(graph, on_device(bytes), on_host(bytes));
        }
        // Many boxes become one range. That has holes, into which another thread might be writing.
        bool add_written(const Array &array)
        {
            const HostBox added = written_box(array);
            if (std::any_of(written.begin(), written.end(), [&](const HostBox &box) { return box.holds(added); }))
                return true;
            written.push_back(added);
            if (written.size() <= most_boxes)
                return true;
            const Interval all = written_range();
            written = {{array.name, reinterpret_cast<char *>(all.from), 1, {0, all.size()}}};
            return !array.is_shared;
        }
    };

    std::map<whole, Block> blocks;    // by the end of what they touch
    std::vector<Allocation> outgrown; // from which the current graph copies

    Block &block_around(const char *name, Interval bytes)
    {
        auto next = blocks.upper_bound(bytes.from);
        if (next != blocks.end() && next->second.touched.holds(bytes))
            return next->second;
        Block merged = {name, bytes, bytes, {}, {}, 0, {}, {}, 0};
        for (; next != blocks.end() && next->second.touched.from < bytes.to; next = blocks.erase(next)) {
            Block &part = next->second;
            merged.touched.include(part.touched);
            merged.reach.include(part.reach);
            merged.moves = std::max(merged.moves, part.moves);
            merged.written.insert(merged.written.end(), part.written.begin(), part.written.end());
            std::move(part.allocations.begin(), part.allocations.end(), std::back_inserter(merged.allocations));
        }
        const whole end = merged.touched.to;
        return blocks.emplace(end, std::move(merged)).first->second;
    }

    static spl_region declare_buffer(spl_graph *graph, const char *name, whole bytes, const void *host, void *device)
    {
        spl_buffer_desc buffer = {};
        buffer.name = name;
        buffer.bytes = bytes;
        buffer.host = host;
        buffer.device = device;
        return spl_buffer_of(graph, buffer);
    }

    // The last graph plans its own memory. The context is on device 0, so the runtime must be too.
    static bool allocate(Block &block, Interval reach)
    {
        void *memory = nullptr;
        int device = -1;
        if (block.moves++ == most_moves || cudaGetDevice(&device) != cudaSuccess || device != 0 ||
            !call_quietly([&] { return cudaMalloc(&memory, size_t(reach.size())); }))
            return false;
        const auto release = [](void *at) { call_quietly([&] { return cudaFree(at); }); };
        block.allocations.push_back({{memory, release}, reach, block.touched});
        return true;
    }

    bool declare_block(spl_graph *graph, Block &block, bool is_last)
    {
        const bool fits = block.allocations.size() == 1 && block.allocations[0].reach.holds(block.reach);
        const Interval reach =
            fits ? block.allocations[0].reach : Interval{block.reach.from & -alignment, block.reach.to};
        std::vector<Interval> valid;
        for (Allocation &old : block.allocations)
            valid.push_back(std::exchange(old.valid, block.touched));
        const size_t first_outgrown = outgrown.size();
        if (!fits) {
            std::move(block.allocations.begin(), block.allocations.end(), std::back_inserter(outgrown));
            block.allocations.clear();
            if (!is_last && !environment().dry_run && !allocate(block, reach))
                return false;
        }
        void *const memory = block.allocations.empty() ? nullptr : block.allocations[0].memory.get();
        block.base = reach.from;
        block.device = declare_buffer(graph, block.name, reach.size(), nullptr, memory);
        block.host = declare_buffer(graph, block.name, block.touched.size(),
                                    reinterpret_cast<const void *>(block.touched.from), nullptr);
        // Kernels never use the margins, but the planner must see them written.
        for (const Interval margin :
             {Interval{block.reach.from, block.touched.from}, {block.touched.to, block.reach.to}})
            if (margin.size() && !memory)
                spl_fill(graph, block.on_device(margin), 0);
        whole missing = block.touched.from;
        for (size_t i = 0; i < valid.size(); missing = valid[i++].to) {
            block.upload(graph, {missing, valid[i].from});
            if (fits)
                continue;
            const Allocation &old = outgrown[first_outgrown + i];
            const spl_region from = declare_buffer(graph, block.name, old.reach.size(), nullptr, old.memory.get());
            spl_d2d(graph, block.on_device(valid[i]), spl_range(from, valid[i].from - old.reach.from, valid[i].size()));
        }
        block.upload(graph, {missing, block.touched.to});
        return true;
    }
};

} // namespace spl_loops
