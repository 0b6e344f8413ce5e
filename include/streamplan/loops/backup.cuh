// Part of <streamplan/loops.cuh>: backups of the inputs that downloads overwrite.
#pragma once

#include <streamplan/loops/backup_memory.cuh>
#include <streamplan/loops/host_box.cuh>
#include <streamplan/streamplan.h>

#include <string.h>

#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace spl_loops
{

// The boxes that come down into a range of addresses. What lies between their rows may be another thread's.
struct AtRisk {
    Interval range;
    std::vector<HostBox> boxes;
};

using AllAtRisk = std::vector<AtRisk>; // their ranges do not overlap

// Of the boxes alone, and made before the launch.
class InstantBackup
{
  public:
    static whole bytes_for(const AllAtRisk &all)
    {
        whole bytes = 0;
        for (const AtRisk &input : all)
            for (const HostBox &box : input.boxes)
                bytes += box.bytes();
        return bytes;
    }

    explicit InstantBackup(const AllAtRisk &at_risk) : all(at_risk), memory(new char[size_t(bytes_for(all))])
    {
        for_each_row([](char *row, char *saved, size_t count) { memcpy(saved, row, count); });
    }

    void restore() const
    {
        for_each_row([](char *row, char *saved, size_t count) { memcpy(row, saved, count); });
    }

  private:
    const AllAtRisk &all;
    const std::unique_ptr<char[]> memory;

    template <class Copy> void for_each_row(Copy copy) const
    {
        char *saved = memory.get();
        for (const AtRisk &input : all)
            for (const HostBox &box : input.boxes)
                box.for_each_row([&](char *row, size_t count) {
                    copy(row, saved, count);
                    saved += count;
                });
    }
};

// Of the whole ranges, by a loop of host tasks in the graph. They read what the downloads write, so no tile comes down
// before it is saved. A pinned backup is also the source of the upload, in place of staging. For `y[i] += x[i]`:
//
//     threads    save y0  save y1  save y2
//     up                  x0 y0    x1 y1    x2 y2
//     down                                  y0       y1       y2
//
// If the GPU fails while y0 comes down, y0 to y2 are put back. What is not yet saved has not changed.
class TiledBackup
{
  public:
    static whole bytes_for(const AllAtRisk &all)
    {
        whole bytes = 0;
        for (const AtRisk &input : all)
            bytes += aligned(input.range.size());
        return bytes;
    }

    BackupMemory memory;

    explicit TiledBackup(const AllAtRisk &all) : memory(bytes_for(all))
    {
        char *copy = memory.at();
        for (const AtRisk &input : all) {
            mirrors.try_emplace(input.range.from, input, copy);
            copy += aligned(input.range.size());
        }
    }

    bool has(Interval range) const
    {
        return mirrors.count(range.from);
    }

    // Saves `old`, which is that range in the graph, and gives the copy.
    spl_region declare(spl_graph *graph, Interval range, spl_region old)
    {
        Mirror &mirror = mirrors.at(range.from);
        spl_buffer_desc buffer = {};
        buffer.name = "backup";
        buffer.bytes = range.size();
        buffer.host = mirror.copy;
        const spl_region copy = spl_buffer_of(graph, buffer);
        spl_callback_desc save = {};
        save.name = "save";
        save.fn = Mirror::save;
        save.user = &mirror;
        save.loop = spl_items(range.size());
        save.grain = alignment;
        save.cost.us = double(range.size()) / thread_bytes_per_us; // a learned one would be that of fresh pages
        const spl_arg args[] = {spl_in(spl_each(old, 1)), spl_out(spl_each(copy, 1))};
        spl_host_add(graph, &save, sizeof save, args, std::size(args));
        return copy;
    }

    void restore() const
    {
        for (const auto &entry : mirrors)
            entry.second.restore();
    }

  private:
    static constexpr whole alignment = 256;
    static constexpr double thread_bytes_per_us = 5000;

    static whole aligned(whole bytes)
    {
        return (bytes + alignment - 1) & -alignment;
    }

    struct Mirror {
        const AtRisk &input;
        char *const original, *const copy;
        std::mutex lock;
        std::vector<Interval> saved; // offsets in the range

        Mirror(const AtRisk &at_risk, char *in_backup)
            : input(at_risk), original(reinterpret_cast<char *>(at_risk.range.from)), copy(in_backup)
        {
        }

        static int save(const spl_frame *frame)
        try {
            Mirror &mirror = *static_cast<Mirror *>(frame->user);
            spl_host_copy(mirror.copy + frame->first, mirror.original + frame->first, size_t(frame->items));
            const std::lock_guard<std::mutex> held(mirror.lock);
            mirror.saved.push_back({whole(frame->first), whole(frame->first + frame->items)});
            return 0;
        } catch (const std::bad_alloc &) {
            return 1;
        }

        void restore() const
        {
            for (const HostBox &box : input.boxes)
                box.for_each_row([&](const char *row, size_t count) {
                    for (const Interval tile : saved) {
                        const whole from = larger(row - original, tile.from);
                        const whole to = smaller(row - original + whole(count), tile.to);
                        if (from < to)
                            memcpy(original + from, copy + from, size_t(to - from));
                    }
                });
        }
    };

    std::map<whole, Mirror> mirrors; // by the start of the range
};

} // namespace spl_loops
