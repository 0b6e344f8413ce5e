/* An element-wise map: a clamped smooth step. */
#include "sample.h"

void map(size_t n, const float *x, float *y)
{
    for (size_t i = 0; i < n; i++) {
        const float t = x[i] < 0 ? 0 : x[i] > 1 ? 1 : x[i];
        y[i] = t * t * (3 - 2 * t);
    }
}

#ifndef NO_MAIN
int main(int argc, char **argv)
{
    const size_t n = (size_t)size_argument(argc, argv, 1 << 24);
    float *x = numbers(n, 1), *y = numbers(n, 2);
    map(n, x, y);
    print_hash(y, n * sizeof *y);
    free(x);
    free(y);
}
#endif
