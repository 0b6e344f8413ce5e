/* Scales each row to length 1. The sum keeps its order, so one thread has each row. */
#include <math.h>

#include "sample.h"

void normalise(int rows, int columns, const float *in, float *out)
{
    for (int i = 0; i < rows; i++) {
        const float *row = in + (long)i * columns;
        float squares = 0;
        for (int j = 0; j < columns; j++)
            squares += row[j] * row[j];
        const float scale = squares > 0 ? 1 / sqrtf(squares) : 0;
        for (int j = 0; j < columns; j++)
            out[i * columns + j] = row[j] * scale;
    }
}

#ifndef NO_MAIN
int main(int argc, char **argv)
{
    const int rows = size_argument(argc, argv, 65536), columns = 256;
    const size_t count = (size_t)rows * (size_t)columns;
    float *in = numbers(count, 1), *out = numbers(count, 2);
    normalise(rows, columns, in, out);
    print_hash(out, count * sizeof *out);
    free(in);
    free(out);
}
#endif
