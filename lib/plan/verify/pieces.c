#include "plan/verify/pieces.h"

#include "base/error.h"
#include "base/numbers.h"
#include "graph/overlap.h"

/* What a search needs to know of a subtree. */
typedef struct {
    int64_t start, end;
    int64_t pitch;               /* of all its pieces, or 0 */
    int64_t column, columns_end; /* modulo that pitch; the end lies below twice the pitch */
    uint64_t sum;
    uint32_t newest, origin; /* the origin of all its pieces, or SPLI_NONE */
} summary;

/* Node 0 stands for none. */
typedef struct spli_piece_node {
    summary all;
    uint32_t child[2], parent;
    int64_t column;
    spli_piece piece;
} node;

bool spli_forest_spend(spli_forest *forest, int64_t work)
{
    forest->work_left -= work;
    if (forest->work_left < 0 && forest->status == SPL_OK)
        forest->status = spli_fail(SPL_LIMIT, "the plan's regions are too intricate to verify; "
                                              "plan without verifying, or give each buffer one pitch");
    return forest->status == SPL_OK;
}

const spli_piece *spli_piece_of(const spli_forest *forest, uint32_t index)
{
    return &forest->nodes.at[index].piece;
}

static void absorb(summary *all, const summary *part)
{
    all->start = spli_min(all->start, part->start);
    all->end = spli_max(all->end, part->end);
    all->pitch = all->pitch == part->pitch ? all->pitch : 0;
    all->column = spli_min(all->column, part->column);
    all->columns_end = spli_max(all->columns_end, part->columns_end);
    all->sum = spli_digest_add(all->sum, part->sum);
    all->newest = all->newest > part->newest ? all->newest : part->newest;
    all->origin = all->origin == part->origin ? all->origin : SPLI_NONE;
}

static void summarise(node *nodes, uint32_t index)
{
    node *n = &nodes[index];
    const spli_area *area = &n->piece.area;
    n->all = (summary){area->offset,    spli_area_end(area), area->pitch,    n->column, n->column + area->bytes,
                       n->piece.digest, n->piece.stamp,      n->piece.origin};
    for (int side = 0; side < 2; side++)
        if (n->child[side])
            absorb(&n->all, &nodes[n->child[side]].all);
}

static uint32_t *link_to(node *nodes, uint32_t *root, uint32_t index)
{
    node *parent = &nodes[nodes[index].parent];
    return nodes[index].parent ? &parent->child[parent->child[1] == index] : root;
}

static void rotate_up(node *nodes, uint32_t *root, uint32_t index)
{
    const uint32_t parent = nodes[index].parent;
    const bool side = nodes[parent].child[1] == index;
    const uint32_t inner = nodes[index].child[!side];
    *link_to(nodes, root, parent) = index;
    nodes[index].parent = nodes[parent].parent;
    nodes[index].child[!side] = parent;
    nodes[parent].parent = index;
    nodes[parent].child[side] = inner;
    nodes[inner].parent = parent;
    summarise(nodes, parent);
    summarise(nodes, index);
}

static uint32_t new_node(spli_forest *forest)
{
    const uint32_t reused = forest->free_node;
    if (reused) {
        forest->free_node = forest->nodes.at[reused].parent;
        return reused;
    }
    if (forest->nodes.count >= forest->max_nodes) {
        (void)spli_forest_spend(forest, forest->work_left + 1);
        return 0;
    }
    if (!spli_reserve(&forest->nodes, 2)) {
        forest->status = SPL_NO_MEMORY;
        return 0;
    }
    if (!forest->nodes.count)
        forest->nodes.at[forest->nodes.count++] = (node){0};
    return (uint32_t)forest->nodes.count++;
}

void spli_pieces_add(spli_forest *forest, spli_piece_set *set, const spli_piece *piece)
{
    const uint32_t index = forest->status == SPL_OK ? new_node(forest) : 0;
    if (!index)
        return;
    node *nodes = forest->nodes.at;
    const spli_area *area = &piece->area;
    nodes[index] = (node){.column = area->pitch ? area->offset % area->pitch : 0, .piece = *piece};
    summarise(nodes, index);
    uint32_t *root = &set->roots[area->rows > 1];
    uint32_t *link = root;
    int64_t depth = 0;
    for (; *link; depth++) {
        node *above = &nodes[*link];
        absorb(&above->all, &nodes[index].all);
        nodes[index].parent = *link;
        link = &above->child[area->offset >= above->piece.area.offset];
    }
    *link = index;
    while (nodes[index].parent && spli_scramble(index) > spli_scramble(nodes[index].parent))
        rotate_up(nodes, root, index);
    (void)spli_forest_spend(forest, depth + 1);
}

