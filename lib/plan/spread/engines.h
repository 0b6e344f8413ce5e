/* Engines as the assignment sees them: each is booked for one thing at a time, and remembers a few of its idle gaps.
 *
 * Tasks are booked by rank and not by time, so a later booking may well fit before an earlier one:
 *
 *     booked    [0, 2) and [7, 9)
 *     3 more, ready at 3     start at 3, and leave the gaps [2, 3) and [6, 7)
 *
 * A trial books as usual, and is then taken back. Times are in nanoseconds, as doubles, whose sums cannot overflow. */
#ifndef SPLI_PLAN_SPREAD_ENGINES_H
#define SPLI_PLAN_SPREAD_ENGINES_H

#include "plan/plan.h"

typedef enum { SPLI_BOOK_UP, SPLI_BOOK_DOWN, SPLI_BOOK_PEER, SPLI_BOOK_SMS, SPLI_BOOK_KINDS } spli_booking_kind;

/* The host stands after the GPUs, with the links that they all share. */
enum { SPLI_THE_HOST = SPLI_MAX_GPUS, SPLI_ENGINES = (SPLI_THE_HOST + 1) * SPLI_BOOK_KINDS, SPLI_KNOWN_GAPS = 6 };

typedef struct {
    double free_ns;
    struct {
        double start_ns, end_ns;
    } gaps[SPLI_KNOWN_GAPS];
} spli_engine;

/* All zero: all are idle. */
typedef struct {
    spli_engine at[SPLI_ENGINES], saved[SPLI_ENGINES];
    uint64_t changed; /* a bit for each that has been booked since the last decision */
} spli_engines;

/* `owner` is a GPU or the host. Gives the start. */
double spli_book(spli_engines *engines, uint32_t owner, spli_booking_kind kind, double ready_ns, double ns);
/* Keeps the bookings since the last decision, or takes them back. */
void spli_decide_bookings(spli_engines *engines, bool keeps);

#endif
