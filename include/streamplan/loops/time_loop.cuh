// Part of <streamplan/loops.cuh>: a loop that stays in C around translated nests, and keeps their arrays on the GPU.
//
// At the top of a step the loop may start a recording, and saves its variables. From then on the C code goes on
// swapping pointers and testing residuals, but its nests and its memcpy() are only recorded. The recording ends with
// the loop, or before a statement that might use the arrays. If anything goes wrong, or the GPU proves not to pay, the
// C code jumps back to where it saved its variables. No array has changed by then, so it simply goes on from there.
//
// The first steps run as they would without this, and are timed. So a loop of 1,000 steps of 2 ms makes two, records
// the other 998, and knows what it saves. A loop that tests a residual cannot see ahead: it moves once the saving that
// it has forgone would have paid for the copies and for starting CUDA. A loop that won last time records at once.
#pragma once

#include <streamplan/loops/recording.cuh>

#include <errno.h>

#include <new>
#include <optional>

namespace spl_loops
{

// One for each loop and thread.
class TimeLoop final : public Recorder
{
  public:
    enum Action { start_over = -1, go_on = 0, save_variables = 1 };

    explicit TimeLoop(Site &where) : site(where) {}

    void begin(const char *fingerprint)
    {
        cpu = {};
        cpu.forgone_before_ns = forgone_ns;
        next_try_ns = environment().ignores_costs() || site.history.gpu_won ? 0 : first_try_ns;
        next_look = environment().never || !site.matches(fingerprint) ? never : 0;
    }

    Action step()
    {
        tally.is_open |= next_look != never;
        if (!recording)
            return cpu.steps++ < next_look ? go_on : guarded([&] { return try_recording(); }) ? save_variables : go_on;
        if (is_losing() && leave(false))
            return start_over;
        if (recording)
            recording->steps++;
        return go_on;
    }

    void watch(const void *at, size_t bytes)
    {
        is_broken |= !guarded([&] {
            return recording->watch_closely({whole(intptr_t(at)), whole(intptr_t(at) + bytes)}), true;
        });
    }

    bool is_recording() const
    {
        return recording.has_value();
    }

    bool record(Nest &nest) override
    {
        if (is_broken || !recording->add(nest))
            return false;
        if (recording->must_run())
            return (recording->graphs || pays(Reason::result)) && recording->run(false);
        // Steps that are too small show early, and recording them all would take longer than running them.
        return recording->graphs || recording->waiting() < few_launches || environment().ignores_costs() ||
               cpu_ns() > recording->guess.kernels_ns || site.decline("its steps are too small");
    }

    // A nest has declined. True if the C code must start over.
    bool abandon()
    {
        if (!recording)
            return false;
        end_recording();
        return true;
    }

    // Brings the arrays home. True if the C code must start over.
    bool leave(bool has_ended)
    {
        if (!recording) {
            if (has_ended && cpu.saving_share)
                look();
            return false;
        }
        const Reason reason = has_ended ? Reason::end : Reason::statement;
        const bool ran = !is_broken && guarded([&] {
            return !recording->operations || ((recording->graphs || pays(reason)) && recording->run(true));
        });
        if (ran)
            learn();
        end_recording();
        if (ran) // what is left of this step says nothing of a step's time
            cpu.looked_ns = 0;
        return !ran;
    }

    Site &site;

  private:
    enum class Reason { result, statement, end }; // for running a recording
    static constexpr double first_try_ns = 1e6;
    static constexpr size_t few_launches = 64;
    static constexpr whole never = 1LL << 62, trial_steps = 32;

    // The steps of this call of the loop that were not recorded.
    struct {
        whole steps, timed_steps;
        double ns, step_ns, looked_ns;
        double saving_share, forgone_before_ns;
    } cpu = {};
    whole next_look = 0;    // the step at which to read the clock
    double next_try_ns = 0; // the value of cpu.ns at which to record
    std::optional<Recording> recording;
    double began_ns = 0, allowance_ns = 0; // since the recording was found to pay; what a first run may take besides
    bool is_broken = false;

