#include "support/kernel.h"

/* Has the parameters of the kernel that the PyTorch extension compiles. */
KERNEL(kernel_difference, (size_t, n), (const float *, x), (const float *, y), (float *, out))
{
    if (THREAD < n && REACHES(x + THREAD, sizeof *x) && REACHES(y + THREAD, sizeof *y) &&
        REACHES(out + THREAD, sizeof *out))
        out[THREAD] = x[THREAD] - y[THREAD];
}
