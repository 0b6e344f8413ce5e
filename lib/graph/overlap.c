#include "graph/overlap.h"

#include "base/numbers.h"

enum { MAX_PLANE_PAIRS = 65536 };

__extension__ typedef __int128 wide;

/* The sum of (step * i + start) / divisor, each rounded down, for i below `count`: Euclid's reduction, O(log). */
static wide sum_of_quotients(wide count, wide step, wide start, wide divisor)
{
    wide sum = 0;
    while (count && divisor) {
        sum += count * (count - 1) / 2 * (step / divisor) + count * (start / divisor);
        step %= divisor;
        const wide top = step * count + start % divisor;
        count = top / divisor;
        start = top % divisor;
        const wide swapped = divisor;
        divisor = step;
        step = swapped;
    }
    return sum;
}

/* Of the pieces of `length` bytes that start `stride` apart from `offset`, the first that ends after `at`. */
static int64_t first_ending_after(int64_t offset, int64_t length, int64_t stride, int64_t at)
{
    if (offset + length > at)
        return 0;
    return stride ? (at - offset - length) / stride + 1 : 1;
}

static bool rectangles_overlap(const spli_box *a, const spli_box *b)
{
    const int64_t low = first_ending_after(a->offset, a->bytes, a->pitch, b->offset);
    const int64_t high = spli_min(a->rows, first_ending_after(a->offset, 1, a->pitch, spli_box_end(b)));
    if (low >= high)
        return false;
    /* These rows of `a` reach between the ends of `b`. One meets a row of `b` if its last byte lies, modulo the
     * pitch of `b`, less than `window` past that row's start: then the two quotients below differ. */
    const int64_t window = a->bytes + b->bytes - 1;
    if (!b->pitch || window >= b->pitch)
        return true;
    const int64_t last = a->offset + low * a->pitch + a->bytes - 1 - b->offset;
    if (a->pitch == b->pitch)
        return last % b->pitch < window;
    return sum_of_quotients(high - low, a->pitch, last + b->pitch, b->pitch) >
           sum_of_quotients(high - low, a->pitch, last + b->pitch - window, b->pitch);
}

static spli_box plane_of(const spli_box *box, int64_t plane)
{
    return spli_box_slice(*box, SPLI_AXIS_PLANES, plane, plane + 1);
}

static int64_t first_plane_ending_after(const spli_box *box, int64_t at)
{
    const spli_box first = plane_of(box, 0);
    return first_ending_after(box->offset, spli_box_end(&first) - box->offset, box->plane_pitch, at);
}

bool spli_boxes_overlap(const spli_box *a, const spli_box *b)
{
    if (!spli_box_volume(a) || !spli_box_volume(b) || spli_box_end(a) <= b->offset || spli_box_end(b) <= a->offset)
        return false;
    /* With one plane pitch, the first few pairs show every way in which two planes can lie. */
    const bool repeats = a->plane_pitch == b->plane_pitch;
    int64_t i = first_plane_ending_after(a, b->offset);
    int64_t j = first_plane_ending_after(b, a->offset);
    for (int pairs = 0; i < a->planes && j < b->planes; pairs++) {
        if (pairs == (repeats ? 4 : MAX_PLANE_PAIRS))
            return !repeats;
        const spli_box plane_a = plane_of(a, i);
        const spli_box plane_b = plane_of(b, j);
        if (rectangles_overlap(&plane_a, &plane_b))
            return true;
        if (spli_box_end(&plane_a) < spli_box_end(&plane_b))
            i = spli_max(i + 1, first_plane_ending_after(a, plane_b.offset));
        else
            j = spli_max(j + 1, first_plane_ending_after(b, plane_a.offset));
    }
    return false;
}