    template <class Work> bool guarded(Work work) const
    {
        const int callers_errno = errno;
        bool succeeded = false;
        try {
            succeeded = work();
        } catch (const std::bad_alloc &) {
            site.decline("out of memory");
        }
        errno = callers_errno;
        return succeeded;
    }

    // The nests count what they forgo by themselves, which is a part of the same.
    void look()
    {
        const double now = now_ns();
        const whole steps = cpu.steps - cpu.timed_steps;
        if (cpu.looked_ns && steps) {
            cpu.ns += now - cpu.looked_ns;
            cpu.step_ns = (now - cpu.looked_ns) / double(steps);
        }
        cpu.looked_ns = now;
        cpu.timed_steps = cpu.steps;
        if (cpu.saving_share)
            forgone_ns = fmax(forgone_ns, cpu.forgone_before_ns + cpu.saving_share * cpu.ns);
    }

    bool try_recording()
    {
        look();
        // The first step may have paid for fresh pages, so it alone must not start CUDA.
        const bool is_cold = cpu.steps == 2 && cpu.ns < unpaid_start_ns() && !environment().ignores_costs();
        if (cpu.ns < next_try_ns || is_cold) {
            const double steps_left = cpu.step_ns ? fmax(next_try_ns - cpu.ns, 0) / cpu.step_ns : 0;
            next_look = cpu.steps + whole(fmin(steps_left, 16 * double(cpu.steps)));
            return false;
        }
        next_try_ns = INFINITY;
        recording.emplace(site);
        began_ns = 0;
        current = this;
        return true;
    }

    void end_recording()
    {
        guarded([&] { return recording.reset(), true; });
        current = nullptr;
        is_broken = false;
        cpu.looked_ns = now_ns();
        next_look = isinf(next_try_ns) ? never : 0;
    }

    // For the recorded steps.
    double cpu_ns() const
    {
        if (cpu.step_ns)
            return cpu.step_ns * double(recording->steps);
        return recording->operations * site.history.cpu_ns_per_operation.value_or(cpu_ns_per_operation);
    }

    // If not, this says when to try again.
    bool pays(Reason reason)
    {
        if (cpu.step_ns)
            site.history.cpu_ns_per_operation.add(cpu_ns() / recording->operations);
        const bool goes_on = reason == Reason::result; // and so the copies serve further steps
        const double copies_ns = recording->residence.copies_ns();
        const double saving = saving_ns(cpu_ns(), recording->guess.gpu_ns() + (goes_on ? 0 : copies_ns));
        cpu.saving_share = saving / cpu_ns();
        const double forgone = cpu.saving_share * cpu.ns;
        const double unpaid_copies_ns = goes_on && !site.history.gpu_won ? copies_ns - forgone : 0;
        const double unpaid_ns =
            fmax(fmin(unpaid_start_ns(), start_ns - cpu.forgone_before_ns - forgone), unpaid_copies_ns);
        if (environment().ignores_costs() || (saving && saving >= unpaid_ns)) {
            if (!environment().dry_run)
                context();
            allowance_ns = site.history.gpu_won ? 0 : first_call_ns;
            began_ns = now_ns();
            return true;
        }
        if (reason != Reason::end || !cpu.step_ns)
            next_try_ns =
                cpu.ns + (saving && cpu.step_ns ? (unpaid_ns - saving) / cpu.saving_share : cpu.ns + first_try_ns);
        site.history.gpu_won = false;
        return site.decline(saving ? "moving does not pay yet" : "the CPU is as fast");
    }

    bool has_lost() const
    {
        return !environment().ignores_costs() && now_ns() - began_ns - allowance_ns > cpu_ns();
    }

    bool is_losing() const
    {
        return recording->graphs && recording->steps % trial_steps == 0 && has_lost();
    }

    void learn()
    {
        next_try_ns = 0;
        if (!recording->graphs)
            return;
        recording->log_success();
        site.history.gpu_won = !has_lost();
        if (!site.history.gpu_won)
            next_try_ns = INFINITY;
    }
};

} // namespace spl_loops
