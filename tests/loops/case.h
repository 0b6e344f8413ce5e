/* A case is a function with loops. main() calls each at several sizes, and prints a hash of all that it could change.
 * The arrays reach ROOM / 4 elements back from their pointers, and three times as far ahead. */
#ifndef TESTS_LOOPS_CASE_H
#define TESTS_LOOPS_CASE_H

#include <stddef.h>

enum { ROOM = 1 << 16 };

typedef double case_function(int n, int m, float *a, float *b, float *c, int *k);
void add_case(const char *name, case_function *function);
/* So many bytes of ones, which end at a page that cannot be touched. */
void *before_guard_page(size_t bytes);

#define CASE(name)                                            \
    static case_function name;                                \
    __attribute__((constructor)) static void add_##name(void) \
    {                                                         \
        add_case(#name, name);                                \
    }                                                         \
    static double name(int n, int m, float *a, float *b, float *c, int *k)

#endif
