#include "plan/infer/peers.h"

#include "plan/infer/sharing.h"

enum {
    SMALL_BYTES = 256 << 10, /* to copy less costs more than overlap gains */
    NOTABLE_SHARE = 8,       /* of a region */
};

/* A piece that another GPU could send. */
typedef struct spli_offer {
    int64_t sent_bytes; /* by its GPU */
    uint32_t turns, unit, piece;
} offer;

static int by_turns_and_load(const void *left, const void *right)
{
    const offer *a = left;
    const offer *b = right;
    if (a->turns != b->turns)
        return a->turns < b->turns ? -1 : 1;
    if (a->sent_bytes != b->sent_bytes)
        return a->sent_bytes < b->sent_bytes ? -1 : 1;
    if (a->unit != b->unit)
        return a->unit < b->unit ? -1 : 1;
    return a->piece < b->piece ? -1 : a->piece > b->piece;
}

static bool list_offers(spli_contents *c, uint32_t unit, spli_box box)
{
    c->offers.count = 0;
    spli_sharers sharers = spli_sharers_of(c->units, unit, box);
    for (uint32_t other; (other = spli_next_sharer(&sharers)) != SPLI_NONE;) {
        const spli_unit *holder = &c->units->at[other];
        const bool has_same_grid = spli_same_grid(holder->grid, c->units->at[unit].grid);
        for (uint32_t p = 0; p < c->of_units[other].pieces.count; p++) {
            const spli_holding *piece = &c->of_units[other].pieces.at[p];
            if (piece->on_gpu && (!has_same_grid || spli_any_meets(&c->wanted, &piece->cuboid)) &&
                !spli_push(&c->offers, (offer){c->sent_bytes[holder->gpu], piece->turns, other, p}))
                return false;
        }
    }
    if (c->offers.count > 1)
        qsort(c->offers.at, c->offers.count, sizeof *c->offers.at, by_turns_and_load);
    return true;
}

/* A piece that has come from another GPU may be owed there. Nothing is gained by a detour for a halo that the host has.
 */
static bool is_worth_taking(const spli_contents *c, const offer *o, spli_box box)
{
    const spli_holding *piece = &c->of_units[o->unit].pieces.at[o->piece];
    if (piece->owed_by != SPLI_NONE || piece->turns || c->fates[o->unit] != SPLI_AS_DECLARED)
        return true;
    if (c->route != SPLI_PEERS_FIRST)
        return false;
    const int64_t bytes = spli_common_volume(&c->missing, &c->offered);
    return bytes >= SMALL_BYTES || bytes >= spli_box_volume(&box) / NOTABLE_SHARE;
}

/* Small ranges that follow each other go as one. */
static bool add_loan(spli_contents *c, uint32_t source, spli_box box)
{
    spli_loan *last = c->loans.count ? &c->loans.at[c->loans.count - 1] : NULL;
    if (!last || last->source != source || spli_box_volume(&box) >= SMALL_BYTES || !spli_box_is_contiguous(&box) ||
        !spli_box_is_contiguous(&last->box) || spli_box_end(&last->box) != box.offset)
        return spli_push(&c->loans, (spli_loan){box, source});
    last->box = spli_flat_box(last->box.offset, spli_box_end(&box) - last->box.offset);
    return true;
}

/* A piece that has no form in the unit's grid is left to go through the host. */
static bool take_offer(spli_contents *c, uint32_t unit, spli_box box, const offer *o)
{
    const spli_unit *holder = &c->units->at[o->unit];
    const spli_grid grid = c->units->at[unit].grid;
    spli_holding *piece = &c->of_units[o->unit].pieces.at[o->piece];
    const spli_box held = spli_box_of_cuboid(holder->grid, &piece->cuboid);
    if (!spli_spans_meet(&held, &box) || !spli_suits_grid(grid, held))
        return true;
    if (!spli_find_cuboids(grid, held, &c->offered))
        return false;
    if (!is_worth_taking(c, o, box))
        return true;
    c->struck.count = 0;
    for (size_t i = 0; i < c->offered.count; i++)
        if (!spli_strike_off(&c->missing, &c->offered.at[i], &c->struck))
            return false;
    if (c->struck.count && piece->turns < UINT16_MAX)
        piece->turns++;
    for (size_t i = 0; i < c->struck.count; i++) {
        const spli_box part = spli_box_of_cuboid(grid, &c->struck.at[i]);
        const spli_holding copy = {c->struck.at[i], SPLI_NONE, piece->turns, true};
        c->sent_bytes[holder->gpu] = spli_add_saturated(c->sent_bytes[holder->gpu], spli_box_volume(&part));
        if (!spli_push(&c->of_units[unit].pieces, copy) || !add_loan(c, o->unit, part))
            return false;
    }
    return true;
}

/* All of a box that comes from one unit goes as declared, unless its parts are large and may be ready one by one. */
static void join_loans(spli_contents *c, spli_box box)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < c->loans.count; i++)
        bytes += c->loans.at[i].source == c->loans.at[0].source ? spli_box_volume(&c->loans.at[i].box) : 0;
    if (bytes != spli_box_volume(&box))
        return;
    if (c->loans.count <= c->wanted.count || bytes / SMALL_BYTES < (int64_t)c->loans.count) {
        c->loans.at[0].box = box;
        c->loans.count = 1;
    }
}

bool spli_take_from_peers(spli_contents *contents, uint32_t unit, spli_box box)
{
    contents->loans.count = 0;
    if (!list_offers(contents, unit, box))
        return false;
    for (size_t o = 0; o < contents->offers.count && contents->missing.count; o++)
        if (!take_offer(contents, unit, box, &contents->offers.at[o]))
            return false;
    join_loans(contents, box);
    return true;
}
