// Turns colour pixels grey. `.loop` says that the pixels are independent, and spl_each() how many bytes each has in
// each array: three in, one out. The planner then cuts the upload, the kernel and the download into tiles.
#include "sample.cuh"

__host__ __device__ unsigned char luma(uchar3 pixel)
{
    return (77 * pixel.x + 150 * pixel.y + 29 * pixel.z) >> 8;
}

// A tile's pointers start at its first item, so the kernel needs only to know how many items it has.
__global__ void to_grey(int count, const uchar3 *colour, unsigned char *grey)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        grey[i] = luma(colour[i]);
}

int main()
{
    const int pixels = 20000003; // no multiple of anything: the last tile is ragged
    Pinned<uchar3> colour(pixels);
    Pinned<unsigned char> grey(pixels);
    for (int i = 0; i < pixels; i++)
        colour[i] = make_uchar3(i, i / 251, i / 65521);

    spl_graph *g = spl_graph_create();
    spl_region in = spl_buffer(g, .name = "colour", .bytes = colour.bytes, .host = colour.data);
    spl_region out = spl_buffer(g, .name = "grey", .bytes = grey.bytes, .host = grey.data);
    spl_h2d(g, in);
    spl_kernel(g, SPL_KERNEL(to_grey, .block = spl_dim1(256), .loop = spl_items(pixels)), spl_tile_items(),
               spl_in(spl_each(in, sizeof(uchar3))), spl_out(spl_each(out, 1)));
    spl_d2h(g, out);
    run_once(g);

    size_t wrong = 0;
    for (int i = 0; i < pixels; i++)
        wrong += grey[i] != luma(colour[i]);
    return verdict(wrong, pixels);
}
