#include "plan/infer/cuboids.h"

#include "base/numbers.h"
#include "graph/reshape.h"

enum { MOST_PARTS = 64 }; /* rows or planes that are followed one by one */

static spli_box simplest(spli_box box)
{
    spli_fuse_axes(&box, 1);
    return box;
}

spli_grid spli_grid_for(spli_box box)
{
    box = simplest(box);
    if (box.rows == 1)
        return (spli_grid){0};
    const bool has_planes = box.planes > 1 && box.plane_pitch % box.pitch == 0;
    return (spli_grid){box.pitch, has_planes ? box.plane_pitch / box.pitch : 0};
}

/* Whether its planes are the grid's, and none of them reaches into the next. */
static bool follows_planes(spli_grid grid, const spli_box *box)
{
    const int64_t plane_pitch = grid.pitch * grid.rows_a_plane;
    return plane_pitch && box->plane_pitch == plane_pitch && box->pitch == grid.pitch &&
           box->offset % grid.pitch + box->bytes <= grid.pitch &&
           box->offset % plane_pitch / grid.pitch + box->rows <= grid.rows_a_plane;
}

bool spli_rows_suit_grid(spli_grid grid, spli_box box)
{
    box = simplest(box);
    return follows_planes(grid, &box) || box.planes * (box.pitch == grid.pitch ? 1 : box.rows) <= MOST_PARTS;
}

static bool add(spli_cuboids *cuboids, spli_cuboid cuboid)
{
    return !spli_cuboids_meet(&cuboid, &cuboid) || spli_push(cuboids, cuboid);
}

/* The same bytes of some rows, which are counted through all planes: the end of one plane, whole planes, and the start
 * of another. */
static bool add_rows(spli_grid grid, int64_t left, int64_t right, int64_t top, int64_t bottom, spli_cuboids *cuboids)
{
    const int64_t height = grid.rows_a_plane;
    if (!height || top >= bottom)
        return add(cuboids, (spli_cuboid){{left, top, 0}, {right, bottom, 1}});
    const int64_t first = top / height, last = bottom / height, y = top % height, end_y = bottom % height;
    if (first == last)
        return add(cuboids, (spli_cuboid){{left, y, first}, {right, end_y, first + 1}});
    return (!y || add(cuboids, (spli_cuboid){{left, y, first}, {right, height, first + 1}})) &&
           add(cuboids, (spli_cuboid){{left, 0, first + (y > 0)}, {right, height, last}}) &&
           add(cuboids, (spli_cuboid){{left, 0, last}, {right, end_y, last + 1}});
}

static bool add_range(spli_grid grid, int64_t low, int64_t high, spli_cuboids *cuboids)
{
    if (!grid.pitch)
        return add_rows(grid, low, high, 0, 1, cuboids);
    const int64_t first = low / grid.pitch, last = high / grid.pitch, x = low % grid.pitch, end_x = high % grid.pitch;
    if (first == last)
        return add_rows(grid, x, end_x, first, first + 1, cuboids);
    return (!x || add_rows(grid, x, grid.pitch, first, first + 1, cuboids)) &&
           add_rows(grid, 0, grid.pitch, first + (x > 0), last, cuboids) &&
           add_rows(grid, 0, end_x, last, last + 1, cuboids);
}

static bool add_plane(spli_grid grid, const spli_box *box, int64_t offset, spli_cuboids *cuboids)
{
    if (box->rows > 1 && box->pitch == grid.pitch) {
        const int64_t y = offset / grid.pitch, x = offset % grid.pitch, right = x + box->bytes;
        return add_rows(grid, x, right < grid.pitch ? right : grid.pitch, y, y + box->rows, cuboids) &&
               add_rows(grid, 0, right - grid.pitch, y + 1, y + 1 + box->rows, cuboids);
    }
    for (int64_t row = 0; row < box->rows; row++)
        if (!add_range(grid, offset + row * box->pitch, offset + row * box->pitch + box->bytes, cuboids))
            return false;
    return true;
}

