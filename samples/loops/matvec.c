/* y = A x. The rows of A stream up, x goes up once, and almost nothing comes down. */
#include "sample.h"

void matvec(int rows, int columns, float a[rows][columns], const float *x, float *y)
{
    for (int i = 0; i < rows; i++) {
        y[i] = 0;
        for (int j = 0; j < columns; j++)
            y[i] += a[i][j] * x[j];
    }
}

#ifndef NO_MAIN
int main(int argc, char **argv)
{
    const int side = size_argument(argc, argv, 4096);
    const size_t count = (size_t)side;
    void *a = numbers(count * count, 1);
    float *x = numbers(count, 2), *y = numbers(count, 3);
    matvec(side, side, a, x, y);
    print_hash(y, count * sizeof *y);
    free(a);
    free(x);
    free(y);
}
#endif