void spli_pieces_remove(spli_forest *forest, spli_piece_set *set, uint32_t index)
{
    node *nodes = forest->nodes.at;
    node *n = &nodes[index];
    uint32_t *root = &set->roots[n->piece.area.rows > 1];
    while (n->child[0] && n->child[1])
        rotate_up(nodes, root, n->child[spli_scramble(n->child[1]) > spli_scramble(n->child[0])]);
    const uint32_t heir = n->child[0] | n->child[1];
    *link_to(nodes, root, index) = heir;
    nodes[heir].parent = n->parent;
    int64_t depth = 0;
    for (uint32_t above = n->parent; above; above = nodes[above].parent, depth++)
        summarise(nodes, above);
    n->parent = forest->free_node;
    forest->free_node = index;
    (void)spli_forest_spend(forest, depth + 1);
}

static bool columns_may_meet(spli_piece_search *search, const summary *all)
{
    const spli_area *area = &search->area;
    if (area->pitch && all->start > area->offset) {
        const int64_t column = (all->start - area->offset) % area->pitch;
        if (column >= area->bytes && column + all->end - all->start <= area->pitch)
            return false; /* the subtree lies in the gap between two rows */
    }
    if (!all->pitch || (area->pitch && area->pitch != all->pitch))
        return true;
    if (search->pitch != all->pitch) {
        search->pitch = all->pitch;
        search->column = area->offset % all->pitch;
    }
    for (int64_t turn = -1; turn <= 1; turn++) {
        const int64_t column = search->column + turn * all->pitch;
        if (column < all->columns_end && column + area->bytes > all->column)
            return true;
    }
    return false;
}

static bool is_skipped(const spli_piece_search *search, uint32_t stamp, uint32_t origin)
{
    return stamp < search->min_stamp || (origin == search->skipped_origin && origin != SPLI_NONE);
}

static bool needs_visit(spli_piece_search *search, const summary *all)
{
    const int64_t end = spli_area_end(&search->area);
    if (all->end <= search->area.offset || all->start >= end || is_skipped(search, all->newest, all->origin))
        return false;
    if (search->sums && all->start >= search->area.offset && all->end <= end) {
        search->sum = spli_digest_add(search->sum, all->sum);
        return false;
    }
    return columns_may_meet(search, all);
}

static bool is_found(const spli_piece_search *search, const spli_piece *piece)
{
    const spli_area *a = &search->area;
    const spli_area *b = &piece->area;
    if (spli_area_end(b) <= a->offset || spli_area_end(a) <= b->offset ||
        is_skipped(search, piece->stamp, piece->origin))
        return false;
    return spli_boxes_overlap(&(spli_box){a->offset, a->bytes, a->rows, a->pitch, 1, 0},
                              &(spli_box){b->offset, b->bytes, b->rows, b->pitch, 1, 0});
}

/* In preorder, the first node after the subtree at `index`. */
static uint32_t after_subtree(const node *nodes, uint32_t index)
{
    for (uint32_t parent = nodes[index].parent; parent; index = parent, parent = nodes[parent].parent)
        if (nodes[parent].child[0] == index && nodes[parent].child[1])
            return nodes[parent].child[1];
    return 0;
}

uint32_t spli_pieces_next(spli_forest *forest, spli_piece_search *search)
{
    const node *nodes = forest->nodes.at;
    uint32_t found = 0;
    int64_t visits = 0;
    for (; !found && forest->status == SPL_OK; visits++) {
        while (!search->node && search->tree < 2)
            search->node = search->set->roots[search->tree++];
        const uint32_t index = search->node;
        if (!index)
            break;
        const node *n = &nodes[index];
        const bool visit = needs_visit(search, &n->all);
        const uint32_t below = n->child[0] ? n->child[0] : n->child[1];
        search->node = visit && below ? below : after_subtree(nodes, index);
        found = visit && is_found(search, &n->piece) ? index : 0;
    }
    return spli_forest_spend(forest, visits) ? found : 0;
}

void spli_join_planes(spli_box *a, spli_box *b)
{
    const int64_t rows = a->rows;
    const int64_t planes = a->planes;
    if (planes == 1 || (rows > 1 && (a->plane_pitch != rows * a->pitch || b->plane_pitch != rows * b->pitch)))
        return;
    if (rows == 1) {
        a->pitch = a->plane_pitch;
        b->pitch = b->plane_pitch;
    }
    a->rows = b->rows = rows * planes;
    a->planes = b->planes = 1;
}
