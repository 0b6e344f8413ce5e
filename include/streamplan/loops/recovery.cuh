// Part of <streamplan/loops.cuh>: keeps a nest's input, so that the original loop can start over if the GPU fails.
//
// Only arrays that are updated in place are at risk: in `y[i] += x[i]`, the first tile of y may be home before the
// kernel of the last one faults. They are backed up where that costs little: in a long call, or in place of staging.
//
// Otherwise their downloads wait at a gate until all kernels have ended, so that only a failure of those downloads
// loses anything. Pinned memory was pinned for the overlap that this gives up, so in a short call it has no gate
// either.
#pragma once

#include <streamplan/loops/backup.cuh>
#include <streamplan/loops/site.cuh>
#include <streamplan/streamplan.h>

#include <stdio.h>
#include <stdlib.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <vector>

namespace spl_loops
{

class Recovery
{
  public:
    // For a call that is predicted to take `gpu_ns`.
    Recovery(AllAtRisk at_risk, double gpu_ns) : inputs(std::move(at_risk))
    {
        const auto is_cheap = [&](whole bytes, double bytes_per_ns) {
            return double(bytes) / bytes_per_ns <= cheap_share * gpu_ns;
        };
        const whole in_boxes = InstantBackup::bytes_for(inputs), in_ranges = TiledBackup::bytes_for(inputs);
        if (is_cheap(in_boxes, host_copy_bytes_per_ns) && in_boxes <= BackupMemory::most_bytes()) {
            instant.emplace(inputs);
            return;
        }
        const auto is_pinned = [](const AtRisk &input) { return input.boxes[0].is_pinned(); };
        const bool is_staged = !std::all_of(inputs.begin(), inputs.end(), is_pinned);
        replaces_staging = is_staged && in_ranges <= BackupMemory::most_kept_bytes();
        const bool is_wanted =
            replaces_staging || is_cheap(in_ranges, staged_bytes_per_ns) || environment().backup_bytes;
        if (is_wanted && in_ranges <= BackupMemory::most_bytes())
            tiled.emplace(inputs);
        else
            is_gate_shut = is_staged || is_cheap(in_boxes, staged_bytes_per_ns);
    }

    // Asked before the launch: whether the downloads of inputs must be declared, so that they can wait.
    bool holds_downloads() const
    {
        return tiled || is_gate_shut;
    }

    // Comes before the downloads into a range at risk, which is `old` in the graph.
    void declare_backup(spl_graph *graph, Interval range, spl_region old)
    {
        if (tiled)
            tiled->declare(graph, range, old);
    }

    // The same for a range that is about to go up. Gives the region from which to upload it.
    spl_region declare_source(spl_graph *graph, Interval range, spl_region old)
    {
        if (!tiled || !tiled->has(range))
            return old;
        const spl_region copy = tiled->declare(graph, range, old);
        return replaces_staging && tiled->memory.try_pinning() ? copy : old;
    }

    // If downloads must wait for all kernels, declares the task for which they do.
    void declare_gate(spl_graph *graph, const std::vector<spl_task> &kernels)
    {
        if (!is_gate_shut)
            return;
        spl_callback_desc open = {};
        open.name = "kernels ended";
        open.fn = [](const spl_frame *frame) { return static_cast<Recovery *>(frame->user)->is_gate_shut = false, 0; };
        open.user = this;
        open.cost.us = 1;
        gate = spl_host_add(graph, &open, sizeof open, nullptr, 0);
        for (const spl_task kernel : kernels)
            spl_after(graph, gate, kernel);
    }

    // Results that wait at a gate must all fit the GPU, while without one they pass through. False if there was none.
    bool remove_gate()
    {
        return is_gate_shut.exchange(false);
    }

    // For the download of a box at risk.
    void hold(spl_graph *graph, spl_task download) const
    {
        if (is_gate_shut)
            spl_after(graph, download, gate);
    }

    // After a failed launch. If some of the input is lost, no right result can be had, and the program ends.
    void restore(const Site &site) const
    {
        if (instant)
            instant->restore();
        else if (tiled)
            tiled->restore();
        else if (!is_gate_shut)
            give_up(site);
    }

  private:
    static constexpr double cheap_share = 0.1;

    const AllAtRisk inputs;
    std::optional<InstantBackup> instant;
    std::optional<TiledBackup> tiled;
    bool replaces_staging = false;
    spl_task gate = {};
    std::atomic<bool> is_gate_shut{false};

    [[noreturn]] void give_up(const Site &site) const
    {
        fprintf(stderr,
                "streamplan-loops: %s: the GPU failed after part of '%s' may have been updated in place: %s\n"
                "With STREAMPLAN_LOOPS_BACKUP_MIB=%lld, this call would start over on the CPU.\n",
                site.place, inputs[0].boxes[0].name, spl_error(),
                (TiledBackup::bytes_for(inputs) + (1 << 20) - 1) >> 20);
        fflush(nullptr);
        _Exit(EXIT_FAILURE); // no handler may save the damaged data
    }
};

} // namespace spl_loops
