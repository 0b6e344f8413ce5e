#include "plan/spread/pieces.h"

#include "plan/tile/frame.h"
#include "plan/tile/slices.h"

enum { MOST_LEFT = 256 }; /* each claim looks at all that is left, so claims that scatter it are not followed further */

/* Cuboids count from the first byte of the ends, which have one shape. */
typedef struct {
    const spli_box *ends;
    const spli_box *own; /* the end that is claimed */
    spli_frame frame;
    spli_extents corner; /* of that end, in the frame */
    spli_cuboids left;
    spli_boxes *pieces;
} divider;

static spli_cuboid all_of(const spli_box *box)
{
    return (spli_cuboid){.high = {box->bytes, box->rows, box->planes}};
}

static spli_cuboid cuboid_of(const divider *d, const spli_box *claim)
{
    spli_cuboid cuboid = all_of(d->own);
    spli_extents extents;
    if (claim->offset >= d->frame.origin && spli_extents_in(&d->frame, claim, &extents)) {
        for (int axis = 0; axis < SPLI_AXES; axis++) {
            cuboid.low[axis] = extents.low[axis] - d->corner.low[axis];
            cuboid.high[axis] = extents.high[axis] - d->corner.low[axis];
        }
        return cuboid;
    }
    const spli_axis outermost = d->own->planes > 1 ? SPLI_AXIS_PLANES : d->own->rows > 1 ? SPLI_AXIS_ROWS : 0;
    const int64_t stride = spli_box_stride(d->own, outermost);
    cuboid.low[outermost] = (claim->offset - d->own->offset) / stride;
    cuboid.high[outermost] = spli_divide_up(spli_max(0, spli_box_end(claim) - d->own->offset), stride);
    return cuboid;
}

static bool add_piece(const divider *d, const spli_cuboid *cuboid)
{
    spli_box ends[] = {d->ends[0], d->ends[1]};
    for (int end = 0; end < 2; end++)
        for (int axis = 0; axis < SPLI_AXES; axis++)
            ends[end] = spli_box_slice(ends[end], (spli_axis)axis, cuboid->low[axis], cuboid->high[axis]);
    if (spli_box_is_contiguous(&ends[0]) && spli_box_is_contiguous(&ends[1]))
        spli_match_shapes(&ends[0], &ends[1]);
    return spli_push(d->pieces, ends[0]) && spli_push(d->pieces, ends[1]);
}

static bool take(divider *d, const spli_cuboid *claim, int64_t least_bytes)
{
    for (size_t i = d->left.count; i-- > 0;) {
        spli_cuboid shared = d->left.at[i];
        if (!spli_cuboids_meet(&shared, claim))
            continue;
        const spli_remainder rest = spli_take_out(&shared, claim);
        int64_t bytes = 1;
        for (int axis = 0; axis < SPLI_AXES; axis++)
            bytes *= shared.high[axis] - shared.low[axis];
        if (bytes < least_bytes)
            continue;
        d->left.at[i] = d->left.at[--d->left.count];
        for (int r = 0; r < rest.count; r++)
            if (!spli_push(&d->left, rest.at[r]))
                return false;
        if (!add_piece(d, &shared))
            return false;
    }
    return true;
}

static bool divide_shape(const spli_box *ends, uint32_t end, const spli_boxes *claims, int64_t least_bytes,
                         spli_boxes *pieces)
{
    const spli_box *own = &ends[end];
    divider d = {.ends = ends, .own = own, .frame = {0, own->pitch, own->plane_pitch}, .pieces = pieces};
    if (!spli_extents_in(&d.frame, own, &d.corner)) {
        d.frame.origin = own->offset;
        d.corner = (spli_extents){0};
    }
    bool ok = spli_push(&d.left, all_of(own));
    for (size_t c = 0; ok && c < claims->count && d.left.count && d.left.count <= MOST_LEFT; c++) {
        const spli_cuboid claim = cuboid_of(&d, &claims->at[c]);
        ok = take(&d, &claim, least_bytes);
    }
    for (size_t i = 0; ok && i < d.left.count; i++)
        ok = add_piece(&d, &d.left.at[i]);
    spli_clear(&d.left);
    return ok;
}

bool spli_divide_transfer(const spli_box *ends, uint32_t end, const spli_boxes *claims, int64_t least_bytes,
                          spli_boxes *pieces)
{
    spli_use like = {.box = spli_flat_box(0, 0)};
    for (size_t c = 0; c < claims->count && !like.box.pitch; c++)
        if (spli_box_volume(&claims->at[c]) >= least_bytes && !spli_box_is_contiguous(&claims->at[c]))
            like.box = claims->at[c];
    spli_box matched[] = {ends[0], ends[1]}, shapes[2][2];
    spli_match_shapes(&matched[0], &matched[1]);
    const int count = spli_fold(&(spli_pattern){.use = &like}, matched, shapes);
    pieces->count = 0;
    bool ok = true;
    for (int i = 0; ok && i < count; i++)
        ok = divide_shape(shapes[i], end, claims, least_bytes, pieces);
    return ok;
}
