/* What decides where a call runs: costs, the CPU's arithmetic, and math.h. The comments are as in cases.c. */
/* clang-format off */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "case.h"

static void smooth(int count, int taps, const float *in, float *out) {
    for (int i = 0; i < count; i++) // streamed
        for (int j = 0; j < taps; j++) out[i] += in[i + j] * 0.01f;
}
CASE(repeated) {
    for (int round = 0; round < 12; round++) // kept
        if (n == 61) smooth(2000, 100, a, b);
    return 0;
}
CASE(counted) {
    for (int round = 0; n == 61 && round < 12; round++) smooth(2000, 100, a, b); // kept
    return 0;
}

/* ---- Updates in place, too large to be backed up at once. The second call pins its backup. */

static void update(int rows, int columns, float *whole, float *inner) {
    for (int i = 0; i < rows; i++) // streamed
        for (int j = 0; j < columns; j++) {
            whole[i * columns + j] += 1;
            if (j > 0 && j < columns - 1) inner[i * columns + j] += whole[i * columns + j];
        }
}
CASE(updated_twice) {
    for (int round = 0; n == 61 && round < 2; round++) update(200, 200, a, b); // kept
    return 0;
}
CASE(updated_by_a_time_loop) {
    for (int t = 0; n == 61 && t < 2; t++) { // kept: stay on the GPU
        for (int i = 0; i < 20000; i++) a[i + t] += b[i]; // streamed
        memcpy(b, a + 20000, 20000 * sizeof *a);
    }
    return 0;
}
static void halve(int count, float *y) {
    for (int i = 0; i < count; i++) y[i] /= 2; // streamed
}
static void *halve_more_and_more(void *array) {
    float *y = array;
    for (int call = 0; call < 20; call++) { // kept
        const int count = 20000 + call / 2 * 100;
        halve(count, y);
    }
    return NULL;
}
CASE(updated_as_they_grow) {
    if (n == 61) halve_more_and_more(a);
    return 0;
}
CASE(updated_in_threads) {
    pthread_t threads[3];
    float *arrays[] = {a, b, c};
    for (int t = 0; n == 61 && t < 3; t++) // kept
        if (pthread_create(&threads[t], NULL, halve_more_and_more, arrays[t])) abort();
    for (int t = 0; n == 61 && t < 3; t++) pthread_join(threads[t], NULL); // kept
    return 0;
}

/* ---- The CPU's arithmetic */

#ifdef __x86_64__
enum { FLUSH_RESULTS = 0x8000, FLUSH_OPERANDS = 0x40, ROUND_DOWN = 0x2000 };
#define TOGGLE(bits) __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() ^ (bits))
#else
enum { FLUSH_RESULTS = 1 << 24, FLUSH_OPERANDS = 1 << 24, ROUND_DOWN = 2 << 22 };
#define TOGGLE(bits) __asm__ volatile("mrs x9, fpcr; eor x9, x9, %0; msr fpcr, x9" : : "r"((long)(bits)) : "x9", "memory")
#endif
CASE(flushing_and_the_vector_units_rounding_decline) {
    TOGGLE(FLUSH_RESULTS);
    for (int i = 0; i < n; i++) b[i] = a[i] * 1e-20f * 1e-20f; // streamed on the CPU
    TOGGLE(FLUSH_RESULTS ^ FLUSH_OPERANDS);
    for (int i = 0; i < n; i++) c[i] = a[i] * 1e-20f * 1e-20f * 1e20f; // streamed on the CPU
    TOGGLE(FLUSH_OPERANDS ^ ROUND_DOWN);
    for (int i = 0; i < n; i++) a[i] /= 3; // streamed on the CPU
    TOGGLE(ROUND_DOWN);
    return 0;
}

/* ---- The last place of math.h */

static double cubed(double x) { return pow(x, 3); }
static int first_digit(const float *from) { return (int)from[0]; }
CASE(a_last_place_must_not_become_a_whole_one) {
    for (int i = 0; i < n; i++) k[i] += (int)pow(10, i % 9); // kept: makes an integer of
    for (int i = 0; i < n; i++) k[i] += log2(i + 1); // kept: makes an integer of
    for (int i = 0; i < n; i++) { const double t = cubed(i); k[i] ^= (int)(t + 0.25); } // kept: pow()
    for (int i = 0; i < n; i++) b[i] = floorf(log10f((float)i + 1)); // kept: rounds
    for (int i = 0; i < n; i++) if (cbrt(i) >= 3) k[i]++; // kept: compares
    for (int i = 0; i < n; i++) if (pow(i, 3) - i * i * i) k[i]++; // kept: compares
    for (int i = 0; i < n; i++) k[i] += !(cbrt(i) - 3); // kept: compares
    for (int i = 0; i < n; i++) k[i] += i && log2(i) - 3; // kept: compares
    for (int i = 0; i < n; i++) k[i] += exp2(i) - 8 ? 1 : 0; // kept: compares
    return 0;
}
CASE(not_even_after_the_nest) {
    float *same = c;
    for (int i = 0; i < n; i++) same[i] = expf((float)i / 9); // kept: expf()
    return first_digit(c);
}
CASE(a_square_is_exact) {
    for (int i = 0; i < n; i++) k[i] = (int)pow(i, 2) + (int)sqrt(powf(a[i] * 9, 2.0f)); // streamed
    return 0;
}
CASE(a_minimum_does_not_jump) {
    for (int i = 0; i < n; i++) { // streamed
        float t = expf(a[i]) + 9;
        if (t > 2) t = 2;
        b[i] = t < c[i] ? t : c[i];
    }
    return b[0] > 0.5f;
}
