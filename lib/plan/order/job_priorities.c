/* The priorities "by copies", "Johnson's rule" and "NEH insertion". All see the DAG as independent jobs (jobs.h), order
 * those as a flow shop (flowshop.h, which has an example of each), and list the nodes job by job. */
#include "base/sort.h"
#include "plan/model/costs.h"
#include "plan/order/priority.h"

enum {
    FEW_JOBS = 64,         /* up to here, insertion is worth a try whatever time is spare */
    NS_A_POSITION = 12,    /* what judging one position for a job costs */
    POSITIONS_A_ROUND = 8, /* for each job, in a round of taking some out and inserting them again */
    SMALL_JOB = 16,        /* nodes. Within larger jobs, the order may matter more than between them */
    LONG_COPIES = 16,      /* launches. Briefer copies hide behind any long kernel, and gain more from being merged */
};

static bool uses_link(const spli_order_input *input)
{
    const spli_resources *resources = &input->problem->hardware.resources;
    for (uint32_t r = 0; r < resources->count; r++)
        if (spli_is_copy_engine(&resources->at[r]) && input->bounds->busy_ns[r])
            return true;
    return false;
}

/* With no copies, or a single job, there is no flow shop to order. */
static bool allot_johnson(const spli_order_input *input, spli_allowance *allowance)
{
    if (uses_link(input) && !spli_find_jobs(input->problem, input->dag, input->jobs))
        return false;
    allowance->skip = input->jobs->jobs.count < 2;
    return true;
}

/* Whether most jobs have a guessed cost, and not all the same task's, as a loop's tiles do. */
static bool judge_guesses(const spli_order_input *input, bool *are_many)
{
    const size_t count = input->jobs->jobs.count;
    bool *has_guess = spli_allocate_zeroed(count, sizeof *has_guess);
    if (!has_guess)
        return false;
    size_t guessed = 0;
    uint32_t last_task = SPLI_NONE;
    bool differ = false;
    for (uint32_t v = 0; v < input->dag->count; v++) {
        const spli_node *node = &input->dag->nodes[v];
        const uint32_t job = input->jobs->job_of[v];
        if (job == SPLI_NONE || has_guess[job] || !spli_is_guessed(input->problem, node))
            continue;
        has_guess[job] = true;
        differ |= guessed++ && node->task != last_task;
        last_task = node->task;
    }
    free(has_guess);
    *are_many = differ && 2 * guessed > count;
    return true;
}

static bool has_long_copies(const spli_order_input *input)
{
    const spli_jobs *jobs = input->jobs;
    int64_t ns = 0;
    for (const spli_job *job = jobs->jobs.at; job < jobs->jobs.at + jobs->jobs.count; job++)
        ns += job->ns[SPLI_UPLOAD_STAGE] + job->ns[SPLI_DOWNLOAD_STAGE];
    return ns / (int64_t)jobs->jobs.count / LONG_COPIES >= input->problem->issue_ns[SPLI_STEP_KERNEL];
}

static bool allot_by_copies(const spli_order_input *input, spli_allowance *allowance)
{
    if (!allot_johnson(input, allowance))
        return false;
    bool suits = !allowance->skip && input->dag->count / SMALL_JOB <= input->jobs->jobs.count && has_long_copies(input);
    if (suits && !judge_guesses(input, &suits))
        return false;
    allowance->skip = !suits;
    return true;
}

/* The first insertion of n jobs judges about n^2 positions. Half of the time that is left goes to further rounds. */
static bool allot_insertion(const spli_order_input *input, spli_allowance *allowance)
{
    if (!allot_johnson(input, allowance))
        return false;
    const int64_t jobs = (int64_t)input->jobs->jobs.count;
    const int64_t first_ns = jobs * jobs * NS_A_POSITION, round_ns = jobs * POSITIONS_A_ROUND * NS_A_POSITION;
    allowance->skip |= jobs > FEW_JOBS && first_ns > allowance->spare_ns;
    if (allowance->skip)
        return true;
    const int64_t affordable = spli_max(0, allowance->spare_ns - first_ns) / 2 / round_ns;
    const int64_t useful = jobs * jobs * (allowance->thorough ? 8 : 1);
    allowance->rounds = (uint32_t)spli_min(affordable, useful);
    allowance->spare_ns -= first_ns + allowance->rounds * round_ns;
    return true;
}

/* Room for an order of the jobs, or NULL. */
static uint32_t *start_job_order(const spli_order_input *input)
{
    if (!spli_find_jobs(input->problem, input->dag, input->jobs))
        return NULL;
    return spli_allocate(input->jobs->jobs.count, sizeof(uint32_t));
}

