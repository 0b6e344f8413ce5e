#include "base/bitset.h"
#include "base/compress.h"
#include "base/descriptor.h"
#include "base/free_gaps.h"
#include "base/heap.h"
#include "base/interval_labels.h"
#include "base/random.h"
#include "support/suite.h"

enum { MOST = 10000 };

START_TEST(sorting_is_stable_and_agrees_with_the_heap)
{
    static spli_keyed items[MOST], heap[MOST];
    const uint32_t counts[] = {0, 1, 40, 1000, MOST};
    uint64_t seed = 1;
    for (size_t c = 0; c < sizeof counts / sizeof *counts; c++) {
        uint32_t held = 0;
        for (uint32_t i = 0; i < counts[c]; i++) {
            const int64_t factor = (int64_t)spli_random_below(&seed, 200) - 100;
            const int64_t key = factor * ((int64_t)1 << spli_random_below(&seed, 56));
            spli_heap_push(heap, &held, items[i] = (spli_keyed){key, i});
        }
        ck_assert(spli_sort(items, counts[c]));
        for (uint32_t i = 0; i < counts[c]; i++) {
            ck_assert(!i || spli_keyed_before(items[i - 1], items[i]));
            ck_assert_uint_eq(spli_heap_pop(heap, &held).index, items[i].index);
        }
    }
}
END_TEST

START_TEST(a_bitset_finds_its_next_member_across_levels)
{
    const uint32_t members[] = {0, 63, 64, 4095, 4096, 262143, 262144};
    spli_bitset set = {0};
    ck_assert(spli_bitset_reset(&set, 262145));
    for (size_t i = 0; i < sizeof members / sizeof *members; i++)
        spli_bitset_add(&set, members[i]);
    for (size_t i = 0; i < sizeof members / sizeof *members; i++) {
        ck_assert_uint_eq(spli_bitset_next(&set, i ? members[i - 1] + 1 : 0), members[i]);
        ck_assert_uint_eq(spli_bitset_next(&set, 0), members[i]);
        spli_bitset_remove(&set, members[i]);
    }
    ck_assert_uint_eq(spli_bitset_next(&set, 0), SPLI_NONE);
    spli_clear(&set.words);
}
END_TEST

START_TEST(descriptors_of_other_versions_are_read_as_far_as_they_are_known)
{
    uint64_t ours[2], theirs[3] = {1, 2, 0};
    assert_ok(spli_read_descriptor(ours, sizeof ours, theirs, sizeof *theirs, "pair"));
    ck_assert(ours[0] == 1 && ours[1] == 0);
    assert_ok(spli_read_descriptor(ours, sizeof ours, theirs, sizeof theirs, "pair"));
    ck_assert(ours[0] == 1 && ours[1] == 2);
    theirs[2] = 3;
    ck_assert_int_eq(spli_read_descriptor(ours, sizeof ours, theirs, sizeof theirs, "pair"), SPL_INVALID);
    assert_contains(spl_error(), "newer");
    ck_assert_int_eq(spli_read_descriptor(ours, sizeof ours, theirs, 3, "pair"), SPL_INVALID);
}
END_TEST

START_TEST(compressed_coordinates_keep_their_order)
{
    int64_t few[] = {4096, 0, 1000000, 4096};
    uint32_t largest = 0;
    ck_assert(spli_compress(&(spli_coordinates){few, 4, 4}, &largest));
    ck_assert(few[0] == 1 && few[1] == 0 && few[2] == 2 && few[3] == 1 && largest == 2);

    enum { MANY = 2000 };
    int64_t lattice[MANY];
    for (int64_t i = 0; i < MANY; i++)
        lattice[i] = 7 + (MANY - 1 - i) * 4096;
    ck_assert(spli_compress(&(spli_coordinates){lattice, MANY, MANY}, &largest));
    ck_assert(lattice[0] == MANY - 1 && lattice[500] == MANY - 501 && lattice[MANY - 1] == 0 && largest == MANY - 1);
}
END_TEST

