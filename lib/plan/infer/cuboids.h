/* Cuboids: regions in a form that can be subtracted exactly, at a cost that does not grow with their rows.
 *
 * A grid sees a buffer as planes of rows. With rows of 100 bytes, the range [250, 520) is three cuboids:
 *
 *     bytes 50 to 100 of row 2      bytes 0 to 100 of rows 3 and 4      bytes 0 to 20 of row 5
 *
 * A rectangle of the grid's pitch is one, or two if it runs over the right edge. One of another pitch goes row by row,
 * and has no such form if it is tall. */
#ifndef SPLI_PLAN_INFER_CUBOIDS_H
#define SPLI_PLAN_INFER_CUBOIDS_H

#include "base/array.h"
#include "graph/box.h"

enum { SPLI_AXES = 3 };

/* With a pitch of 0 there is one row, and with no rows a plane there is one plane. */
typedef struct {
    int64_t pitch, rows_a_plane;
} spli_grid;

/* By spli_axis. Never empty. */
typedef struct {
    int64_t low[SPLI_AXES], high[SPLI_AXES];
} spli_cuboid;
typedef SPLI_ARRAY(spli_cuboid) spli_cuboids;

/* What is left of a cuboid when another is taken out. */
typedef struct {
    spli_cuboid at[2 * SPLI_AXES];
    int count;
} spli_remainder;

static inline bool spli_same_grid(spli_grid a, spli_grid b)
{
    return a.pitch == b.pitch && a.rows_a_plane == b.rows_a_plane;
}

/* The grid in which this box has the fewest cuboids. */
spli_grid spli_grid_for(spli_box box);

/* Whether the box is few enough cuboids. A range, or a rectangle of its pitch, always is. */
bool spli_rows_suit_grid(spli_grid grid, spli_box box);
static inline bool spli_suits_grid(spli_grid grid, spli_box box)
{
    return (box.planes == 1 && (box.rows == 1 || box.pitch == grid.pitch)) || spli_rows_suit_grid(grid, box);
}

/* For a box that suits the grid. Replaces what `cuboids` held. False if memory runs out. */
bool spli_find_cuboids(spli_grid grid, spli_box box, spli_cuboids *cuboids);
spli_box spli_box_of_cuboid(spli_grid grid, const spli_cuboid *cuboid);

static inline bool spli_cuboids_meet(const spli_cuboid *a, const spli_cuboid *b)
{
    for (int axis = 0; axis < SPLI_AXES; axis++)
        if (a->low[axis] >= b->high[axis] || b->low[axis] >= a->high[axis])
            return false;
    return true;
}

static inline bool spli_any_meets(const spli_cuboids *cuboids, const spli_cuboid *other)
{
    for (size_t i = 0; i < cuboids->count; i++)
        if (spli_cuboids_meet(&cuboids->at[i], other))
            return true;
    return false;
}

/* Of two lists, in each of which no cuboids meet. */
int64_t spli_common_volume(const spli_cuboids *a, const spli_cuboids *b);

/* The two must meet. `whole` shrinks to what they share. */
spli_remainder spli_take_out(spli_cuboid *whole, const spli_cuboid *hole);
/* Takes the hole out of a list, and appends to `struck` what it took. False if memory runs out. */
bool spli_strike_off(spli_cuboids *cuboids, const spli_cuboid *hole, spli_cuboids *struck);

#endif
