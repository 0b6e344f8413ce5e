// Support for the code that streamplan-loops writes. It is no interface for people.
//
// Generated code calls attempt() in place of a loop nest, with a function that describes the nest. Whenever the answer
// is no, the original loop runs. The parts are in loops/, here in the order in which a call meets them:
//
//   nest.cuh         collects the arrays and launches, and leads through the rest
//   environment.cuh  the environment variables
//   site.cuh         what lasts from call to call; was the C compiled as it was translated?
//   array.cuh        the elements that the nest touches, and each tile's share
//   launch.cuh       a kernel's arguments and grid
//   fold.cuh         the partial results of reductions, and the launches that join them
//   aliasing.cuh     do the arrays overlap?
//   rounding.cuh     is the CPU's arithmetic the GPU's?
//   threads.cuh      could another thread be using them?
//   cost.cuh         is the GPU faster?
//   inspection.cuh   passes over the data on the host, once the GPU is chosen:
//   look_up.cuh        for the range of subscripts that hang on data
//   rows.cuh           for rows that are reached through pointers
//   shadow_copy.cuh  a private copy of an array that cannot be transferred in place
//   context.cuh      the process's context, which reuses plans
//   recovery.cuh     keeps the input, in case the GPU fails
//   host_box.cuh       the bytes that a download overwrites
//   backup.cuh         their old values
//   backup_memory.cuh  where those are kept
//   graph.cuh        declares the transfers and kernels
//   tile.cuh         what a kernel knows of its tile
//   record.cuh       how it reaches the members of structs
//
// A loop that stays in C around such calls may keep their arrays on the GPU:
//
//   time_loop.cuh    when to record its steps, and when to start over
//   recording.cuh    the nests that wait to share a graph
//   residence.cuh    their arrays on the GPU, by address
//   copies.cuh       memcpy() and memset() among them
//
// One that only repeats them may go on without the calls:
//
//   repetition.cuh   do the rounds that are left pay for starting CUDA?
//
// Allocations go through quiet_calls.cuh, since the program may use CUDA itself.
#pragma once

#include <streamplan/loops/copies.cuh>
#include <streamplan/loops/fold.cuh>
#include <streamplan/loops/look_up.cuh>
#include <streamplan/loops/nest.cuh>
#include <streamplan/loops/record.cuh>
#include <streamplan/loops/repetition.cuh>
#include <streamplan/loops/rows.cuh>
#include <streamplan/loops/time_loop.cuh>

namespace spl_loops
{

// 1 if the nest ran on the GPU, and 0 if the caller must run it, and then call original_ended().
template <class... Arguments>
int attempt(Site &site, const char *fingerprint, bool (*declare)(Nest &, Arguments...), Arguments... arguments)
{
    if (environment().never)
        return site.decline("STREAMPLAN_LOOPS=cpu");
    Nest nest(site);
    if (site.matches(fingerprint) && describe(nest, declare, arguments...))
        return tally.is_open = true;
    nest.start_stopwatch();
    return 0;
}

inline void original_ended(const Site &site)
{
    stopwatch.stop(site.history);
}

// For the code that release 0.1.0 wrote. It does not time the original loop, so the guesses decide.
template <class... Arguments>
int attempt(const char *place, bool (*declare)(Nest &, Arguments...), Arguments... arguments)
{
    Site site(place);
    return attempt(site, "", declare, arguments...);
}

} // namespace spl_loops
