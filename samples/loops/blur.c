/* A 3 by 3 box blur, indexed by hand. Tiles read a halo of rows, and the border of the output keeps its values. */
#include "sample.h"

void blur(int width, int height, const float *in, float *out)
{
    for (int y = 1; y < height - 1; y++)
        for (int x = 1; x < width - 1; x++) {
            float sum = 0;
            for (int dy = -1; dy <= 1; dy++)
                for (int dx = -1; dx <= 1; dx++)
                    sum += in[(y + dy) * width + x + dx];
            out[y * width + x] = sum / 9;
        }
}

#ifndef NO_MAIN
int main(int argc, char **argv)
{
    const int side = size_argument(argc, argv, 4096);
    const size_t count = (size_t)side * (size_t)side;
    float *in = numbers(count, 1), *out = numbers(count, 2);
    blur(side, side, in, out);
    print_hash(out, count * sizeof *out);
    free(in);
    free(out);
}
#endif
