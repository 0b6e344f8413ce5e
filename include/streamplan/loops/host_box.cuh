// Part of <streamplan/loops.cuh>: the bytes of the host's memory that a download writes.
#pragma once

#include <streamplan/loops/array.cuh>
#include <streamplan/loops/environment.cuh>

#include <stdint.h>

#include <tuple>

namespace spl_loops
{

struct HostBox {
    const char *name;
    char *element_zero;
    whole element_bytes;
    Shape shape;

    whole bytes() const
    {
        return shape.elements() * element_bytes;
    }
    Interval addresses() const
    {
        const whole zero = whole(intptr_t(element_zero));
        return {zero + shape.span().from * element_bytes, zero + shape.span().to * element_bytes};
    }
    // False where that is not plain to see.
    bool holds(const HostBox &other) const
    {
        const auto form = [](const HostBox &box) {
            const Shape &of = box.shape;
            return std::make_tuple(box.addresses().from, box.element_bytes, of.width, of.rows, of.pitch, of.planes,
                                   of.plane_pitch);
        };
        return bytes() == addresses().size() ? addresses().holds(other.addresses()) : form(*this) == form(other);
    }
    template <class Visit> void for_each_row(Visit visit) const
    {
        for (whole plane = 0; plane < shape.planes; plane++)
            for (whole row = 0; row < shape.rows; row++)
                visit(element_zero + (shape.first + plane * shape.plane_pitch + row * shape.pitch) * element_bytes,
                      size_t(shape.width * element_bytes));
    }
    // A dry run takes all memory for pinned.
    bool is_pinned() const
    {
        if (environment().dry_run)
            return true;
        cudaPointerAttributes found = {};
        return cudaPointerGetAttributes(&found, element_zero + shape.first * element_bytes) == cudaSuccess &&
               found.type == cudaMemoryTypeHost;
    }
};

inline HostBox written_box(const Array &array)
{
    return {array.name, array.host, array.element_bytes, array.written};
}

} // namespace spl_loops
