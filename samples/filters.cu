// A blur, then an edge detector, on one image. Each reads rows above and below its own, and says so with spl_halo().
// A band of rows goes through both filters while later bands are still on their way up.
#include "sample.cuh"

#include <vector>

constexpr int WIDTH = 4096, HEIGHT = 4096;
using Pixel = unsigned short;

// A pixel and its surroundings, with the image's edges repeated.
struct Window {
    const Pixel *centre;
    int x, y;

    __host__ __device__ int operator()(int right, int down) const
    {
        const int column = x + right < 0 ? 0 : x + right < WIDTH ? x + right : WIDTH - 1;
        const int row = y + down < 0 ? 0 : y + down < HEIGHT ? y + down : HEIGHT - 1;
        return centre[(row - y) * WIDTH + column - x];
    }
};

struct Blur {
    static constexpr int RADIUS = 2;
    __host__ __device__ static Pixel apply(Window at)
    {
        int sum = 0;
        for (int down = -RADIUS; down <= RADIUS; down++)
            for (int right = -RADIUS; right <= RADIUS; right++)
                sum += at(right, down);
        return sum / 25;
    }
};

struct Edges {
    static constexpr int RADIUS = 1;
    __host__ __device__ static Pixel apply(Window at)
    {
        return (abs(at(1, 0) - at(-1, 0)) + abs(at(0, 1) - at(0, -1))) / 2;
    }
};

// `in` and `out` point at row `first`. The halo lies before and after the tile's own rows of `in`.
template <class Filter> __global__ void filter(int first, int rows, const Pixel *in, Pixel *out)
{
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (y < rows)
        out[y * WIDTH + x] = Filter::apply({in + y * WIDTH + x, x, first + y});
}

// The loop's items are rows, which set the grid's y axis.
template <class Filter> static void declare(spl_graph *g, const char *name, spl_region in, spl_region out)
{
    const size_t row_bytes = WIDTH * sizeof(Pixel);
    spl_kernel(g,
               SPL_KERNEL(filter<Filter>, .name = name, .grid = spl_dim2(WIDTH / 32, HEIGHT / 8),
                          .block = spl_dim2(32, 8), .loop = spl_items(HEIGHT), .axis = 1),
               spl_tile_first(), spl_tile_items(),
               spl_in(spl_halo(spl_each(in, row_bytes), Filter::RADIUS, Filter::RADIUS)),
               spl_out(spl_each(out, row_bytes)));
}

template <class Filter> static std::vector<Pixel> on_cpu(const Pixel *in)
{
    std::vector<Pixel> out(WIDTH * HEIGHT);
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        out[i] = Filter::apply({in + i, i % WIDTH, i / WIDTH});
    return out;
}

int main()
{
    Pinned<Pixel> image(WIDTH * HEIGHT), result(WIDTH * HEIGHT);
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        image[i] = i * 2654435761u >> 16;

    spl_graph *g = spl_graph_create();
    spl_region original = spl_buffer(g, .name = "image", .bytes = image.bytes, .host = image.data);
    spl_region blurred = spl_buffer(g, .name = "blurred", .bytes = image.bytes); // on the device only
    spl_region edges = spl_buffer(g, .name = "edges", .bytes = result.bytes, .host = result.data);
    spl_h2d(g, original);
    declare<Blur>(g, "blur", original, blurred);
    declare<Edges>(g, "find edges", blurred, edges);
    spl_d2h(g, edges);
    run_once(g);

    const std::vector<Pixel> expected = on_cpu<Edges>(on_cpu<Blur>(image.data).data());
    size_t wrong = 0;
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        wrong += result[i] != expected[i];
    return verdict(wrong, expected.size());
}