static bool simulate_job_order(const spli_order_input *input, const uint32_t *job_order, spli_schedule *out)
{
    return spli_list_by_jobs(input->dag, input->jobs, job_order, input->best->order, input->list) &&
           spli_simulate_list(input, out);
}

static bool schedule_by_copies(const spli_order_input *input, uint32_t rounds, spli_schedule *out)
{
    (void)rounds;
    uint32_t *job_order = start_job_order(input);
    const uint32_t count = (uint32_t)input->jobs->jobs.count;
    const bool ok = job_order && spli_order_by_copies(input->jobs->jobs.at, count, job_order) &&
                    simulate_job_order(input, job_order, out);
    free(job_order);
    return ok;
}

static bool schedule_johnson(const spli_order_input *input, uint32_t rounds, spli_schedule *out)
{
    (void)rounds;
    uint32_t *job_order = start_job_order(input);
    const uint32_t count = (uint32_t)input->jobs->jobs.count;
    const bool roughly = input->problem->options.effort != SPL_THOROUGH && count >= SPLI_LARGE_DAG;
    const bool ok = job_order && spli_order_by_johnson(input->jobs->jobs.at, count, roughly, job_order) &&
                    simulate_job_order(input, job_order, out);
    free(job_order);
    return ok;
}

/* For each job, the GPU of its last step on one. NULL if memory runs out. */
static uint8_t *find_gpus(const spli_order_input *input)
{
    uint8_t *gpus = spli_allocate_zeroed(input->jobs->jobs.count, sizeof *gpus);
    for (uint32_t v = 0; gpus && v < input->dag->count; v++) {
        const spli_node *node = &input->dag->nodes[v];
        if (input->jobs->job_of[v] != SPLI_NONE && node->kind != SPLI_JOIN && !spli_runs_on_thread(node->kind))
            gpus[input->jobs->job_of[v]] = (uint8_t)spli_gpu_of(input->problem, node);
    }
    return gpus;
}

/* Each GPU is a flow shop of its own. The other rules sort by a key, which orders any subset as it would alone; but an
 * insertion depends on the other jobs. The GPUs' orders are then interleaved, since one thread issues them all. */
static bool insert_on_each_gpu(const spli_order_input *input, uint32_t rounds, uint32_t *job_order)
{
    const uint32_t count = (uint32_t)input->jobs->jobs.count;
    uint8_t *gpus = find_gpus(input);
    spli_job *own = spli_allocate(count, sizeof *own);
    uint32_t *numbers = spli_allocate(count, sizeof *numbers);
    spli_keyed *by_turn = spli_allocate(count, sizeof *by_turn), *next = by_turn;
    bool ok = gpus && own && numbers && by_turn;
    for (uint32_t gpu = 0; ok && gpu < input->problem->gpus; gpu++) {
        uint32_t own_count = 0;
        for (uint32_t j = 0; j < count; j++)
            if (gpus[j] == gpu) {
                numbers[own_count] = j;
                own[own_count++] = input->jobs->jobs.at[j];
            }
        ok = spli_order_by_insertion(own, own_count, rounds, job_order);
        for (uint32_t turn = 0; ok && turn < own_count; turn++)
            *next++ = (spli_keyed){turn, numbers[job_order[turn]]};
    }
    ok = ok && spli_sort(by_turn, count);
    for (uint32_t j = 0; ok && j < count; j++)
        job_order[j] = by_turn[j].index;
    free(gpus);
    free(own);
    free(numbers);
    free(by_turn);
    return ok;
}

static bool schedule_insertion(const spli_order_input *input, uint32_t rounds, spli_schedule *out)
{
    uint32_t *job_order = start_job_order(input);
    const uint32_t count = (uint32_t)input->jobs->jobs.count;
    bool ok = job_order != NULL;
    if (ok)
        ok = input->problem->gpus > 1 ? insert_on_each_gpu(input, rounds, job_order)
                                      : spli_order_by_insertion(input->jobs->jobs.at, count, rounds, job_order);
    ok = ok && simulate_job_order(input, job_order, out);
    free(job_order);
    return ok;
}

const spli_priority spli_by_copies = {
    .name = "by copies", .allot = allot_by_copies, .schedule = schedule_by_copies, .is_for_guesses = true};
const spli_priority spli_johnson = {.name = "Johnson's rule", .allot = allot_johnson, .schedule = schedule_johnson};
const spli_priority spli_insertion = {
    .name = "NEH insertion", .allot = allot_insertion, .schedule = schedule_insertion};
