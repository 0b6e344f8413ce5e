/* The way in: cuGetProcAddress, and around each call the lock, the checks that all share, and injected failures. */
#include "driver/each.h"
#include "driver/state.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>

#define INDEX(name, ...) INDEX_##name,
enum { SIM_CALLS(INDEX) CALLS };

typedef struct {
    const char *name;
    int version, traits;
    void (*function)(void);
} call;

/* What a call is about: its stream and its event, if it takes them, and so the context whose fault it reports. */
typedef struct {
    CUstream stream;
    CUevent event;
    CUcontext context;
} subject;

sim_state sim = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const call *call_at(size_t index);
static int64_t call_counts[CALLS];
static atomic_bool forked;
static struct {
    const char *only, *failed;
    int64_t countdown;
    CUresult result;
    bool paused;
} failure;

void lock(void)
{
    pthread_mutex_lock(&sim.lock);
}

void unlock(void)
{
    pthread_mutex_unlock(&sim.lock);
}

static void *or_exit(void *memory)
{
    if (!memory) {
        perror("the simulated driver");
        abort();
    }
    return memory;
}

void *allocate(size_t bytes)
{
    return or_exit(calloc(1, bytes ? bytes : 1));
}

void *resize(void *items, size_t bytes)
{
    return or_exit(realloc(items, bytes));
}

void note_misuse(const char *what)
{
    if (!sim.misuse)
        sim.misuse = what;
}

bool has_tag(const void *handle, int tag)
{
    return handle && *(const int *)handle == tag;
}

static void unlock_in_child(void)
{
    forked = sim.initialised;
    unlock();
}

__attribute__((constructor)) static void start(void)
{
    pthread_atfork(lock, unlock, unlock_in_child);
    reset_devices();
}

/* False if the call must not act. It reports `result` in either case, unless that is success. */
static bool enter(size_t index, subject *about, CUresult *result)
{
    const call *entered = call_at(index);
    const bool needs_context = (entered->traits & CALL_CONTEXT) == CALL_CONTEXT;
    const bool waits = (entered->traits & CALL_WAITS) == CALL_WAITS;
    before_call();
    lock();
    about->context = context_of(about->stream, about->event);
    const bool may_fail = is_chosen(about->context ? about->context->device : NO_DEVICE, sim.failing_device);
    sim.counts.calls++;
    call_counts[index]++;
    *result = CUDA_SUCCESS;
    if (forked && !(entered->traits & CALL_INFALLIBLE)) {
        note_misuse("CUDA was called in a child that was forked after cuInit");
        *result = CUDA_ERROR_NOT_INITIALIZED;
    } else if ((entered->traits & CALL_STARTED) && !sim.initialised) {
        *result = CUDA_ERROR_NOT_INITIALIZED;
    } else if (needs_context && !current_context()) {
        *result = CUDA_ERROR_INVALID_CONTEXT;
    } else if (needs_context && !(current_context()->counts.retains && about->context->counts.retains)) {
        *result = CUDA_ERROR_CONTEXT_IS_DESTROYED;
    } else if (entered->traits & CALL_UNSAFE) {
        *result = capture_refuse_unsafe_call();
    }
    if (*result)
        return false;
    if (may_fail && failure.countdown > 0 && !failure.paused && !(entered->traits & CALL_INFALLIBLE) &&
        (!failure.only || strcmp(failure.only, entered->name) == 0) && --failure.countdown == 0) {
        failure.failed = entered->name;
        *result = failure.result;
    } else if (may_fail && waits && sim.waits_to_refuse > 0) {
        sim.waits_to_refuse--;
        *result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    } else if (needs_context) {
        *result = about->context->fault;
    }
    if (waits && about->context->fault)
        drop_faulted_work();
    if (*result && index == INDEX_StreamEndCapture)
        capture_spoil_own();
    return !*result || (entered->traits & CALL_ALWAYS_ACTS);
}

static CUresult leave(size_t index, const subject *about, CUresult result)
{
    const bool may_notice_fault = (call_at(index)->traits & CALL_UNSAFE) && about->context;
    if (may_notice_fault && (!result || result == CUDA_ERROR_NOT_READY) && about->context->fault)
        result = about->context->fault;
    trace(index << 32 | result);
    if (!forked)
        run_eagerly();
    unlock();
    return result;
}

static void note_stream(subject *about, const CUstream *stream)
{
    about->stream = *stream ? *stream : CU_STREAM_LEGACY;
}

static void note_event(subject *about, const CUevent *event)
{
    about->event = *event;
}

static void note_other(const subject *about, const void *argument)
{
    (void)about;
    (void)argument;
}

