// Part of <streamplan/loops.cuh>: arithmetic for bounds, and what a kernel knows of its tile.
#pragma once

#include <cuda_runtime.h>
#include <math.h>
#include <string.h>

namespace spl_loops
{

using whole = long long;
constexpr int most_arrays = 24, most_rank = 6;

__host__ __device__ inline whole smaller(whole a, whole b)
{
    return a < b ? a : b;
}

__host__ __device__ inline whole larger(whole a, whole b)
{
    return a > b ? a : b;
}

__host__ __device__ inline whole floor_divide(whole a, whole b)
{
    return a / b - (a % b < 0);
}

template <class T> bool is_huge(T size)
{
    return fabs(static_cast<double>(size)) >= 0x1p39;
}

inline double trips(whole first, whole last, whole step)
{
    return static_cast<double>(larger((last - first) / step + 1, 1));
}

template <class T> void store(const void *at, T value)
{
    memcpy(const_cast<void *>(at), &value, sizeof value);
}

// `count` values of a counter, `step` apart.
struct Axis {
    whole first, count, step;
};

// For a range-based for: every `stride`th value of an axis, from its `index`th on.
template <class T> struct Values {
    Axis axis;
    whole index, stride;

    __host__ __device__ Values begin() const
    {
        return *this;
    }
    __host__ __device__ Values end() const
    {
        return *this;
    }
    __host__ __device__ bool operator!=(const Values &) const
    {
        return index < axis.count;
    }
    __host__ __device__ void operator++()
    {
        index += stride;
    }
    __host__ __device__ T operator*() const
    {
        return static_cast<T>(axis.first + index * axis.step);
    }
};

// The part of a loop nest that one launch runs.
struct Tile {
    size_t first_item, items; // streamplan fills these in
    whole tiled_axis;
    Axis axes[3];
    struct {
        whole first, each;
    } origins[most_arrays];

    // The element at which a kernel's nth array starts in this tile. The original subscripts count from element 0.
    __device__ whole origin(int nth) const
    {
        return origins[nth].first + static_cast<whole>(first_item) * origins[nth].each;
    }
    // The values of a counter that this thread runs.
    template <class T> __device__ Values<T> x() const
    {
        return along<T>(0, whole(blockIdx.x) * blockDim.x + threadIdx.x, whole(gridDim.x) * blockDim.x);
    }
    template <class T> __device__ Values<T> y() const
    {
        return along<T>(1, whole(blockIdx.y) * blockDim.y + threadIdx.y, whole(gridDim.y) * blockDim.y);
    }
    template <class T> __device__ Values<T> z() const
    {
        return along<T>(2, whole(blockIdx.z) * blockDim.z + threadIdx.z, whole(gridDim.z) * blockDim.z);
    }
    template <class T> __device__ Values<T> along(int axis, whole thread, whole threads) const
    {
        Axis own = axes[axis];
        if (axis == tiled_axis)
            own = {own.first + static_cast<whole>(first_item) * own.step, static_cast<whole>(items), own.step};
        return {own, thread, threads};
    }
};

} // namespace spl_loops
