/* The order in which work runs. A wait or a poll marks what it depends on as wanted, and only wanted work must run.
 * The seed decides how much else runs, and which of the ready operations goes first. */
#include "driver/state.h"
#include "driver/watch.h"

#include <stdatomic.h>
#include <time.h>

enum { CANDIDATES = 8, MOST_PENDING = 1 << 16, SPIN_NAP_NS = 50000, KNOWN_LANES = 64 };

typedef struct edge {
    operation *from, *to; /* `from` is NULL once it has ended */
    struct edge *next;    /* of those that leave `from` */
} edge;

struct operation {
    int64_t references, end_ns;
    uint64_t lane, serial; /* both count from the latest sim_seed() */
    size_t waiting, slot, edge_count;
    int device;
    bool wanted, ended;
    work *job;
    edge *followers;
    operation *next_to_mark;
    edge edges[];
};

typedef struct {
    operation **at;
    size_t count, capacity;
} ready_list;

typedef enum { NEWEST_FIRST, FAVOURED_LANE_FIRST, ANY_FIRST, OLDEST_FIRST, PREFERENCES } preference;

static ready_list ready[2]; /* by `wanted` */
static size_t unfinished;
static uint64_t serials, random_state, lane_salt;
static preference preferred;
static unsigned eager_percent, eager_burst;
static int64_t host_clock_ns;   /* the latest end that the host has seen */
static int64_t device_clock_ns; /* the latest end of all */
static const operation *running;
static uint64_t recent_lanes[KNOWN_LANES], lanes_seen; /* a ring, in the order of their first use */
static uint64_t digest;
static void (*_Atomic call_hook)(void);

static uint64_t scramble(uint64_t x)
{
    x = (x ^ x >> 32) * 0x9e3779b97f4a7c15U;
    x = (x ^ x >> 29) * 0xd6e8feb86659fd93U;
    return x ^ x >> 32;
}

static uint64_t random_below(uint64_t limit)
{
    return scramble(++random_state) % limit;
}

void trace(uint64_t value)
{
    digest = scramble(digest + value + 1);
}

uint64_t sim_digest(void)
{
    lock();
    const uint64_t so_far = digest;
    unlock();
    return so_far;
}

void sim_before_each_call(void (*hook)(void))
{
    call_hook = hook;
}

void before_call(void)
{
    void (*const hook)(void) = atomic_load_explicit(&call_hook, memory_order_relaxed);
    if (hook)
        hook();
}

/* Numbers lanes by their first use, so that favour does not depend on how many streams earlier tests made. */
static uint64_t number_of(uint64_t lane)
{
    for (uint64_t age = 1; age <= KNOWN_LANES && age <= lanes_seen; age++)
        if (recent_lanes[(lanes_seen - age) % KNOWN_LANES] == lane)
            return lanes_seen - age;
    recent_lanes[lanes_seen % KNOWN_LANES] = lane;
    return lanes_seen++;
}

work *work_create(work_kind kind, void (*run)(void *), size_t data_bytes)
{
    work *made = allocate(sizeof *made + data_bytes);
    made->references = 1;
    made->duration_ns = 2000;
    made->kind = kind;
    made->device = NO_DEVICE;
    made->run = run;
    return made;
}

work *work_keep(work *kept)
{
    if (kept)
        kept->references++;
    return kept;
}

void work_release(work *released)
{
    if (!released || --released->references > 0)
        return;
    if (released->drop)
        released->drop(released->data);
    (void)do_cuMemFree(released->owned);
    free(released);
}

operation *operation_keep(operation *kept)
{
    if (kept)
        kept->references++;
    return kept;
}

void operation_release(operation *released)
{
    if (released && --released->references == 0)
        free(released);
}

static void enter_ready(operation *op)
{
    ready_list *list = &ready[op->wanted];
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 64;
        list->at = resize(list->at, list->capacity * sizeof(operation *));
    }
    op->slot = list->count;
    list->at[list->count++] = op;
}

