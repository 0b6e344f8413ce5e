#include "plan/verify/memory.h"

#include "graph/overlap.h"
#include "support/boxes.h"
#include "support/suite.h"

typedef struct {
    uint32_t origin; /* SPLI_NONE: undefined */
    int64_t from;
} symbol;

/* The digest of the same symbols, stored byte by byte in a range. */
static uint64_t digest_by_bytes(spli_forest *forest, const symbol *bytes, const spli_box *box)
{
    spli_memory memory;
    spli_memory_init(&memory, forest);
    for (int64_t i = 0; i < spli_box_volume(box); i++) {
        const symbol *byte = &bytes[byte_of_box(box, i)];
        if (byte->origin != SPLI_NONE)
            spli_memory_write(&memory, spli_flat_box(i, 1), spli_flat_box(byte->from, 1), byte->origin, 0);
    }
    const uint64_t digest = spli_memory_digest(&memory, spli_flat_box(0, spli_box_volume(box)));
    spli_memory_free(&memory);
    return digest;
}

static void change_both(spli_memory *memory, symbol *bytes, uint64_t *state)
{
    const spli_box to = draw_box(state);
    const spli_box from = draw_box_like(state, to);
    const bool copies = draw_below(state, 2) && !spli_boxes_overlap(&to, &from);
    const uint32_t origin = SPLI_ORIGIN_INITIAL - 2 + (uint32_t)draw_below(state, 6);
    if (copies)
        spli_memory_copy(memory, to, from, 0);
    else
        spli_memory_write(memory, to, from, origin, 0);
    symbol before[BOX_SPACE];
    memcpy(before, bytes, sizeof before);
    for (int64_t i = 0; i < spli_box_volume(&to); i++)
        bytes[byte_of_box(&to, i)] = copies ? before[byte_of_box(&from, i)] : (symbol){origin, byte_of_box(&from, i)};
}

START_TEST(boxes_hold_what_single_bytes_would)
{
    uint64_t state = 1;
    for (int trial = 0; trial < 100; trial++) {
        spli_forest forest = {.max_nodes = 1 << 20, .work_left = INT64_MAX / 2};
        spli_memory memory;
        spli_memory_init(&memory, &forest);
        symbol bytes[BOX_SPACE];
        memset(bytes, 0xff, sizeof bytes);
        for (int change = 0; change < 40; change++) {
            change_both(&memory, bytes, &state);
            const spli_box box = change == 39 ? spli_flat_box(0, BOX_SPACE) : draw_box(&state);
            ck_assert_msg(spli_memory_digest(&memory, box) == digest_by_bytes(&forest, bytes, &box),
                          "trial %d, change %d", trial, change);
        }
        assert_ok(forest.status);
        spli_memory_free(&memory);
        spli_clear(&forest.nodes);
    }
}
END_TEST

START_TEST(a_digest_sees_origin_place_and_order)
{
    spli_forest forest = {.max_nodes = 1 << 10, .work_left = 1 << 20};
    const symbol contents[][2] = {{{300, 0}, {300, 1}},     {{300, 1}, {300, 0}},    {{300, 1}, {300, 2}},
                                  {{301, 0}, {301, 1}},     {{0, 0}, {0, 0}},        {{0, 0}, {1, 0}},
                                  {{0, 0}, {SPLI_NONE, 0}}, {{SPLI_NONE, 0}, {0, 0}}};
    const spli_box both = spli_flat_box(0, 2);
    for (size_t i = 0; i < sizeof contents / sizeof *contents; i++)
        for (size_t k = 0; k < i; k++)
            ck_assert(digest_by_bytes(&forest, contents[i], &both) != digest_by_bytes(&forest, contents[k], &both));
    spli_clear(&forest.nodes);
}
END_TEST

SUITE(boxes_hold_what_single_bytes_would, a_digest_sees_origin_place_and_order)
