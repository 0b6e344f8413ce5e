/* C = A B for a tall A, in the loop order that suits a CPU. The translator moves j outside k, to the threads. */
#include "sample.h"

void tall(int rows, int n, const float *a, const float *b, float *c)
{
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < n; j++)
            c[i * n + j] = 0;
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
    }
}

#ifndef NO_MAIN
int main(int argc, char **argv)
{
    const size_t rows = (size_t)size_argument(argc, argv, 1 << 18), n = 64;
    float *a = numbers(rows * n, 1), *b = numbers(n * n, 2), *c = numbers(rows * n, 3);
    tall((int)rows, (int)n, a, b, c);
    print_hash(c, rows * n * sizeof *c);
    free(a);
    free(b);
    free(c);
}
#endif
