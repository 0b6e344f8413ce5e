/* The reports of a plan that keeps and spills, whose lists are written out here so that the figures are known. */
#include "plans.h"

enum { BUFFERS = 20, BYTES = 1000000 };

typedef struct {
    spl_plan plan, *made;
    spli_kept kept[BUFFERS];
    spli_move owed;
} example;

/* One kernel of 1 ms reads buffer b0, of which 1000 bytes are uploaded first. Buffer n keeps n thousand bytes; the last
 * is prefetched and pageable, and the one before is overwritten and owed to the host. */
static void make_example(example *e)
{
    spl_graph *g = spl_graph_create();
    for (int b = 0; b < BUFFERS; b++) {
        char name[8];
        snprintf(name, sizeof name, "b%d", b);
        const spl_region x = spl_buffer(g, .name = name, .bytes = BYTES,
                                        .flags = SPL_AUTO | (b == BUFFERS - 1 ? SPL_PAGEABLE : SPL_PINNED));
        if (!b)
            spl_call(g, SPL_DESC(spl_callback_desc, .cost.us = 999), spl_in(spl_range(x, 0, 1000)));
    }
    spl_machine *machine = machine_from(IDEAL_MACHINE);
    assert_ok(spl_plan_create(g, machine, NULL, 0, &e->made));
    spl_machine_destroy(machine);
    spl_graph_destroy(g);
    e->plan = *e->made;
    e->plan.machine.staging_gb_per_s = 0.5;
    for (uint32_t b = 1; b < BUFFERS; b++) {
        e->plan.program->buffers.at[b].kept = true;
        const spli_place to = {.buffer = b, .memory = b == BUFFERS - 1 ? SPLI_IN_ARENA : SPLI_IN_RESIDENT};
        e->kept[b - 1] = (spli_kept){{{.buffer = b, .memory = SPLI_IN_HOST}, to, (int64_t)b * 1000, 1, 1, 0, true},
                                     b == BUFFERS - 2};
    }
    e->owed = e->kept[BUFFERS - 3].move;
    e->plan.kept.at = e->kept;
    e->plan.kept.count = BUFFERS - 1;
    e->plan.owed.at = &e->owed;
    e->plan.owed.count = 1;
    e->plan.memories.at[SPLI_IN_RESIDENT].bytes = 171000;
}

static void assert_shows(const spl_plan *plan, spl_format format, const char *part)
{
    char *text = plan_text(plan, format);
    assert_contains(text, part);
    free(text);
}

/* 153 kB go at the link's speed, and 19 kB at half of it. */
START_TEST(the_first_launch_uploads_what_is_not_overwritten)
{
    example e;
    make_example(&e);
    assert_shows(&e.plan, SPL_SUMMARY, "first launch 1.19 ms   it also uploads the 172 kB");
    assert_shows(&e.plan, SPL_SUMMARY, "a fetch      18 us     brings home the 18 kB");
    assert_shows(&e.plan, SPL_JSON, "\"cold_launch_us\": 1191, \"fetch_us\": 18");
    assert_shows(&e.plan, SPL_SVG, "first launch 1.19 ms");
    assert_shows(&e.plan, SPL_DOT, "The first one takes 1.19 ms");
    spl_plan_destroy(e.made);
}
END_TEST

START_TEST(memory_includes_the_resident_data)
{
    example e;
    make_example(&e);
    assert_shows(&e.plan, SPL_SUMMARY, "memory       172 kB    at its peak, of the GPU's 80 GB; 171 kB resident");
    assert_shows(&e.plan, SPL_SVG, ">171 kB resident</text>");
    assert_shows(&e.plan, SPL_TRACE, "{\"bytes\": 172000}");
    spl_plan_destroy(e.made);
}
END_TEST

START_TEST(many_kept_buffers_share_a_row)
{
    example e;
    make_example(&e);
    assert_shows(&e.plan, SPL_SUMMARY,
                 "  buffer                        size    resident  prefetched    to fetch\n"
                 "  b18                           1 MB       18 kB           -       18 kB\n"
                 "  b17                           1 MB       17 kB           -           -\n");
    assert_shows(&e.plan, SPL_SUMMARY,
                 "  12 others                    12 MB       66 kB       19 kB           -\n"
                 "  in all                       19 MB      171 kB       19 kB       18 kB\n");
    spl_plan_destroy(e.made);
}
END_TEST

START_TEST(spilled_bytes_are_named_and_counted)
{
    example e;
    make_example(&e);
    e.plan.moves.at[0].from.memory = SPLI_IN_SPILL;
    e.plan.memories.at[SPLI_IN_SPILL].bytes = 1000;
    e.plan.options.spill_bytes = 5000;
    assert_shows(&e.plan, SPL_TEXT, "spill area   1 kB      of pinned host memory, within a bound of 5 kB");
    assert_shows(&e.plan, SPL_TEXT, "  b0                            1 MB           -        1 kB\n");
    assert_shows(&e.plan, SPL_TEXT, "reload b0, 1 kB");
    spl_plan_destroy(e.made);
}
END_TEST

SUITE(the_first_launch_uploads_what_is_not_overwritten, memory_includes_the_resident_data,
      many_kept_buffers_share_a_row, spilled_bytes_are_named_and_counted)
