/* Many small matrix products. All three parallel loops become threads. */
#include "sample.h"

enum { SIDE = 8 };
typedef float matrix[SIDE][SIDE];

void batch(int count, matrix *a, matrix *b, matrix *c)
{
    for (int m = 0; m < count; m++)
        for (int i = 0; i < SIDE; i++)
            for (int j = 0; j < SIDE; j++) {
                float sum = 0;
                for (int k = 0; k < SIDE; k++)
                    sum += a[m][i][k] * b[m][k][j];
                c[m][i][j] = sum;
            }
}

#ifndef NO_MAIN
int main(int argc, char **argv)
{
    const size_t count = (size_t)size_argument(argc, argv, 1 << 18), elements = count * SIDE * SIDE;
    void *a = numbers(elements, 1), *b = numbers(elements, 2), *c = numbers(elements, 3);
    batch((int)count, a, b, c);
    print_hash(c, count * sizeof(matrix));
    free(a);
    free(b);
    free(c);
}
#endif
