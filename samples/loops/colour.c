/* RGB to YCbCr in fixed point: interleaved bytes, a typedef and a macro. */
#include <stdint.h>

#include "sample.h"

typedef uint8_t channel;
#define MIX(red, green, blue, zero) (channel)((((red)*r + (green)*g + (blue)*b + 128) >> 8) + (zero))

void colour(long pixels, const channel *rgb, channel *ycc)
{
    for (long p = 0; p < pixels; p++) {
        const int r = rgb[3 * p], g = rgb[3 * p + 1], b = rgb[3 * p + 2];
        ycc[3 * p] = MIX(66, 129, 25, 16);
        ycc[3 * p + 1] = MIX(-38, -74, 112, 128);
        ycc[3 * p + 2] = MIX(112, -94, -18, 128);
    }
}

#ifndef NO_MAIN
int main(int argc, char **argv)
{
    const size_t pixels = (size_t)size_argument(argc, argv, 1 << 24);
    channel *rgb = (channel *)numbers(pixels, 1), *ycc = (channel *)numbers(pixels, 2);
    colour((long)pixels, rgb, ycc);
    print_hash(ycc, 3 * pixels);
    free(rgb);
    free(ycc);
}
#endif