/* The usual cases: a range with no grid, and a rectangle that has the grid's pitch and stays within its rows. */
static bool lies_in_one_plane(spli_grid grid, const spli_box *box)
{
    if (box->planes != 1 || grid.rows_a_plane)
        return false;
    return grid.pitch ? box->pitch == grid.pitch && box->offset % grid.pitch + box->bytes <= grid.pitch
                      : box->rows == 1;
}

bool spli_find_cuboids(spli_grid grid, spli_box box, spli_cuboids *cuboids)
{
    cuboids->count = 0;
    if (lies_in_one_plane(grid, &box)) {
        const int64_t y = grid.pitch ? box.offset / grid.pitch : 0, x = box.offset - y * grid.pitch;
        return add(cuboids, (spli_cuboid){{x, y, 0}, {x + box.bytes, y + box.rows, 1}});
    }
    box = simplest(box);
    if (follows_planes(grid, &box)) {
        const int64_t x = box.offset % box.pitch, y = box.offset % box.plane_pitch / box.pitch;
        const int64_t z = box.offset / box.plane_pitch;
        return add(cuboids, (spli_cuboid){{x, y, z}, {x + box.bytes, y + box.rows, z + box.planes}});
    }
    for (int64_t plane = 0; plane < box.planes; plane++)
        if (!add_plane(grid, &box, box.offset + plane * box.plane_pitch, cuboids))
            return false;
    return true;
}

spli_box spli_box_of_cuboid(spli_grid grid, const spli_cuboid *cuboid)
{
    const int64_t *low = cuboid->low, *high = cuboid->high;
    const int64_t planes = high[SPLI_AXIS_PLANES] - low[SPLI_AXIS_PLANES];
    const int64_t row = low[SPLI_AXIS_PLANES] * grid.rows_a_plane + low[SPLI_AXIS_ROWS];
    const spli_box box = {.offset = row * grid.pitch + low[SPLI_AXIS_BYTES],
                          .bytes = high[SPLI_AXIS_BYTES] - low[SPLI_AXIS_BYTES],
                          .rows = high[SPLI_AXIS_ROWS] - low[SPLI_AXIS_ROWS],
                          .pitch = grid.pitch,
                          .planes = planes,
                          .plane_pitch = planes > 1 ? grid.pitch * grid.rows_a_plane : 0};
    return spli_box_is_contiguous(&box) ? spli_flat_box(box.offset, spli_box_volume(&box)) : box;
}

/* Whole planes come off first, and then whole rows, which leaves the longest runs of bytes. */
spli_remainder spli_take_out(spli_cuboid *whole, const spli_cuboid *hole)
{
    spli_remainder rest;
    rest.count = 0;
    for (int axis = SPLI_AXES; axis-- > 0;) {
        if (whole->low[axis] < hole->low[axis]) {
            rest.at[rest.count] = *whole;
            rest.at[rest.count++].high[axis] = whole->low[axis] = hole->low[axis];
        }
        if (whole->high[axis] > hole->high[axis]) {
            rest.at[rest.count] = *whole;
            rest.at[rest.count++].low[axis] = whole->high[axis] = hole->high[axis];
        }
    }
    return rest;
}

bool spli_strike_off(spli_cuboids *cuboids, const spli_cuboid *hole, spli_cuboids *struck)
{
    for (size_t i = cuboids->count; i-- > 0;) {
        if (!spli_cuboids_meet(&cuboids->at[i], hole))
            continue;
        const spli_remainder rest = spli_take_out(&cuboids->at[i], hole);
        if (!spli_push(struck, cuboids->at[i]))
            return false;
        cuboids->at[i] = cuboids->at[--cuboids->count];
        for (int r = 0; r < rest.count; r++)
            if (!spli_push(cuboids, rest.at[r]))
                return false;
    }
    return true;
}

int64_t spli_common_volume(const spli_cuboids *a, const spli_cuboids *b)
{
    int64_t sum = 0;
    for (const spli_cuboid *x = a->at; x < a->at + a->count; x++)
        for (const spli_cuboid *y = b->at; y < b->at + b->count; y++) {
            int64_t volume = 1;
            for (int axis = 0; axis < SPLI_AXES; axis++)
                volume *= spli_max(0, spli_min(x->high[axis], y->high[axis]) - spli_max(x->low[axis], y->low[axis]));
            sum += volume;
        }
    return sum;
}
