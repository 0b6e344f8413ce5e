/* European calls and puts by the Black-Scholes formula: math.h, private scalars and a function of our own. */
#include <math.h>

#include "sample.h"

static float normal_below(float x)
{
    return 0.5F * erfcf(-x * 0.70710678F);
}

void options(int n, float rate, float volatility, const float *spot, const float *strike, const float *years,
             float *call, float *put)
{
    for (int i = 0; i < n; i++) {
        const float spread = volatility * sqrtf(years[i]);
        const float d = (logf(spot[i] / strike[i]) + rate * years[i]) / spread + spread / 2;
        const float discounted = strike[i] * expf(-rate * years[i]);
        call[i] = spot[i] * normal_below(d) - discounted * normal_below(d - spread);
        put[i] = call[i] + discounted - spot[i];
    }
}

#ifndef NO_MAIN
int main(int argc, char **argv)
{
    const size_t n = (size_t)size_argument(argc, argv, 1 << 22);
    float *terms = numbers(3 * n, 1), *prices = numbers(2 * n, 2);
    options((int)n, 0.02F, 0.3F, terms, terms + n, terms + 2 * n, prices, prices + n);
    /* The last bits of math.h differ between CPU and GPU, so this prints a mean and no hash. */
    double sum = 0;
    for (size_t i = 0; i < 2 * n; i++)
        sum += prices[i];
    printf("%.4f\n", sum / (double)(2 * n));
    free(terms);
    free(prices);
}
#endif
