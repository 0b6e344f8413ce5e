/* The four types of entries. On the host, a number of any of them is held as a double complex. */
#ifndef SPLI_LINALG_NUMBER_H
#define SPLI_LINALG_NUMBER_H

#include <complex.h>
#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { SPLI_FLOAT, SPLI_DOUBLE, SPLI_COMPLEX_FLOAT, SPLI_COMPLEX_DOUBLE } spli_type;

/* BLAS's N, T and C. The adjoint is the conjugate transpose. */
typedef enum { SPLI_AS_IS, SPLI_TRANSPOSE, SPLI_ADJOINT } spli_operation;

/* Evaluates the expression that stands for the type, and no other. */
#define SPLI_BY_TYPE(type, s, d, c, z) \
    ((type) == SPLI_FLOAT ? (s) : (type) == SPLI_DOUBLE ? (d) : (type) == SPLI_COMPLEX_FLOAT ? (c) : (z))

static inline bool spli_is_single(spli_type type)
{
    return type == SPLI_FLOAT || type == SPLI_COMPLEX_FLOAT;
}

static inline bool spli_is_complex(spli_type type)
{
    return type == SPLI_COMPLEX_FLOAT || type == SPLI_COMPLEX_DOUBLE;
}

/* The real numbers in an entry. */
static inline int64_t spli_parts(spli_type type)
{
    return spli_is_complex(type) ? 2 : 1;
}

static inline int64_t spli_element_bytes(spli_type type)
{
    return spli_parts(type) * (int64_t)(spli_is_single(type) ? sizeof(float) : sizeof(double));
}

/* As CMPLX, which clang lacks. Multiplying by I would spread a NaN or an infinity to both parts. */
static inline double complex spli_complex(double real, double imaginary)
{
    const union {
        double parts[2];
        double complex whole;
    } number = {{real, imaginary}};
    return number.whole;
}

static inline bool spli_is_finite(double complex number)
{
    return isfinite(creal(number)) && isfinite(cimag(number));
}

static inline double spli_largest_number(spli_type type)
{
    return spli_is_single(type) ? FLT_MAX : DBL_MAX;
}

/* The sum of its parts' magnitudes, by which BLAS picks a pivot. */
static inline double spli_size_of(double complex number)
{
    return fabs(creal(number)) + fabs(cimag(number));
}

static inline double complex spli_load(spli_type type, const void *array, int64_t i)
{
    return SPLI_BY_TYPE(type, ((const float *)array)[i], ((const double *)array)[i], ((const float complex *)array)[i],
                        ((const double complex *)array)[i]);
}

static inline void spli_store(spli_type type, void *array, int64_t i, double complex value)
{
    if (type == SPLI_FLOAT)
        ((float *)array)[i] = (float)creal(value);
    else if (type == SPLI_DOUBLE)
        ((double *)array)[i] = creal(value);
    else if (type == SPLI_COMPLEX_FLOAT)
        ((float complex *)array)[i] = (float complex)value;
    else
        ((double complex *)array)[i] = value;
}

#endif