static void leave_ready(const operation *op)
{
    ready_list *list = &ready[op->wanted];
    list->at[op->slot] = list->at[--list->count];
    list->at[op->slot]->slot = op->slot;
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

operation *operation_add(work *job, int device, uint64_t lane, operation *const *after, size_t count)
{
    operation *op = allocate(sizeof *op + count * sizeof(edge));
    op->references = 2; /* the caller's, and one until it ends */
    op->end_ns = host_clock_ns;
    op->lane = number_of(lane);
    op->serial = ++serials;
    op->device = job && job->device != NO_DEVICE ? job->device : device;
    op->job = job;
    for (size_t i = 0; i < count; i++) {
        if (after[i] && after[i]->ended) {
            op->end_ns = later(op->end_ns, after[i]->end_ns);
        } else if (after[i]) {
            edge *link = &op->edges[op->edge_count++];
            *link = (edge){after[i], op, after[i]->followers};
            after[i]->followers = link;
        }
    }
    op->waiting = op->edge_count;
    if (!op->waiting)
        enter_ready(op);
    unfinished++;
    sim.counts.pending += job != NULL;
    return op;
}

void fault_running_context(CUresult result)
{
    if (running && !sim.contexts[running->device].fault)
        sim.contexts[running->device].fault = result;
}

UNWATCHED_FUNCTION int running_device(void)
{
    return running->device;
}

void work_run(work *job)
{
    CUcontext context = &sim.contexts[running->device];
    if (job->kind == WORK_KERNEL && is_chosen(context->device, sim.failing_device) && sim.kernels_until_fault > 0 &&
        --sim.kernels_until_fault == 0)
        fault_running_context(sim.planned_fault);
    if (context->fault)
        return;
    job->run(job->data);
    sim.counts.kernels += job->kind == WORK_KERNEL;
    sim.counts.copies += job->kind == WORK_COPY;
    sim.counts.fills += job->kind == WORK_FILL;
    context->counts.kernels += job->kind == WORK_KERNEL;
    context->counts.copies += job->kind == WORK_COPY;
    context->counts.fills += job->kind == WORK_FILL;
}

static void run_job(operation *op)
{
    work *job = op->job;
    running = op;
    work_run(job);
    running = NULL;
    op->end_ns += job->duration_ns;
    sim.counts.pending--;
    work_release(job);
}

static void run(operation *op)
{
    leave_ready(op);
    if (op->job)
        run_job(op);
    op->ended = true;
    device_clock_ns = later(device_clock_ns, op->end_ns);
    trace(op->serial);
    trace(op->lane);
    trace((uint64_t)(op->end_ns - host_clock_ns));
    unfinished--;
    for (edge *link = op->followers; link; link = link->next) {
        link->from = NULL;
        link->to->end_ns = later(link->to->end_ns, op->end_ns);
        if (--link->to->waiting == 0)
            enter_ready(link->to);
    }
    operation_release(op);
}

/* Markers that nothing has waited for would stay among the candidates, and so sway the next seed's choices. */
static void run_ready_markers(void)
{
    for (size_t before = 0; before != unfinished;) {
        before = unfinished;
        for (const ready_list *list = ready; list < ready + 2; list++)
            for (size_t i = 0; i < list->count; i++)
                if (!list->at[i]->job)
                    run(list->at[i]);
    }
}

void sim_seed(uint64_t seed)
{
    static const unsigned percents[] = {0, 0, 0, 3, 20, 100};
    lock();
    run_ready_markers();
    host_clock_ns = device_clock_ns;
    serials = lanes_seen = digest = 0;
    random_state = lane_salt = scramble(seed);
    preferred = seed ? (preference)random_below(PREFERENCES) : NEWEST_FIRST;
    eager_percent = seed ? percents[random_below(sizeof percents / sizeof *percents)] : 0;
    eager_burst = 1U << random_below(6);
    unlock();
}

/* Markers go first, or they would hide the work behind them from the choice. */
static uint64_t favour(const operation *op)
{
    if (!op->job)
        return UINT64_MAX;
    switch (preferred) {
    case NEWEST_FIRST:
        return op->serial;
    case OLDEST_FIRST:
        return ~op->serial;
    case FAVOURED_LANE_FIRST:
        return scramble(op->lane ^ lane_salt);
    default:
        return random_below(UINT64_MAX);
    }
}

static bool spins(const operation *op)
{
    return op->job && op->job->ready && !sim.contexts[op->device].fault && !op->job->ready(op->job->data);
}

static bool run_one(const ready_list *list)
{
    operation *best = NULL;
    uint64_t best_favour = 0;
    const size_t first = list->count > CANDIDATES ? random_below(list->count) : 0;
    for (size_t i = 0; i < list->count && (i < CANDIDATES || !best); i++) {
        operation *op = list->at[(first + i) % list->count];
        const uint64_t its_favour = favour(op);
        if (!spins(op) && (!best || its_favour > best_favour)) {
            best = op;
            best_favour = its_favour;
        }
    }
    if (best)
        run(best);
    return best != NULL;
}

void run_eagerly(void)
{
    if (unfinished <= MOST_PENDING && (!eager_percent || random_below(100) >= eager_percent))
        return;
    for (unsigned i = 0; i < eager_burst + 4U * (unfinished > MOST_PENDING); i++)
        if (!run_one(&ready[false]) && !run_one(&ready[true]))
            break;
}

void sim_run_pending(void)
{
    lock();
    while (run_one(&ready[false]) || run_one(&ready[true]))
        continue;
    unlock();
}

static void want_one(operation *op, operation **to_mark)
{
    if (!op || op->ended || op->wanted)
        return;
    if (!op->waiting)
        leave_ready(op);
    op->wanted = true;
    if (!op->waiting)
        enter_ready(op);
    op->next_to_mark = *to_mark;
    *to_mark = op;
}

static void want(operation *target)
{
    operation *to_mark = NULL;
    want_one(target, &to_mark);
    while (to_mark) {
        const operation *op = to_mark;
        to_mark = op->next_to_mark;
        for (size_t i = 0; i < op->edge_count; i++)
            want_one(op->edges[i].from, &to_mark);
    }
}

static void nap(void)
{
    unlock();
    nanosleep(&(struct timespec){.tv_nsec = SPIN_NAP_NS}, NULL);
    lock();
}

void operation_finish(operation *target)
{
    if (!target)
        return;
    want(operation_keep(target));
    while (!target->ended)
        if (!run_one(&ready[true]))
            nap();
    host_clock_ns = later(host_clock_ns, target->end_ns);
    operation_release(target);
}

/* Each poll runs at least one operation, and one in four runs all that it can. */
bool operation_poll(operation *target)
{
    if (!target)
        return true;
    want(target);
    uint64_t steps = random_below(4) ? 1 + random_below(8) : UINT64_MAX;
    while (!target->ended && steps > 0 && run_one(&ready[true]))
        steps--;
    if (target->ended)
        host_clock_ns = later(host_clock_ns, target->end_ns);
    return target->ended;
}

bool operation_pending(const operation *op)
{
    return op && !op->ended;
}

int64_t operation_end_ns(const operation *ended)
{
    return ended->end_ns;
}

/* A fault ends all of its context's work at once. */
void drop_faulted_work(void)
{
    for (bool dropped = true; dropped;) {
        dropped = false;
        for (const ready_list *list = ready; list < ready + 2; list++) {
            for (size_t i = 0; i < list->count; i++) {
                if (sim.contexts[list->at[i]->device].fault) {
                    run(list->at[i]);
                    dropped = true;
                }
            }
        }
    }
}
