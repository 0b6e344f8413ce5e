// Part of <streamplan/loops.cuh>: a counted loop whose rounds do the same work, and so cost the same.
//
// Two rounds show what the GPU would save in each, and the C code counts how many are left. If that pays for starting
// CUDA, the next call starts it. Otherwise the other rounds run in a copy of the loop that has no calls, and which the
// compiler may therefore merge. Of 100 rounds that each would save 49 ms, 98 run on the GPU; of 6, four in the copy.
#pragma once

#include <streamplan/loops/nest.cuh>

#include <utility>

namespace spl_loops
{

// One for each loop and thread.
class Repetition
{
  public:
    constexpr explicit Repetition(Site &where) : site(where) {}

    void begin(const char *fingerprint)
    {
        is_watched = !environment().ignores_costs() && site.matches(fingerprint);
        timed_rounds = 0;
        tally = {};
    }

    // After a round: up to how many of the rounds left are worth counting, or 0 if it is too soon to decide.
    whole horizon()
    {
        const Tally round = std::exchange(tally, {});
        timed_rounds = round.is_open || Recorder::current || !is_watched ? 0 : timed_rounds + 1;
        if (timed_rounds < 2)
            return 0;
        round_saving_ns = round.saving_ns;
        return 1 + (round_saving_ns ? whole(unpaid_start_ns() / round_saving_ns) : 0);
    }

    bool stays_on_cpu(whole rounds_left) const
    {
        forgone_ns = forgone_ns + double(rounds_left) * round_saving_ns;
        if (round_saving_ns && !unpaid_start_ns())
            return false;
        return !site.decline("its other rounds run as written");
    }

  private:
    Site &site;
    bool is_watched = false;
    whole timed_rounds = 0; // the last ones, which ran on the CPU alone
    double round_saving_ns = 0;
};

} // namespace spl_loops
