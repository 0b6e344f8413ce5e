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

static bool is_moving(const sharing *s, uint32_t i, double now_ns)
{
    return s->starts_ns[i] <= now_ns && now_ns < s->ends_ns[i];
}

/* Of the first `count` copies. Gives the next time at which one starts or ends, or HUGE_VAL. */
static double find_speeds(sharing *s, uint32_t count, double now_ns)
{
    unsigned gpus[SPLI_DIRECTIONS] = {0};
    double next_ns = HUGE_VAL, totals[SPLI_DIRECTIONS] = {0};
    for (uint32_t i = 0; i < count; i++) {
        gpus[s->flows[i].direction] |= (unsigned)is_moving(s, i, now_ns) << s->flows[i].gpu;
        const double change_ns = now_ns < s->starts_ns[i] ? s->starts_ns[i] : s->ends_ns[i];
        if (now_ns < change_ns && change_ns < next_ns)
            next_ns = change_ns;
    }
    for (uint32_t i = 0; i < count; i++) {
        const spli_link *link = spli_link_of(s->problem, s->flows[i].direction);
        const bool is_duplex = (gpus[SPLI_UP] & gpus[SPLI_DOWN]) >> s->flows[i].gpu & 1;
        const double rate =
            is_duplex && link->duplex_gb_per_s < link->gb_per_s ? link->duplex_gb_per_s : link->gb_per_s;
        s->speeds[i] = is_moving(s, i, now_ns) ? rate / link->gb_per_s : 0;
        totals[s->flows[i].direction] += s->speeds[i] * link->gb_per_s;
    }
    const double most = s->problem->machine->host_gb_per_s;
    for (uint32_t i = 0; i < count; i++)
        if (totals[s->flows[i].direction] > most)
            s->speeds[i] *= most / totals[s->flows[i].direction];
    return next_ns;
}

static void find_what_is_left(sharing *s)
{
    const uint32_t old = s->count - 1;
    s->left_ns[old] = s->ends_ns[old];
    for (double now_ns = 0, next_ns; (next_ns = find_speeds(s, old, now_ns)) < HUGE_VAL; now_ns = next_ns)
        for (uint32_t i = 0; i < old; i++)
            s->left_ns[i] += s->speeds[i] * (next_ns - now_ns);
}

/* Each round starts or ends a copy. */
static void find_ends(sharing *s)
{
    for (uint32_t i = 0; i < s->count; i++)
        if (s->left_ns[i] > 0)
            s->ends_ns[i] = HUGE_VAL;
    for (double now_ns = 0, next_ns;; now_ns = next_ns) {
        uint32_t first = SPLI_NONE;
        next_ns = find_speeds(s, s->count, now_ns);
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
