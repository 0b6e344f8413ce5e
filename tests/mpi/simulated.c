/* samples/mpi/stencil.cu as a C program for the simulated driver: this file stands in for the CUDA runtime. */
#include <stdlib.h>

#include "support/kernel.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming) */
#define __global__ static
#define __host__
#define __device__
typedef int cudaError_t;
typedef CUkernel cudaKernel_t;
#define cudaSuccess 0
#define cudaGetKernel sim_get_kernel
#define cudaGetDeviceCount(count) (*(count) = SIM_DEVICES, cudaSuccess)
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming) */

#define main stencil_main
#include "../../samples/mpi/stencil.cu" /* NOLINT(bugprone-suspicious-include) */
#undef main

KERNEL(simulated_relax, (int, first), (int, height), (int, width), (const float *, from), (float *, to))
{
    relax(first, height, width, from, to);
}

int main(int argc, char **argv)
{
    static sim_kernel kernel;
    kernel = simulated_relax;
    kernel.entry = (void (*)(void))relax;
    sim_register(&kernel);
    const char *seed = getenv("STREAMPLAN_TEST_SEED");
    sim_seed(seed ? strtoull(seed, NULL, 10) : 0);
    if (setenv("STREAMPLAN_DRIVER", sim_path(), 1))
        return EXIT_FAILURE;
    const int result = stencil_main(argc, argv);
    int64_t peak_bytes = 0;
    for (int device = 0; device < SIM_DEVICES; device++)
        peak_bytes += sim_count_on(device).peak_device_bytes;
    printf("A rank held %" PRId64 " bytes, and uploaded %" PRId64 ".\n", peak_bytes, sim_count().uploaded_bytes);
    if (sim_misuse())
        fprintf(stderr, "the simulated driver objects: %s\n", sim_misuse());
    return sim_misuse() ? EXIT_FAILURE : result;
}
