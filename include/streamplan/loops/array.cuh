// Part of <streamplan/loops.cuh>: which elements of an array a nest touches, and which of them a tile has.
#pragma once

#include <streamplan/loops/tile.cuh>

#include <stdint.h>

#include <initializer_list>

namespace spl_loops
{

// The elements from `from` up to, not including, `to`.
struct Interval {
    whole from = 0, to = 0;

    whole size() const
    {
        return to - from;
    }
    bool holds(Interval other) const
    {
        return !other.size() || (from <= other.from && other.to <= to);
    }
    void include(Interval other)
    {
        if (other.size())
            *this = size() ? Interval{smaller(from, other.from), larger(to, other.to)} : other;
    }
};

// Elements, as streamplan's regions have bytes. Without `each`, every tile has all of it.
struct Shape {
    whole first = 0, width = 0, rows = 1, pitch = 0, planes = 1, plane_pitch = 0, each = 0, halo = 0;

    whole elements() const
    {
        return width * rows * planes;
    }
    Interval span() const
    {
        return {first, first + (planes - 1) * plane_pitch + (rows - 1) * pitch + width};
    }
};

// Along `dimension`, the iteration with counter t has the indices from stride * t + low to stride * t + high.
struct Share {
    whole dimension, stride, low, high;
};

struct Array;

struct Use {
    Array *array = nullptr; // none if the launch does not touch it
    bool writes = false;
    Share share = {};
    Shape shape = {};
};

using Indices = std::initializer_list<whole>;

struct Array {
    enum : unsigned {
        input = 1,        // the nest may read what it held before
        holed = 2,        // the box around its writes has elements that may stay unwritten
        guarded = 4,      // data decides whether some elements are touched, and so whether they exist
        narrow = 8,       // its subscripts wrap around at 32 bits
        device_only = 16, // the C code has no such array; it starts as zeros
        unplaced = 32,    // an inspection has yet to find where it lies
        gathered = 64,    // `host` is an inspection's private copy
        variable = 128,   // it is a scalar of the C code
    };

    const char *name;
    char *host;
    whole element_bytes;
    unsigned flags;
    int rank;
    double strides[most_rank]; // whole numbers, which cannot overflow
    whole start = 0;           // the element at which all indices are 0
    bool is_too_large = false;
    bool is_shared = false; // other threads may use the elements that the nest leaves alone
    Interval touched = {}, sure = {}, on_device = {};
    Shape written = {};
    Array *folded = nullptr; // for a reduction's partial results: the array that they are joined into

    void touch(Indices first, Indices last)
    {
        touched.include({offset(first), offset(last) + 1});
    }
    void surely_touch(Indices first, Indices last)
    {
        sure.include({offset(first), offset(last) + 1});
    }

    // The box around all writes. Where that is no region, or sticks out of the array, a range takes its place.
    void write(Indices low, Indices high)
    {
        const Interval all = {offset(low), offset(high) + 1};
        whole counts[most_rank] = {1}, pitches[most_rank] = {1};
        int axes = 1;
        for (int d = rank; d-- > 0 && !is_too_large;) {
            const whole count = high.begin()[d] - low.begin()[d] + 1, stride = static_cast<whole>(strides[d]);
            if (count > 1 && counts[axes - 1] * pitches[axes - 1] == stride) {
                counts[axes - 1] *= count;
            } else if (count > 1 && axes <= 3) {
                counts[axes] = count;
                pitches[axes++] = stride;
            }
        }
        written = {all.from, counts[0], larger(counts[1], 1), pitches[1], larger(counts[2], 1), pitches[2]};
        if (axes > 3 || !touched.holds(all)) {
            flags |= holed;
            written = {larger(all.from, touched.from), smaller(all.to, touched.to) - larger(all.from, touched.from)};
        }
    }

    bool is_on_host() const
    {
        return !(flags & device_only);
    }

    Use in(Share share = {})
    {
        return {touched.size() ? this : nullptr, false, share};
    }
    Use inout(Share share = {})
    {
        return {touched.size() ? this : nullptr, true, share};
    }

    char *first_touched() const
    {
        return host + touched.from * element_bytes;
    }
    Interval addresses(Interval elements) const
    {
        const whole zero = whole(intptr_t(host));
        return {zero + elements.from * element_bytes, zero + elements.to * element_bytes};
    }
    whole written_bytes() const
    {
        return written.elements() * element_bytes;
    }
    bool is_updated_in_place() const
    {
        return is_on_host() && written.width && flags & input && !(flags & gathered) && !needs_shadow_copy();
    }
    bool is_uploaded() const
    {
        return is_on_host() && (flags & (input | holed) || needs_shadow_copy());
    }
    bool needs_shadow_copy() const
    {
        return is_on_host() && !(flags & gathered) &&
               ((flags & guarded && !sure.holds(touched)) || (flags & holed && is_shared && written.width));
    }

    // Rows, or columns of all rows, that move with the tile. Failing that, all that is touched.
    Shape shape_of(const Use &use, const Axis &axis) const
    {
        const Share &share = use.share;
        const Shape all = {touched.from, touched.size()};
        if (!share.stride)
            return all;
        const double stride = strides[share.dimension], each = double(share.stride) * double(axis.step);
        const double reach = double(share.high - share.low + 1);
        const double first = (double(share.stride) * double(axis.first) + double(share.low)) * stride;
        const double width = (each * double(axis.count - 1) + fmax(reach, each)) * stride;
        const double pitch = share.dimension ? strides[share.dimension - 1] : 0;
        if ((use.writes && reach > each) || fabs(first) + width > 0x1p46 ||
            (pitch ? width > pitch : width > 4 * double(all.width) + 4096))
            return all;
        Shape tiled = {start + whole(first), whole(width)};
        tiled.each = whole(each * stride);
        tiled.halo = whole(ceil(reach / each)) - 1;
        if (pitch) {
            const whole top = floor_divide(touched.from - start, tiled.pitch = whole(pitch));
            tiled.rows = floor_divide(touched.to - 1 - start, tiled.pitch) - top + 1;
            tiled.first += top * tiled.pitch;
        }
        return tiled;
    }

  private:
    whole offset(Indices indices)
    {
        double sum = double(start), magnitude = fabs(sum);
        for (int d = 0; d < rank; d++) {
            sum += double(indices.begin()[d]) * strides[d];
            magnitude += fabs(double(indices.begin()[d]) * strides[d]) + fabs(strides[d]);
        }
        is_too_large |= !(magnitude < 0x1p44) || (flags & narrow && (sum < 0 || sum >= 0x1p31));
        return is_too_large ? 0 : whole(sum);
    }
};

} // namespace spl_loops
