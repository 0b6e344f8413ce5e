/* LU and QR that treat NaNs as cuSOLVER 13.0 was seen to on an H100. OpenBLAS would keep the NaNs that it loses. */
#include <stdio.h>
#include <stdlib.h>

#include "linalg/standins/standins.h"

enum { STRIP = 16 }; /* cuSOLVER's are wider, and depend on the size */
enum { TALL = 150 }; /* cuSOLVER ended on 600 rows, and not on 5,000 */

#define A(row, column) standin_get(c, c->a, row, column)
#define SET(row, column, value) standin_set(c, c->a, row, column, value)
#define TIMES(x, y) standin_times(c, x, y)

static bool is_nan(double complex x)
{
    return isnan(creal(x)) || isnan(cimag(x));
}

static double complex over(const standin_call *c, double complex x, double complex y)
{
    return spli_is_complex(c->type) ? x / y : creal(x) / creal(y);
}

static void clear_nans(const standin_call *c, int first)
{
    for (int j = first; j < first + STRIP && j < c->a.columns; j++)
        for (int i = first; i < c->a.rows; i++)
            if (is_nan(A(i, j)))
                SET(i, j, 0);
}

/* Later strips are updated by a gemm, in which overflow can leave a NaN and no infinity: a complex infinity is
 * multiplied by 1 + 0i, and partial sums may overflow in opposite directions. This takes the worst for granted. */
static void update(const standin_call *c, int k, int i, int j)
{
    const double complex old = A(i, j);
    SET(i, j, old - TIMES(A(i, k), A(k, j)));
    if (j / STRIP > k / STRIP && spli_is_finite(old) && !spli_is_finite(A(i, j)))
        SET(i, j, NAN);
}

static void eliminate(const standin_call *c, int k, int pivot)
{
    for (int j = 0; j < c->a.columns; j++) {
        const double complex kept = A(k, j);
        SET(k, j, A(pivot, j));
        SET(pivot, j, kept);
    }
    for (int i = k + 1; i < c->a.rows && A(k, k) != 0; i++)
        SET(i, k, over(c, A(i, k), A(k, k)));
    for (int j = k + 1; j < c->a.columns; j++)
        for (int i = k + 1; i < c->a.rows; i++)
            update(c, k, i, j);
}

/* Ending the process stands for a kernel that never ends. */
static void refuse_to_hang(const standin_call *c)
{
    for (int j = 0; c->a.rows >= TALL && j < c->a.columns; j++)
        for (int i = 0; i < c->a.rows; i++)
            if (!spli_is_finite(A(i, j))) {
                (void)fputs("cuSOLVER's getrf may hang on a tall panel that is not finite\n", stderr);
                abort();
            }
}

/* It takes up a strip of columns at a time, and reads each NaN in it as 0. A pivot that has become a NaN since then
 * counts as singular. */
void standin_getrf(const standin_call *c)
{
    int *pivots = c->vector, *info = c->info;
    *info = 0;
    refuse_to_hang(c);
    for (int k = 0; k < c->a.rows && k < c->a.columns; k++) {
        if (k % STRIP == 0)
            clear_nans(c, k);
        int pivot = k;
        for (int i = k + 1; i < c->a.rows; i++)
            if (spli_size_of(A(i, k)) > spli_size_of(A(pivot, k)))
                pivot = i;
        pivots[k] = pivot + 1;
        if (!*info && !(spli_size_of(A(pivot, k)) > 0))
            *info = k + 1;
        eliminate(c, k, pivot);
    }
}

/* The norm leaves out the NaNs below the diagonal, which stay where they are. cuSOLVER does not say how it finds tau,
 * so this takes the form that stays finite when the divisor overflows. */
static double complex make_reflector(const standin_call *c, int k)
{
    double below = 0;
    for (int i = k + 1; i < c->a.rows; i++)
        below = is_nan(A(i, k)) ? below : hypot(below, cabs(A(i, k)));
    const double complex alpha = A(k, k);
    if (below == 0 && cimag(alpha) == 0)
        return 0;
    SET(k, k, -copysign(hypot(cabs(alpha), below), creal(alpha)));
    const double complex beta = A(k, k);
    SET(k, k, alpha - beta); /* which rounds it to the type */
    const double complex divisor = A(k, k);
    SET(k, k, beta);
    for (int i = k + 1; i < c->a.rows; i++)
        SET(i, k, over(c, A(i, k), divisor));
    return 1 - over(c, alpha, beta);
}

/* Reflectors are applied even if their tau is 0, which carries a NaN into all later columns. */
void standin_geqrf(const standin_call *c)
{
    for (int k = 0; k < c->a.rows && k < c->a.columns; k++) {
        const double complex tau = make_reflector(c, k);
        standin_set(c, (standin_matrix){.at = c->vector}, k, 0, tau);
        for (int j = k + 1; j < c->a.columns; j++) {
            double complex along = A(k, j);
            for (int i = k + 1; i < c->a.rows; i++)
                along += TIMES(conj(A(i, k)), A(i, j));
            along = TIMES(conj(tau), along);
            SET(k, j, A(k, j) - along);
            for (int i = k + 1; i < c->a.rows; i++)
                SET(i, j, A(i, j) - TIMES(along, A(i, k)));
        }
    }
    *(int *)c->info = 0;
}
