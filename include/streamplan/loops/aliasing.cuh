// Part of <streamplan/loops.cuh>: the run-time test for aliasing. The translator finds dependences as if different
// names meant different memory. In a call such as f(a, a + 1) they do not, and then only the original loop is right.
#pragma once

#include <streamplan/loops/array.cuh>

#include <stdint.h>

#include <algorithm>
#include <list>
#include <vector>

namespace spl_loops
{

// The bytes of a variable, or those of an array from the first to the last that the nest touches.
struct AddressRange {
    const char *name;
    uintptr_t from, to;
    bool is_written;
};

// The name of something that is written and shares a byte with something else, or null.
inline const char *find_alias(const std::list<Array> &arrays, const std::vector<AddressRange> &scalars)
{
    std::vector<AddressRange> ranges = scalars;
    for (const Array &array : arrays)
        if (array.touched.size() && array.is_on_host() && !(array.flags & Array::unplaced)) {
            const Interval bytes = array.addresses(array.touched);
            ranges.push_back({array.name, uintptr_t(bytes.from), uintptr_t(bytes.to), array.written.width > 0});
        }
    std::sort(ranges.begin(), ranges.end(),
              [](const AddressRange &a, const AddressRange &b) { return a.from < b.from; });
    // In that order, a range overlaps an earlier one if it starts before the farthest end so far.
    uintptr_t end = 0;
    const AddressRange *written = nullptr;
    for (const AddressRange &range : ranges) {
        if (range.is_written && range.from < end)
            return range.name;
        if (written && range.from < written->to)
            return written->name;
        end = std::max(end, range.to);
        written = range.is_written ? &range : written;
    }
    return nullptr;
}

} // namespace spl_loops
