#include "plan/infer/peers.h"

#include "plan/infer/sharing.h"

enum {
    SMALL_BYTES = 256 << 10, /* to copy less costs more than overlap gains */
    NOTABLE_SHARE = 8,       /* of a region */
};

/* A piece that another GPU could send. */
typedef struct spli_offer {
    int64_t offset;
    int64_t sent_bytes; /* by its GPU */
    uint32_t turns, unit, piece;
} offer;

/* Taken from low to high, they leave what is missing in few parts. */
static int by_turns_and_load(const void *left, const void *right)
{
    const offer *a = left;
    const offer *b = right;
    if (a->turns != b->turns)
        return a->turns < b->turns ? -1 : 1;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    if (a->sent_bytes != b->sent_bytes)
        return a->sent_bytes < b->sent_bytes ? -1 : 1;
    if (a->unit != b->unit)
        return a->unit < b->unit ? -1 : 1;
    return a->piece < b->piece ? -1 : a->piece > b->piece;
}

static bool list_offers(spli_peers *peers, const spli_unit_read *read)
{
    peers->offers.count = 0;
    spli_sharers sharers = spli_sharers_of(peers->units, read->unit, read->box);
    for (uint32_t other; (other = spli_next_sharer(&sharers)) != SPLI_NONE;) {
        const spli_unit *holder = &peers->units->at[other];
        const bool has_same_grid = spli_same_grid(holder->grid, peers->units->at[read->unit].grid);
        for (uint32_t p = 0; p < peers->of_units[other].pieces.count; p++) {
            const spli_holding *piece = &peers->of_units[other].pieces.at[p];
            if (!piece->on_gpu || (has_same_grid && !spli_any_meets(read->missing, &piece->cuboid)))
                continue;
            const int64_t offset = spli_box_of_cuboid(holder->grid, &piece->cuboid).offset;
            if (!spli_push(&peers->offers, (offer){offset, peers->sent_bytes[holder->gpu], piece->turns, other, p}))
                return false;
        }
    }
    if (peers->offers.count > 1)
        qsort(peers->offers.at, peers->offers.count, sizeof *peers->offers.at, by_turns_and_load);
    return true;
}

/* A piece that has come from another GPU may be owed there. Nothing is gained by a detour for a halo that the host has.
 */
static bool is_worth_taking(const spli_peers *peers, const spli_unit_read *read, const offer *o)
{
    const spli_holding *piece = &peers->of_units[o->unit].pieces.at[o->piece];
    if (piece->owed_by != SPLI_NONE || piece->turns || peers->fates[o->unit] != SPLI_AS_DECLARED)
        return true;
    if (peers->route != SPLI_PEERS_FIRST)
        return false;
    const int64_t bytes = spli_common_volume(read->missing, &peers->offered);
    return bytes >= SMALL_BYTES || bytes >= spli_box_volume(&read->box) / NOTABLE_SHARE;
}

static bool continues(const spli_loan *loan, uint32_t source, const spli_box *box)
{
    return loan->source == source && spli_box_is_contiguous(box) && spli_box_is_contiguous(&loan->box) &&
           spli_box_end(&loan->box) == box->offset;
}

/* Small ranges that follow each other go as one. */
static bool add_loan(spli_peers *peers, uint32_t source, spli_box box)
{
    const size_t count = peers->loans.count;
    if (!count || spli_box_volume(&box) >= SMALL_BYTES || !continues(&peers->loans.at[count - 1], source, &box))
        return spli_push(&peers->loans, (spli_loan){box, source});
    spli_box *last = &peers->loans.at[count - 1].box;
    *last = spli_flat_box(last->offset, spli_box_end(&box) - last->offset);
    return true;
}

/* A piece that has no form in the unit's grid is left to go through the host. */
static bool take_offer(spli_peers *peers, const spli_unit_read *read, const offer *o)
{
    const spli_unit *holder = &peers->units->at[o->unit];
    const spli_grid grid = peers->units->at[read->unit].grid;
    spli_holding *piece = &peers->of_units[o->unit].pieces.at[o->piece];
    const spli_box held = spli_box_of_cuboid(holder->grid, &piece->cuboid);
    if (!spli_spans_meet(&held, &read->box) || !spli_suits_grid(grid, held))
        return true;
    if (!spli_find_cuboids(grid, held, &peers->offered))
        return false;
    if (!is_worth_taking(peers, read, o))
        return true;
    peers->struck.count = 0;
    for (size_t i = 0; i < peers->offered.count; i++)
        if (!spli_strike_off(read->missing, &peers->offered.at[i], &peers->struck))
            return false;
    if (peers->struck.count && piece->turns < UINT16_MAX)
        piece->turns++;
    for (size_t i = 0; i < peers->struck.count; i++) {
        const spli_box part = spli_box_of_cuboid(grid, &peers->struck.at[i]);
        const spli_holding copy = {peers->struck.at[i], SPLI_NONE, piece->turns, true};
        peers->sent_bytes[holder->gpu] = spli_add_saturated(peers->sent_bytes[holder->gpu], spli_box_volume(&part));
        if (!spli_push(&peers->of_units[read->unit].pieces, copy) || !add_loan(peers, o->unit, part))
            return false;
    }
    return true;
}

/* All of a box that comes from one unit goes as declared, unless its parts are large and may be ready one by one. */
static void join_loans(spli_peers *peers, const spli_unit_read *read)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < peers->loans.count; i++)
        bytes += peers->loans.at[i].source == peers->loans.at[0].source ? spli_box_volume(&peers->loans.at[i].box) : 0;
    if (bytes != spli_box_volume(&read->box))
        return;
    if (peers->loans.count <= read->wanted->count || bytes / SMALL_BYTES < (int64_t)peers->loans.count) {
        peers->loans.at[0].box = read->box;
        peers->loans.count = 1;
    }
}

bool spli_take_from_peers(spli_peers *peers, const spli_unit_read *read)
{
    peers->loans.count = 0;
    if (!list_offers(peers, read))
        return false;
    for (size_t o = 0; o < peers->offers.count && read->missing->count; o++)
        if (!take_offer(peers, read, &peers->offers.at[o]))
            return false;
    join_loans(peers, read);
    return true;
}

void spli_peers_free(spli_peers *peers)
{
    spli_clear(&peers->loans);
    spli_clear(&peers->offers);
    spli_clear(&peers->offered);
    spli_clear(&peers->struck);
}
