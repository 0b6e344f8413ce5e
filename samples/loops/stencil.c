/* One sweep of a seven-point stencil, over variable-length arrays, which nvcc itself would reject. */
#include "sample.h"

void stencil(int nz, int ny, int nx, float in[nz][ny][nx], float out[nz][ny][nx])
{
    for (int z = 1; z < nz - 1; z++)
        for (int y = 1; y < ny - 1; y++)
            for (int x = 1; x < nx - 1; x++)
                out[z][y][x] = 0.4F * in[z][y][x] + 0.1F * (in[z - 1][y][x] + in[z + 1][y][x] + in[z][y - 1][x] +
                                                            in[z][y + 1][x] + in[z][y][x - 1] + in[z][y][x + 1]);
}

#ifndef NO_MAIN
int main(int argc, char **argv)
{
    const int side = size_argument(argc, argv, 256);
    const size_t count = (size_t)side * (size_t)side * (size_t)side;
    void *in = numbers(count, 1), *out = numbers(count, 2);
    stencil(side, side, side, in, out);
    print_hash(out, count * sizeof(float));
    free(in);
    free(out);
}
#endif