#define PARAMETER(number, type) type p##number
#define ARGUMENT(number, type) p##number
#define NOTE_HANDLE(number, type) \
    _Generic(p##number, CUstream : note_stream, CUevent : note_event, default : note_other)(&about, &p##number)
#define WRAPPER(name, version, traits, ...)                                                \
    static CUresult locked_##name(EACH(PARAMETER, __VA_ARGS__))                            \
    {                                                                                      \
        subject about = {NULL, NULL, NULL};                                                \
        EACH(NOTE_HANDLE, __VA_ARGS__);                                                    \
        CUresult planned;                                                                  \
        const bool acts = enter(INDEX_##name, &about, &planned);                           \
        const CUresult result = acts ? do_cu##name(EACH(ARGUMENT, __VA_ARGS__)) : planned; \
        return leave(INDEX_##name, &about, planned ? planned : result);                    \
    }                                                                                      \
    _Static_assert(_Generic(locked_##name, PFN_cu##name##_v##version                       \
                            : true, default                                                \
                            : false),                                                      \
                   #name " differs from CUDA's");
SIM_CALLS(WRAPPER)

static const call *call_at(size_t index)
{
#define ENTRY(name, version, traits, ...) {"cu" #name, version, traits, (void (*)(void))locked_##name},
    static const call calls[] = {SIM_CALLS(ENTRY)};
    return &calls[index];
}

static size_t index_of(const char *name)
{
    size_t index = 0;
    while (index < CALLS && strcmp(call_at(index)->name, name) != 0)
        index++;
    return index;
}

/* Only the one signature of each call exists here, so asking for any other version finds nothing. */
CUresult cuGetProcAddress_v2(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *symbolStatus)
{
    lock();
    const bool valid = symbol && pfn && cudaVersion <= sim.driver_version;
    if (flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        note_misuse("the simulator has no calls for per-thread default streams");
    unlock();
    if (!valid)
        return CUDA_ERROR_INVALID_VALUE;
    const size_t index = index_of(symbol);
    *pfn = NULL;
    if (index < CALLS && call_at(index)->version == cudaVersion)
        memcpy((void *)pfn, (const void *)&call_at(index)->function, sizeof *pfn);
    if (symbolStatus)
        *symbolStatus = *pfn ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

const char *sim_path(void)
{
    Dl_info library;
    return dladdr(&sim, &library) ? library.dli_fname : NULL;
}

void sim_fail_call(const char *name, int64_t nth, CUresult result)
{
    lock();
    failure.only = name;
    failure.failed = NULL;
    failure.countdown = nth;
    failure.result = result;
    unlock();
}

const char *sim_failed_call(void)
{
    lock();
    const char *name = failure.failed;
    unlock();
    return name;
}

void sim_refuse_waits(int64_t count)
{
    lock();
    sim.waits_to_refuse = count;
    unlock();
}

void sim_pause_failure(bool paused)
{
    lock();
    failure.paused = paused;
    unlock();
}

void sim_fault_kernel(int64_t nth, CUresult result)
{
    lock();
    sim.kernels_until_fault = nth;
    sim.planned_fault = result;
    unlock();
}

void sim_fail_only_on(int device)
{
    lock();
    sim.failing_device = device;
    unlock();
}

void sim_ignore_wait(int64_t nth)
{
    lock();
    sim.waits_until_ignored = nth;
    unlock();
}

void sim_drop_pending(void)
{
    CUresult faults[SIM_MAX_DEVICES];
    lock();
    for (int device = 0; device < SIM_MAX_DEVICES; device++) {
        faults[device] = sim.contexts[device].fault;
        sim.contexts[device].fault = CUDA_ERROR_UNKNOWN;
    }
    drop_faulted_work();
    for (int device = 0; device < SIM_MAX_DEVICES; device++)
        sim.contexts[device].fault = faults[device];
    unlock();
}

void sim_reset(void)
{
    lock();
    drop_faulted_work();
    reset_devices();
    failure.failed = sim.misuse = NULL;
    failure.countdown = sim.kernels_until_fault = sim.waits_until_ignored = sim.waits_to_refuse = 0;
    unlock();
}

sim_counts sim_count(void)
{
    lock();
    drop_faulted_work();
    const sim_counts counts = sim.counts;
    unlock();
    return counts;
}

sim_device_counts sim_count_on(int device)
{
    lock();
    if (check_device(device))
        note_misuse("sim_count_on() was given an unknown device");
    const sim_device_counts counts = check_device(device) ? (sim_device_counts){0} : sim.contexts[device].counts;
    unlock();
    return counts;
}

int64_t sim_calls_of(const char *name)
{
    const size_t index = index_of(name);
    lock();
    if (index == CALLS)
        note_misuse("sim_calls_of() was given an unknown name");
    const int64_t count = index < CALLS ? call_counts[index] : 0;
    unlock();
    return count;
}

const char *sim_misuse(void)
{
    lock();
    const char *what = sim.misuse;
    unlock();
    return what;
}