enum { UNITS = 300 };

static int64_t first_fit_by_scan(const bool *is_taken, int64_t size)
{
    for (int64_t at = 0, run = 0; at < UNITS; at++) {
        run = is_taken[at] ? 0 : run + 1;
        if (run == size)
            return at + 1 - size;
    }
    return -1;
}

START_TEST(first_fit_agrees_with_a_scan_of_all_units)
{
    enum { SLOTS = 100 };
    struct {
        int64_t at, size;
    } held[SLOTS] = {0};
    bool is_taken[UNITS] = {0};
    spli_gaps gaps = {0};
    uint64_t seed = 1;
    bool agrees = spli_gaps_reset(&gaps, UNITS);
    for (int round = 0; agrees && round < 20000; round++) {
        const size_t slot = spli_random_below(&seed, SLOTS);
        const bool gives = held[slot].size > 0;
        const int64_t size = gives ? held[slot].size : 1 + (int64_t)spli_random_below(&seed, 12);
        const int64_t at = gives ? held[slot].at : spli_gaps_first_fit(&gaps, size);
        agrees = gives || at == first_fit_by_scan(is_taken, size);
        if (!agrees || at < 0)
            continue;
        agrees = gives ? spli_gaps_give(&gaps, at, size) : spli_gaps_take(&gaps, at, size);
        memset(is_taken + at, !gives, (size_t)size);
        held[slot].at = at;
        held[slot].size = gives ? 0 : size;
    }
    ck_assert(agrees);
    spli_clear(&gaps.branches);
}
END_TEST

START_TEST(first_fit_passes_narrow_gaps_until_they_are_joined)
{
    spli_gaps gaps = {0};
    ck_assert(spli_gaps_reset(&gaps, 7) && spli_gaps_take(&gaps, 0, 6));
    ck_assert(spli_gaps_give(&gaps, 0, 1) && spli_gaps_give(&gaps, 2, 3));
    ck_assert_int_eq(spli_gaps_first_fit(&gaps, 2), 2);
    ck_assert_int_eq(spli_gaps_first_fit(&gaps, 4), -1);
    ck_assert(spli_gaps_give(&gaps, 5, 1));
    ck_assert_int_eq(spli_gaps_first_fit(&gaps, 5), 2);
    spli_clear(&gaps.branches);
}
END_TEST

START_TEST(relabelling_gives_the_label_of_each_run_that_it_meets)
{
    spli_labels labels = {0};
    ck_assert(spli_labels_reset(&labels, 8) && spli_labels_relabel(&labels, 0, 3, 'a'));
    ck_assert(labels.replaced.count == 1 && labels.replaced.at[0] == SPLI_NONE);
    ck_assert(spli_labels_relabel(&labels, 3, 5, 'b') && spli_labels_relabel(&labels, 5, 8, 'c'));
    ck_assert(spli_labels_relabel(&labels, 2, 6, 'd') && labels.replaced.count == 3);
    ck_assert(labels.replaced.at[0] == 'a' && labels.replaced.at[1] == 'b' && labels.replaced.at[2] == 'c');
    ck_assert(spli_labels_relabel(&labels, 0, 8, 'e') && labels.replaced.count == 3);
    ck_assert(labels.replaced.at[0] == 'a' && labels.replaced.at[1] == 'd' && labels.replaced.at[2] == 'c');
    spli_labels_free(&labels);
}
END_TEST

SUITE(sorting_is_stable_and_agrees_with_the_heap, a_bitset_finds_its_next_member_across_levels,
      descriptors_of_other_versions_are_read_as_far_as_they_are_known, compressed_coordinates_keep_their_order,
      first_fit_agrees_with_a_scan_of_all_units, first_fit_passes_narrow_gaps_until_they_are_joined,
      relabelling_gives_the_label_of_each_run_that_it_meets)
