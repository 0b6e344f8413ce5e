#include "plan/spread/engines.h"

/* In place of the shortest that it knows. */
static void remember_gap(spli_engine *engine, double start_ns, double end_ns)
{
    int shortest = -1;
    double shortest_ns = end_ns - start_ns;
    for (int i = 0; i < SPLI_KNOWN_GAPS && shortest_ns > 0; i++)
        if (engine->gaps[i].end_ns - engine->gaps[i].start_ns < shortest_ns) {
            shortest = i;
            shortest_ns = engine->gaps[i].end_ns - engine->gaps[i].start_ns;
        }
    if (shortest >= 0) {
        engine->gaps[shortest].start_ns = start_ns;
        engine->gaps[shortest].end_ns = end_ns;
    }
}

double spli_book(spli_engines *engines, uint32_t owner, spli_booking_kind kind, double ready_ns, double ns)
{
    const uint32_t index = owner * SPLI_BOOK_KINDS + kind;
    spli_engine *engine = &engines->at[index];
    if (ns <= 0)
        return ready_ns;
    if (!(engines->changed >> index & 1))
        engines->saved[index] = *engine;
    engines->changed |= (uint64_t)1 << index;
    double start_ns = ready_ns > engine->free_ns ? ready_ns : engine->free_ns;
    int taken = -1;
    for (int i = 0; i < SPLI_KNOWN_GAPS && ready_ns < engine->free_ns; i++) {
        const double in_gap_ns = ready_ns > engine->gaps[i].start_ns ? ready_ns : engine->gaps[i].start_ns;
        if (in_gap_ns < start_ns && in_gap_ns + ns <= engine->gaps[i].end_ns) {
            start_ns = in_gap_ns;
            taken = i;
        }
    }
    if (taken < 0) {
        remember_gap(engine, engine->free_ns, start_ns);
        engine->free_ns = start_ns + ns;
    } else {
        const double end_ns = engine->gaps[taken].end_ns;
        engine->gaps[taken].end_ns = start_ns;
        remember_gap(engine, start_ns + ns, end_ns);
    }
    return start_ns;
}

void spli_decide_bookings(spli_engines *engines, bool keeps)
{
    for (uint64_t left = keeps ? 0 : engines->changed; left; left &= left - 1)
        engines->at[__builtin_ctzll(left)] = engines->saved[__builtin_ctzll(left)];
    engines->changed = 0;
}
