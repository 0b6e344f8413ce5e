/* y = a x + y: an update in place, with two arrays going up for one coming down. */
#include "sample.h"

void saxpy(int n, float a, const float *x, float *y)
{
    for (int i = 0; i < n; i++)
        y[i] += a * x[i];
}

#ifndef NO_MAIN
int main(int argc, char **argv)
{
    const int n = size_argument(argc, argv, 1 << 24);
    float *x = numbers((size_t)n, 1), *y = numbers((size_t)n, 2);
    saxpy(n, 1.7F, x, y);
    print_hash(y, (size_t)n * sizeof *y);
    free(x);
    free(y);
}
#endif
