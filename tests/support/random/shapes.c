/* Random ranges, rectangles and boxes. Most follow their buffer's layout, so that they often meet or just miss. */
#include "support/random/script.h"

static int span_of(const shape *s)
{
    return shape_volume(s) ? shape_row(s, shape_rows(s) - 1) + s->extent[0] - s->offset : 0;
}

static shape flat_shape(int buffer, int offset, int bytes)
{
    return (shape){buffer, offset, {bytes, 1, 1}, {1, 0, 0}};
}

/* Gives a shape that has extents some strides: tight, padded, or planes that are no whole number of rows apart. */
static void pad(dice *d, shape *s)
{
    const bool has_planes = s->extent[2] > 1 || chance(d, 3);
    s->stride[0] = 1;
    s->stride[1] = s->stride[2] = 0;
    if (has_planes || s->extent[1] > 1 || chance(d, 5))
        s->stride[1] = s->extent[0] + roll_among(d, 0, 0, 1, 4, 16, 40);
    if (has_planes) {
        const int rows = s->extent[1] + roll_among(d, 0, 0, 1, 2);
        s->stride[2] = rows * s->stride[1] + roll_among(d, 0, 0, 0, 3);
    }
}

void shape_lay_out(dice *d, script_buffer *buffer, int index, int items, int widest)
{
    shape *layout = &buffer->layout;
    do {
        buffer->axis = roll_among(d, 0, 0, 0, 1, 1, 2);
        buffer->each = buffer->axis ? roll_among(d, 1, 1, 2) : roll_among(d, 1, 3, 4, 4, 8, 16, widest);
        *layout = flat_shape(index, roll_among(d, 0, 0, 0, 0, 5, 256), 0);
        layout->extent[0] = roll(d, 1, widest);
        layout->extent[1] = buffer->axis == 0 && chance(d, 60) ? 1 : roll(d, 1, 5);
        layout->extent[2] = chance(d, 85) ? 1 : roll(d, 2, 3);
        layout->extent[buffer->axis] = items * buffer->each + roll_among(d, 0, 0, 0, 0, 0, 0, 1, 5);
        pad(d, layout);
        if (!layout->stride[buffer->axis]) {
            layout->stride[1] = layout->stride[1] ? layout->stride[1] : layout->extent[0];
            layout->stride[2] = buffer->axis == 2 ? layout->extent[1] * layout->stride[1] : 0;
        }
        buffer->bytes = layout->offset + span_of(layout) + roll_among(d, 0, 0, 0, 7, 64);
    } while (buffer->bytes > SCRIPT_BUFFER_BYTES);
}

shape shape_whole(const script *s, int buffer)
{
    return flat_shape(buffer, 0, s->buffers[buffer].bytes);
}

static void narrow_to(shape *s, int axis, int low, int count)
{
    s->offset += low * s->stride[axis];
    s->extent[axis] = count;
}

/* To halves or quarters, or anywhere. */
static void narrow(dice *d, shape *s, int axis)
{
    const int extent = s->extent[axis], parts = roll_among(d, 2, 2, 4, extent);
    const int first = roll(d, 0, parts - 1), last = roll(d, first, parts - 1);
    const int low = (int)((int64_t)extent * first / parts), high = (int)((int64_t)extent * (last + 1) / parts);
    narrow_to(s, axis, low, high > low ? high - low : 1);
}

bool shape_fit(dice *d, const script *s, int buffer, const int extent[3], bool flat, shape *found)
{
    const shape *layout = &s->buffers[buffer].layout;
    if (!flat && chance(d, 70) && extent[0] <= layout->extent[0] && extent[1] <= layout->extent[1] &&
        extent[2] <= layout->extent[2]) {
        *found = *layout;
        for (int axis = 0; axis < 3; axis++)
            narrow_to(found, axis, roll(d, 0, layout->extent[axis] - extent[axis]), extent[axis]);
        return true;
    }
    *found = (shape){buffer, 0, {extent[0], extent[1], extent[2]}, {1, 0, 0}};
    if (flat)
        *found = flat_shape(buffer, 0, shape_volume(found));
    else
        pad(d, found);
    const int room = s->buffers[buffer].bytes - span_of(found);
    found->offset = room > 0 && chance(d, 70) ? roll(d, 0, room) : 0;
    return room >= 0;
}

shape shape_any(dice *d, const script *s, int buffer)
{
    const int kind = roll(d, 0, 9);
    shape found = kind < 4 ? shape_whole(s, buffer) : s->buffers[buffer].layout;
    if (kind == 2 || kind == 3 || kind > 5)
        for (int axis = 0; axis < 3; axis++)
            if (found.extent[axis] > 1 && chance(d, 75))
                narrow(d, &found, axis);
    if (kind == 9) {
        int extent[3];
        shape foreign;
        for (int axis = 0; axis < 3; axis++)
            extent[axis] = roll(d, 1, axis == 0 ? 24 : axis == 1 ? 6 : 2);
        if (shape_fit(d, s, buffer, extent, false, &foreign))
            return foreign;
    }
    return found;
}

shape shape_small(dice *d, const script *s, int buffer, int most_bytes)
{
    shape found = shape_any(d, s, buffer);
    while (shape_volume(&found) > most_bytes)
        narrow(d, &found, roll(d, 0, 2));
    return found;
}

bool shapes_meet(const shape *a, const shape *b)
{
    for (int i = 0, j = 0; a->buffer == b->buffer && i < shape_rows(a) && j < shape_rows(b);) {
        if (shape_row(a, i) + a->extent[0] <= shape_row(b, j))
            i++;
        else if (shape_row(b, j) + b->extent[0] <= shape_row(a, i))
            j++;
        else
            return true;
    }
    return false;
}
