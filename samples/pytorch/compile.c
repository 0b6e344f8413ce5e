/* From an expression to a kernel, through NVRTC. */
#include "map.h"

#include <cuda.h>
#include <nvrtc.h>
#include <stdlib.h>

static const char source[] =
    "extern \"C\" __global__ void map(size_t n, const float *xs, const float *ys, float *out)\n"
    "{\n"
    "    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;\n"
    "    if (i < n) {\n"
    "        const float x = xs[i], y = ys[i];\n"
    "        out[i] =\n"
    "#include \"expression\"\n"
    "        ;\n"
    "    }\n"
    "}\n";

static void explain(nvrtcProgram program, nvrtcResult result, char *log, size_t log_bytes)
{
    size_t bytes = 0;
    char *details = program && nvrtcGetProgramLogSize(program, &bytes) == NVRTC_SUCCESS ? calloc(bytes + 1, 1) : NULL;
    if (details)
        (void)nvrtcGetProgramLog(program, details);
    (void)snprintf(log, log_bytes, "%s\n%s", nvrtcGetErrorString(result), details ? details : "");
    free(details);
}

/* The caller frees the code. */
static char *build(const char *expression, int sm, char *log, size_t log_bytes)
{
    char architecture[32];
    (void)snprintf(architecture, sizeof architecture, "--gpu-architecture=sm_%d", sm);
    const char *const options[] = {architecture};
    const char *const header_name = "expression";
    nvrtcProgram program = NULL;
    size_t bytes = 0;
    char *code = NULL;
    nvrtcResult result = nvrtcCreateProgram(&program, source, "map.cu", 1, &expression, &header_name);
    if (result == NVRTC_SUCCESS)
        result = nvrtcCompileProgram(program, 1, options);
    if (result == NVRTC_SUCCESS)
        result = nvrtcGetCUBINSize(program, &bytes);
    if (result == NVRTC_SUCCESS) {
        code = malloc(bytes);
        result = code ? nvrtcGetCUBIN(program, code) : NVRTC_ERROR_OUT_OF_MEMORY;
    }
    if (result != NVRTC_SUCCESS) {
        explain(program, result, log, log_bytes);
        free(code);
        code = NULL;
    }
    if (program)
        (void)nvrtcDestroyProgram(&program);
    return code;
}

void *map_compile(const char *expression, int sm, char *log, size_t log_bytes)
{
    char *code = build(expression, sm, log, log_bytes);
    if (!code)
        return NULL;
    CUlibrary library = NULL;
    CUkernel kernel = NULL;
    CUresult result = cuLibraryLoadData(&library, code, NULL, NULL, 0, NULL, NULL, 0);
    free(code);
    if (result == CUDA_SUCCESS)
        result = cuLibraryGetKernel(&kernel, library, "map");
    if (result == CUDA_SUCCESS)
        return kernel;
    (void)snprintf(log, log_bytes, "loading the kernel gives CUDA error %d", (int)result);
    if (library)
        (void)cuLibraryUnload(library);
    return NULL;
}
