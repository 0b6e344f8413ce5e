#include "plan/order/host_links.h"

#include <math.h>

#include "plan/model/costs.h"

typedef struct {
    const spli_problem *problem;
    spli_flow *flows;
    uint32_t count;
    /* Times count from the start of the new copy's data. */
    double starts_ns[SPLI_MAX_FLOWS], ends_ns[SPLI_MAX_FLOWS];
    double left_ns[SPLI_MAX_FLOWS]; /* that each would still take alone */
    double speeds[SPLI_MAX_FLOWS];  /* at the time in hand, as fractions of that; 0 unless it is moving */
} sharing;

typedef struct {
    double one_way, duplex;
} link_speeds;

static bool is_moving(const sharing *s, uint32_t i, double now_ns)
{
    return s->starts_ns[i] <= now_ns && now_ns < s->ends_ns[i];
}

/* Of one direction, with a bit for each GPU that copies that way. Those that copy both ways have the duplex rate, if
 * that is less than an equal share; the others divide the rest. */
static link_speeds share_out(const spli_problem *problem, uint8_t direction, unsigned gpus, unsigned both_ways)
{
    const spli_link *link = spli_link_of(problem, direction);
    const double most = problem->machine->host_gb_per_s;
    const int all = __builtin_popcount(gpus), duplex = __builtin_popcount(both_ways);
    const double duplex_rate = fmin(fmin(link->duplex_gb_per_s, link->gb_per_s), most / fmax(all, 1));
    const double rate = fmin(link->gb_per_s, (most - duplex * duplex_rate) / fmax(all - duplex, 1));
    return (link_speeds){rate / link->gb_per_s, duplex_rate / link->gb_per_s};
}

/* Of the first `count` copies. Gives the next time at which one starts or ends, or HUGE_VAL. */
static double find_speeds(sharing *s, uint32_t count, double now_ns)
{
    unsigned gpus[SPLI_DIRECTIONS] = {0};
    double next_ns = HUGE_VAL;
    for (uint32_t i = 0; i < count; i++) {
        gpus[s->flows[i].direction] |= (unsigned)is_moving(s, i, now_ns) << s->flows[i].gpu;
        const double change_ns = now_ns < s->starts_ns[i] ? s->starts_ns[i] : s->ends_ns[i];
        if (now_ns < change_ns && change_ns < next_ns)
            next_ns = change_ns;
    }
    const unsigned both_ways = gpus[SPLI_UP] & gpus[SPLI_DOWN];
    const link_speeds speeds[] = {[SPLI_UP] = share_out(s->problem, SPLI_UP, gpus[SPLI_UP], both_ways),
                                  [SPLI_DOWN] = share_out(s->problem, SPLI_DOWN, gpus[SPLI_DOWN], both_ways)};
    for (uint32_t i = 0; i < count; i++) {
        const link_speeds *own = &speeds[s->flows[i].direction];
        const double speed = both_ways >> s->flows[i].gpu & 1 ? own->duplex : own->one_way;
        s->speeds[i] = is_moving(s, i, now_ns) ? speed : 0;
    }
    return next_ns;
}

static void find_what_is_left(sharing *s)
{
    const uint32_t old = s->count - 1;
    s->left_ns[old] = s->ends_ns[old];
    double now_ns = 0, next_ns;
    while ((next_ns = find_speeds(s, old, now_ns)) < HUGE_VAL) {
        for (uint32_t i = 0; i < old; i++)
            s->left_ns[i] += s->speeds[i] * (next_ns - now_ns);
        now_ns = next_ns;
    }
}

/* Each round starts or ends a copy. */
static void find_ends(sharing *s)
{
    for (uint32_t i = 0; i < s->count; i++)
        if (s->left_ns[i] > 0)
            s->ends_ns[i] = HUGE_VAL;
    double now_ns = 0;
    for (;;) {
        uint32_t first = SPLI_NONE;
        double next_ns = find_speeds(s, s->count, now_ns);
        for (uint32_t i = 0; i < s->count; i++)
            if (s->speeds[i] > 0 && now_ns + s->left_ns[i] / s->speeds[i] < next_ns) {
                next_ns = now_ns + s->left_ns[i] / s->speeds[i];
                first = i;
            }
        if (next_ns == HUGE_VAL)
            return;
        for (uint32_t i = 0; i < s->count; i++)
            s->left_ns[i] = fmax(0, s->left_ns[i] - s->speeds[i] * (next_ns - now_ns));
        if (first != SPLI_NONE)
            s->ends_ns[first] = next_ns;
        now_ns = next_ns;
    }
}

void spli_share_host_links(const spli_problem *problem, spli_flow *flows, uint32_t count)
{
    const int64_t from_ns = flows[count - 1].data.start_ns;
    sharing s = {.problem = problem, .flows = flows, .count = count};
    for (uint32_t i = 0; i < count; i++) {
        s.starts_ns[i] = (double)(flows[i].data.start_ns - from_ns);
        s.ends_ns[i] = (double)(flows[i].data.end_ns - from_ns);
    }
    find_what_is_left(&s);
    find_ends(&s);
    for (uint32_t i = 0; i < count; i++) {
        const int64_t end_ns = spli_min(from_ns + spli_whole_ns(s.ends_ns[i]), SPLI_LONGEST_NS);
        if (s.ends_ns[i] > 0)
            flows[i].data.end_ns = spli_max(flows[i].data.end_ns, end_ns);
    }
}
