#include "plan/order/host_links.h"

#include "plan/common.h"

/* Links of 10 GB/s, or 8 in duplex. */
static void share(double host_gb_per_s, spli_flow *flows, uint32_t count)
{
    const spl_machine machine = {.host_gb_per_s = host_gb_per_s};
    const spli_problem problem = {.machine = &machine, .links = {{10, 8, 0}, {10, 8, 0}}};
    for (uint32_t joined = 1; joined <= count; joined++)
        spli_share_host_links(&problem, flows, joined);
}

START_TEST(copies_of_one_direction_share_the_host)
{
    spli_flow flows[] = {{{0, 8 * US}, 0, SPLI_UP}, {{2 * US, 5 * US}, 1, SPLI_UP}, {{3 * US, 4 * US}, 2, SPLI_DOWN}};
    share(10, flows, 3);
    ck_assert_int_eq(flows[0].data.end_ns, 11 * US);
    ck_assert_int_eq(flows[1].data.end_ns, 8 * US);
    ck_assert_int_eq(flows[2].data.end_ns, 4 * US);
}
END_TEST

/* The issuing thread can hold a copy back past the start of one that the simulator takes later. */
START_TEST(a_copy_that_starts_later_shares_only_from_then)
{
    spli_flow flows[] = {{{2 * US, 5 * US}, 1, SPLI_UP}, {{0, 8 * US}, 0, SPLI_UP}};
    share(10, flows, 2);
    ck_assert_int_eq(flows[0].data.end_ns, 8 * US);
    ck_assert_int_eq(flows[1].data.end_ns, 11 * US);
}
END_TEST

/* Two uploads at the duplex rate just fill a host of 16, so neither limit adds to the other. */
START_TEST(the_lesser_of_the_duplex_rate_and_the_share_holds)
{
    spli_flow flows[] = {
        {{0, 8 * US}, 0, SPLI_UP}, {{0, 8 * US}, 1, SPLI_UP}, {{0, 8 * US}, 0, SPLI_DOWN}, {{0, 8 * US}, 1, SPLI_DOWN}};
    share(16, flows, 4);
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq((flows[i].data.end_ns + 5) / 10, US);
}
END_TEST

SUITE(copies_of_one_direction_share_the_host, a_copy_that_starts_later_shares_only_from_then,
      the_lesser_of_the_duplex_rate_and_the_share_holds)
