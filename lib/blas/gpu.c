#include "blas/gpu.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "blas/copies.h"
#include "blas/costs.h"
#include "blas/invoke.h"
#include "blas/settings.h"

enum { MOST_FAILURES_IN_A_ROW = 3, EXIT_PATIENCE_S = 10, NS_PER_S = 1000000000 };

/* The function of that name and type in a loaded library, or NULL. */
#define FIND(library, name) ((__typeof__(name) *)find(library, #name))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t owner; /* set before the lock is first taken, so that a forked child never waits for it */
static const char *_Atomic obstacle;

/* Under the lock. They last as long as the process. */
static void *linalg_library;
static spl_linalg *linalg;
static __typeof__(spl_error) *last_error;
static int failures_in_a_row;

static void (*find(void *library, const char *name))(void)
{
    const void *symbol = dlsym(library, name);
    void (*function)(void);
    memcpy((void *)&function, (const void *)&symbol, sizeof function);
    return function;
}

static const char *give_up(const char *what, const char *why)
{
    static char text[512];
    (void)snprintf(text, sizeof text, "%s: %s", what, why);
    obstacle = text;
    return text;
}

static void note_rates(const spl_machine *machine, __typeof__(spl_machine_figure) *figure)
{
    __typeof__(cudaDeviceGetAttribute) *ask = FIND(linalg_library, cudaDeviceGetAttribute);
    int slowdown = 0;
    if (!ask || ask(&slowdown, cudaDevAttrSingleToDoublePrecisionPerfRatio, 0) != cudaSuccess || slowdown < 1)
        slowdown = 1;
    const double gflops = figure(machine, SPL_FIGURE_GFLOPS);
    spli_blas_note_start(gflops, gflops / slowdown, figure(machine, SPL_FIGURE_H2D_GB_PER_S));
}

/* The core comes first: it is small, and where it finds no GPU the vendor's libraries need not be loaded. */
static const char *start(void)
{
    void *core = dlopen("libstreamplan.so.0", RTLD_NOW | RTLD_LOCAL);
    if (!core)
        return give_up("a library is missing", dlerror());
    last_error = FIND(core, spl_error);
    spl_context *context = NULL;
    if (FIND(core, spl_context_create)(NULL, 0, &context) != SPL_OK)
        return give_up("no GPU", last_error());

    /* Panels on the CPU may go to a LAPACK that is not the program's. Only those that cuSOLVER must not see do. */
    const spl_linalg_desc desc = {
        .context = context, .block = spli_blas_get_settings()->block, .panels = SPL_PANELS_GPU};
    linalg_library = dlopen("libstreamplan-linalg.so.0", RTLD_NOW | RTLD_LOCAL);
    if (!linalg_library)
        (void)give_up("a library is missing", dlerror());
    else if (FIND(linalg_library, spl_linalg_create)(&desc, sizeof desc, &linalg) != SPL_OK)
        (void)give_up("no GPU", last_error());
    if (linalg)
        note_rates(FIND(core, spl_context_machine)(context), FIND(core, spl_machine_figure));
    else
        FIND(core, spl_context_destroy)(context);
    return obstacle;
}

const char *spli_blas_gpu_obstacle(void)
{
    if (obstacle)
        return obstacle;
    return owner && owner != getpid() ? "this process was forked after CUDA had started" : NULL;
}

static bool lock_within(double seconds)
{
    if (seconds < 0)
        return pthread_mutex_lock(&lock) == 0;
    struct timespec deadline;
    (void)clock_gettime(CLOCK_REALTIME, &deadline);
    const int64_t ns = deadline.tv_nsec + (int64_t)(seconds * NS_PER_S);
    deadline.tv_sec += ns / NS_PER_S;
    deadline.tv_nsec = ns % NS_PER_S;
    return pthread_mutex_timedlock(&lock, &deadline) == 0;
}

/* CUDA and the vendor's libraries are about to shut down, while other threads and older exit handlers may still call
 * BLAS. So the call that is on the GPU gets time to end, and later ones stay on the CPU. */
static void leave_gpu_at_exit(void)
{
    if (spli_blas_gpu_obstacle())
        return;
    obstacle = "the process is exiting";
    if (lock_within(EXIT_PATIENCE_S))
        spli_blas_release_gpu();
}

/* Exit handlers run newest first, and the vendor's libraries add theirs as their parts are first used. So ours is added
 * again after each routine's first call. */
static void precede_exit_handlers(const spli_blas_call *call)
{
    static bool was_called[SPLI_BLAS_ROUTINES][SPLI_BLAS_TYPES];
    if (!was_called[call->routine][call->type])
        was_called[call->routine][call->type] = atexit(leave_gpu_at_exit) == 0;
}

const char *spli_blas_take_gpu(double patience_s)
{
    pid_t nobody = 0;
    (void)atomic_compare_exchange_strong(&owner, &nobody, getpid());
    if (!lock_within(patience_s))
        return "the GPU is busy with other threads' calls";
    const char *reason = obstacle;
    if (!reason && !linalg && !(reason = start()))
        (void)atexit(leave_gpu_at_exit);
    if (reason)
        spli_blas_release_gpu();
    return reason;
}

void spli_blas_release_gpu(void)
{
    pthread_mutex_unlock(&lock);
}

static const char *run_with_copies(void (*routine)(void), spli_blas_call *call, const spli_blas_copies *copies)
{
    const spl_status status =
        spli_blas_invoke(routine, linalg, call, call->is_row_major ? copies->arrays : call->arrays);
    const bool was_refused = status == SPL_INVALID || status == SPL_NO_MEMORY || status == SPL_LIMIT;
    const bool has_failed = status != SPL_OK && !was_refused;
    if (call->is_row_major ? status == SPL_OK : has_failed)
        spli_blas_copy_back(call, copies);
    if (status == SPL_OK)
        failures_in_a_row = 0;
    else if (has_failed && ++failures_in_a_row == MOST_FAILURES_IN_A_ROW)
        return give_up("the GPU keeps failing", last_error());
    return status == SPL_OK ? NULL : last_error();
}

const char *spli_blas_run_on_gpu(spli_blas_call *call)
{
    char name[32];
    (void)snprintf(name, sizeof name, "spl_%s", call->name);
    void (*routine)(void) = find(linalg_library, name);
    if (!routine)
        return "libstreamplan-linalg is too old for this routine";
    if (call->refuses_nans && spli_blas_has_nan(call))
        return "LAPACKE has its own answer to a NaN";
    spli_blas_copies copies;
    if (!spli_blas_copy_in(call, &copies))
        return "no host memory for a copy of the input";
    const char *reason = run_with_copies(routine, call, &copies);
    spli_blas_drop_copies();
    precede_exit_handlers(call);
    return reason;
}
