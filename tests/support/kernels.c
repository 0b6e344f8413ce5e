#include "support/kernel.h"

KERNEL(kernel_saxpy, (size_t, n), (float, a), (const float *, x), (float *, y))
{
    if (THREAD < n && REACHES(x + THREAD, sizeof *x) && REACHES(y + THREAD, sizeof *y))
        y[THREAD] += a * x[THREAD];
}

KERNEL(kernel_scale, (size_t, n), (int, times), (int, plus), (const int *, from), (int *, to))
{
    if (THREAD < n && REACHES(from + THREAD, sizeof *from) && REACHES(to + THREAD, sizeof *to))
        to[THREAD] = (int)((unsigned)from[THREAD] * (unsigned)times + (unsigned)plus);
}

KERNEL(kernel_store, (int *, to), (int, value), (int, delay_us))
{
    kernel_delay(1000U * (uint32_t)delay_us);
    if (REACHES(to, sizeof *to))
        *to = value;
}

#ifndef __CUDACC__
static bool gate_is_open(const sim_launch *launch)
{
    return __atomic_load_n(*(const int *const *)launch->params[0], __ATOMIC_ACQUIRE) != 0;
}
#endif

/* It gives up after some ten seconds, so that a failed test cannot leave a GPU spinning. */
KERNEL_WHEN(kernel_gate, gate_is_open, (const volatile int *, flag))
{
    for (int tries = 0; tries < 1000000 && !*flag; tries++)
        kernel_delay(10000);
}
