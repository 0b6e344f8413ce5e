#include "graph/overlap.h"

#include "support/boxes.h"
#include "support/suite.h"

START_TEST(overlap_agrees_with_marking_each_byte)
{
    uint64_t state = 1;
    int overlapping = 0;
    for (int trial = 0; trial < 100000; trial++) {
        const spli_box a = draw_box(&state);
        const spli_box b = draw_box(&state);
        bool marked[BOX_SPACE] = {0};
        bool expected = false;
        for (int64_t i = 0; i < spli_box_volume(&a); i++)
            marked[byte_of_box(&a, i)] = true;
        for (int64_t i = 0; i < spli_box_volume(&b); i++)
            expected |= marked[byte_of_box(&b, i)];
        if (spli_boxes_overlap(&a, &b) != expected)
            ck_abort_msg("trial %d: expected %d", trial, expected);
        overlapping += expected;
    }
    ck_assert_int_gt(overlapping, 10000);
}
END_TEST

START_TEST(tall_rectangles_of_two_pitches_are_exact)
{
    const int64_t rows = INT64_C(1) << 27;
    const spli_box even = {0, 1, rows, 1000002, 1, 0};
    ck_assert(!spli_boxes_overlap(&even, &(spli_box){1, 1, rows, 1000004, 1, 0}));
    ck_assert(spli_boxes_overlap(&even, &(spli_box){2, 1, rows, 1000004, 1, 0}));
    ck_assert(!spli_boxes_overlap(&(spli_box){0, 8, 4, 16, rows, 64}, &(spli_box){8, 8, 4, 16, rows, 64}));
}
END_TEST

SUITE(overlap_agrees_with_marking_each_byte, tall_rectangles_of_two_pitches_are_exact)
