/* EACH(f, a, b, c) gives f(2, a), f(1, b), f(0, c): the number counts down to the list's end. Up to 16 items. */
#ifndef TESTS_DRIVER_EACH_H
#define TESTS_DRIVER_EACH_H

#define EACH(f, ...) EACH_PICK(__VA_ARGS__, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)(f, __VA_ARGS__)
#define EACH_PICK(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, count, ...) EACH_##count
#define EACH_1(f, a) f(0, a)
#define EACH_2(f, a, ...) f(1, a), EACH_1(f, __VA_ARGS__)
#define EACH_3(f, a, ...) f(2, a), EACH_2(f, __VA_ARGS__)
#define EACH_4(f, a, ...) f(3, a), EACH_3(f, __VA_ARGS__)
#define EACH_5(f, a, ...) f(4, a), EACH_4(f, __VA_ARGS__)
#define EACH_6(f, a, ...) f(5, a), EACH_5(f, __VA_ARGS__)
#define EACH_7(f, a, ...) f(6, a), EACH_6(f, __VA_ARGS__)
#define EACH_8(f, a, ...) f(7, a), EACH_7(f, __VA_ARGS__)
#define EACH_9(f, a, ...) f(8, a), EACH_8(f, __VA_ARGS__)
#define EACH_10(f, a, ...) f(9, a), EACH_9(f, __VA_ARGS__)
#define EACH_11(f, a, ...) f(10, a), EACH_10(f, __VA_ARGS__)
#define EACH_12(f, a, ...) f(11, a), EACH_11(f, __VA_ARGS__)
#define EACH_13(f, a, ...) f(12, a), EACH_12(f, __VA_ARGS__)
#define EACH_14(f, a, ...) f(13, a), EACH_13(f, __VA_ARGS__)
#define EACH_15(f, a, ...) f(14, a), EACH_14(f, __VA_ARGS__)
#define EACH_16(f, a, ...) f(15, a), EACH_15(f, __VA_ARGS__)

#endif
