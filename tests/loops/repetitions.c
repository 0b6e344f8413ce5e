/* Loops that repeat nests. The comments are as in cases.c. Those that go on as written, once the nests prove too short
 * for the GPU, have a second one. */
/* clang-format off */
#include "case.h"

#define UNTIL_ZERO(count) while (count--)
#define FADE(count, x) fade(count, 0.5f, x)
#define NEXT __COUNTER__
enum { ROUNDS = 5 };
typedef struct { int count; float *at; } strip;
int calls;

void fade(int count, float by, float *x) {
    for (int i = 0; i < count; i++) x[i] = x[i] * by + __LINE__; // streamed
}
static inline int
add(int count, const float *from, float *to) {
    int i, positive = 0;
#pragma omp parallel for
    for (i = 0; i < count; i++) { to[i] += from[i]; positive += to[i] > 0; } // streamed
    return positive;
}
static void halve(const strip *s) {
    for (int i = 0; i < s->count; i++) s->at[i] /= 2; // streamed
}
static void counting_calls(int count, float *x) {
    calls++;
    for (int i = 0; i < count; i++) x[i] += 1; // streamed
}
static void with_memory(int count, float *x) {
    static float last;
    const float before = last;
    for (int i = 0; i < count; i++) { x[i] += before; last = last > x[i] ? last : x[i]; } // streamed
}
void old_style(int, double, float *);
void old_style(count, by, x) int count; double by; float *x; {
    for (int i = 0; i < count; i++) x[i] += by; // streamed
}
static enum { DONE } defining_its_result(int count, float *x) {
    for (int i = 0; i < count; i++) x[i] += 1; // streamed
    return DONE;
}
static void knowing_its_name(int count, float *x) {
    const int initial = *__builtin_FUNCTION();
    for (int i = 0; i < count; i++) x[i] += initial; // streamed
}
static void numbered(int count, float *x) {
    const int number = __COUNTER__;
    for (int i = 0; i < count; i++) x[i] += number; // streamed
}

CASE(each_kind_of_loop) {
    int rounds = m, r, q;
    while (rounds-- > 0) fade(n, 0.5f, a); /* as written */ // kept
    for (r = 0, q = 1; r < ROUNDS && q < 99; r++, q *= 2) { /* as written */ // kept
        fade(n, (float)q, b + r);
        add(n,
            a, c + __LINE__);
    }
    do add(n, b, c); while (++r <= 11); /* as written */ // kept
    if (n) for (int left = m; left--;) add(n, b, a); else r = 0; /* as written */ // kept
    return rounds + 10 * r + 1000 * q;
}
CASE(rounds_that_differ) {
    const strip strips[] = {{1, a}, {2, a}, {n, b}, {n, c}};
    for (int r = 0; r < 4; r++) fade(n + r, 0.5f, a); // kept
    for (int r = 0; r < 4; r++) halve(&strips[r]); // kept
    for (int r = 0; r < 4; r++) halve(&strips[3]); /* as written */ // kept
    for (int r = 0; r < 4; r++) fade(n++, 0.5f, a); // kept
    for (int r = 0; r < 4; r++) counting_calls(n, b); // kept
    for (int r = 0; r < 4; r++) with_memory(n, c); // kept
    return calls;
}
CASE(headers_that_cannot_run_ahead) {
    int rounds = 4, *alias = &rounds, left = 4, last;
    k[0] = 4;
    while (k[0]--) fade(n, 0.5f, a); // kept
    while (rounds--) fade(n, 0.5f, b); // kept
    for (calls = 0; calls < 4; calls++) fade(n, 0.5f, c); // kept
    UNTIL_ZERO(left) fade(n, 0.5f, a); // kept
    for (int r = 0; r < 4; r++) FADE(n, b); // kept
    for (int r = 0; r < 4; last = r++) fade(n, 0.5f, b); // kept
    for (int r = 0; r < 4; r = r + 1) fade(n, 0.5f, b); /* as written */ // kept
    return *alias + left + last;
}
CASE(a_copy_means_the_same) {
    enum { LINE = __LINE__ };
    int rounds = 0;
    for (; rounds < __LINE__ - LINE + 3; rounds++) /* as written */ // kept
        old_style(n, 2, a);
    for (int r = 0; r < 4; r++) defining_its_result(n, b); // kept
    for (int r = 0; r < 4; r++) knowing_its_name(n, b); // kept
    for (int r = 0; r < 4; r++) numbered(n, c); // kept
    for (int r = 0; r < 4; r++) fade(n, __COUNTER__, c); // kept
    for (int i = 0; i < n; i++) c[i] += NEXT; // kept: __COUNTER__
    return rounds + 100 * __COUNTER__;
}
CASE(a_time_loop_decides_first) {
    int rounds = 9;
    while (rounds--) /* as written */ // kept: stay on the GPU
        for (int i = 0; i < n; i++) a[i] = a[i] / 2 + b[i]; // streamed
    return rounds;
}
CASE(inside_a_time_loop) {
    for (int t = 0; t < 3; t++) { // kept: stay on the GPU
        int sweeps = 4;
        while (sweeps--) /* as written */ // kept
            for (int i = 0; i < n; i++) a[i] = a[i] / 2 + b[i]; // streamed
        float *old = a;
        a = b;
        b = old;
    }
    return 0;
}
