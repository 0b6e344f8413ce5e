#include "cuda/steps/ties.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/sets.h"

/* Sizes and counts are mostly below these addresses, and doubles above. */
static const uint64_t lowest_address = UINT64_C(1) << 20, highest_address = UINT64_C(1) << 57;

typedef enum { BY_OPTIONS, BY_BUFFER, BY_NAMED_BUFFER, BY_TASK, BY_KERNEL, BY_POINTER } reason;

/* The GPUs that are left, and the reason that left out most. */
typedef struct {
    spli_gpu_set gpus;
    bool needs_one_device; /* though several may seem to do */
    uint8_t reason;
    uint32_t who; /* a buffer or a task */
} claim;

/* The groups' members are the buffers, and then the tasks. */
typedef struct {
    const spli_ties *ties;
    const spli_run_memory *memory;
    bool reads_live;
    uint32_t *groups;
    claim *claims; /* of each group, at its root */
} tying;

typedef struct {
    char text[sizeof(spli_label) + 2 * sizeof(spli_gpu_name)];
} clause;

static clause describe(const tying *job, claim told)
{
    static const char *const verbs[] = {[BY_BUFFER] = "is on",
                                        [BY_NAMED_BUFFER] = "is tied to",
                                        [BY_TASK] = "is tied to",
                                        [BY_KERNEL] = "has its kernel on",
                                        [BY_POINTER] = "is passed a pointer to memory of"};
    const spli_program *program = job->ties->declared;
    clause said;
    if (told.reason == BY_OPTIONS) {
        (void)snprintf(said.text, sizeof said.text, "the options have .gpus = %" PRIu32, job->ties->usable);
        return said;
    }
    const spli_label who =
        told.reason < BY_TASK ? spli_buffer_label(program, told.who) : spli_task_label(program, told.who);
    (void)snprintf(said.text, sizeof said.text, "%s %s %s", who.text, verbs[told.reason],
                   spli_name_gpu(&job->memory->gpu[spli_lowest_gpu(told.gpus)]).text);
    return said;
}

static const char *cure_for(claim a, claim b)
{
    if (a.reason == BY_OPTIONS)
        return "raise that, or leave it out";
    if (a.reason == BY_POINTER || b.reason == BY_POINTER)
        return "put both on one GPU, or give the task a .gpu that reaches both";
    return b.reason == BY_NAMED_BUFFER && a.who == b.who ? "leave its .gpu out"
                                                         : "put both on one GPU, as by .gpu or spl_d2d()";
}

static spl_status narrow(const tying *job, claim *so_far, claim added)
{
    const spli_gpu_set left = so_far->gpus & added.gpus;
    if (!left)
        return spli_fail(SPL_INVALID, "%s, but %s; %s", describe(job, *so_far).text, describe(job, added).text,
                         cure_for(*so_far, added));
    added.needs_one_device |= so_far->needs_one_device;
    if (left != so_far->gpus || (so_far->reason == BY_OPTIONS && added.gpus == left))
        *so_far = added;
    so_far->gpus = left;
    so_far->needs_one_device = added.needs_one_device;
    return SPL_OK;
}

/* One that does not exist is the planner's to refuse. */
static spli_gpu_set named_gpu(const spli_ties *ties, uint32_t gpu)
{
    return gpu < ties->kernels->gpus->count ? spli_only_gpu(gpu) : SPLI_ANY_GPU;
}

static spl_status claim_buffer(const tying *job, uint32_t b)
{
    const spli_ties *ties = job->ties;
    const spli_buffer *buffer = &(ties->tied ? ties->tied : ties->declared)->buffers.at[b];
    if (!buffer->external)
        return SPL_OK;
    const spli_gpu_set found = job->memory->allocations[spli_device_side(b)].gpus;
    const spl_status status = narrow(job, &job->claims[b], (claim){found, false, BY_BUFFER, b});
    if (status != SPL_OK || !buffer->names_gpu)
        return status;
    return narrow(job, &job->claims[b], (claim){named_gpu(ties, buffer->gpu), false, BY_NAMED_BUFFER, b});
}

static spl_status claim_pointer(const tying *job, uint32_t task, uint64_t address, claim *so_far)
{
    spli_gpu_set gpus = SPLI_ANY_GPU;
    if (address < lowest_address || address >= highest_address)
        return SPL_OK;
    const spl_status status = spli_find_gpus_of(job->memory->gpu, address, &gpus);
    return status == SPL_OK ? narrow(job, so_far, (claim){gpus, false, BY_POINTER, task}) : status;
}

/* Whether a field replaces some of the 8 bytes at `offset` of a parameter. Its fields lie between it and `end`. */
static bool is_replaced(const spli_arg *parameter, const spli_arg *end, uint32_t offset)
{
    for (const spli_arg *field = parameter + 1; field < end && field->field_offset != SPLI_NONE; field++)
        if (field->field_offset < offset + sizeof(void *) && offset < field->field_offset + field->size)
            return true;
    return false;
}

static bool is_live_pointer(const spli_arg *arg)
{
    return arg->kind == SPLI_ARG_VALUE_AT && arg->size >= sizeof(void *);
}

static spl_status claim_pointers(const tying *job, uint32_t task, claim *so_far)
{
    const spli_program *program = job->ties->declared;
    const spli_work *work = spli_work_of(program, task);
    spl_status status = claim_pointer(job, task, (uintptr_t)work->user, so_far);
    for (uint32_t a = work->first_arg; a < work->first_arg + work->arg_count; a++) {
        const spli_arg *arg = &program->args.at[a];
        if (arg->kind != SPLI_ARG_VALUE && !(job->reads_live && is_live_pointer(arg)))
            continue;
        const unsigned char *value = arg->kind == SPLI_ARG_VALUE ? &program->values.at[arg->index] : arg->at;
        const spli_arg *end =
            arg->field_offset == SPLI_NONE ? program->args.at + work->first_arg + work->arg_count : arg;
        for (uint32_t at = 0; status == SPL_OK && at + sizeof(uint64_t) <= arg->size; at += sizeof(uint64_t)) {
            uint64_t word = 0;
            memcpy(&word, value + at, sizeof word);
            status = is_replaced(arg, end, at) ? SPL_OK : claim_pointer(job, task, word, so_far);
        }
    }
    return status;
}

/* Where a function's GPU is unknown (spli_find_owner()), the task's other reasons decide. */
static spl_status claim_kernel(const tying *job, uint32_t task, claim *so_far)
{
    const spli_program *program = job->ties->declared;
    const spli_gpu_set able = job->ties->kernels->able[program->tasks.at[task].work];
    const bool is_function = spli_work_of(program, task)->fn.kind == SPL_FN_FUNCTION;
    return able ? narrow(job, so_far, (claim){able, is_function, BY_KERNEL, task}) : SPL_OK;
}

static bool is_on_a_gpu(const spli_task *task)
{
    return task->work != SPLI_NONE && task->kind != SPLI_HOST;
}

static spl_status claim_task(const tying *job, uint32_t t)
{
    const spli_program *program = job->ties->declared;
    const spli_task *task = &program->tasks.at[t];
    const uint32_t member = (uint32_t)program->buffers.count + t;
    claim own = job->claims[member];
    spl_status status = task->movable ? claim_pointers(job, t, &own)
                                      : narrow(job, &own, (claim){named_gpu(job->ties, task->gpu), false, BY_TASK, t});
    if (status == SPL_OK && task->kind == SPLI_KERNEL)
        status = claim_kernel(job, t, &own);
    for (uint32_t u = task->first_use; status == SPL_OK && u < task->first_use + task->use_count; u++) {
        const uint32_t b = program->uses.at[u].buffer;
        if (!program->buffers.at[b].external && !program->buffers.at[b].fixed)
            continue;
        status = narrow(job, &own, job->claims[spli_set_of(job->groups, b)]);
        spli_sets_join(job->groups, member, b);
    }
    job->claims[spli_set_of(job->groups, member)] = own;
    if (status != SPL_OK)
        spli_error_set(status, spl_cuda_error(), "%s cannot run: %s", spli_task_label(program, t).text, spl_error());
    return status;
}

static spli_gpu_set gpus_left(const tying *job, uint32_t member)
{
    const claim *found = &job->claims[spli_set_of(job->groups, member)];
    return found->gpus &
           (found->needs_one_device ? job->memory->gpu[spli_lowest_gpu(found->gpus)].twins : SPLI_ANY_GPU);
}

static void apply(const tying *job, spli_program *program)
{
    const uint32_t usable = job->ties->usable;
    for (uint32_t b = 0; b < program->buffers.count; b++) {
        spli_buffer *buffer = &program->buffers.at[b];
        if (buffer->external && buffer->gpu < usable) {
            buffer->gpu = (uint8_t)spli_lowest_gpu(gpus_left(job, b));
            buffer->names_gpu = true;
        }
    }
    for (uint32_t t = 0; t < program->tasks.count; t++) {
        spli_task *task = &program->tasks.at[t];
        const spli_gpu_set left = gpus_left(job, (uint32_t)program->buffers.count + t);
        if (is_on_a_gpu(task) && task->movable && left != spli_gpus_below(usable)) {
            task->gpu = (uint8_t)spli_lowest_gpu(left);
            task->movable = false;
        }
    }
}

static claim no_claim(const spli_ties *ties)
{
    return (claim){.gpus = spli_gpus_below(ties->usable), .reason = BY_OPTIONS};
}

static spl_status gather_claims(const tying *job)
{
    const spli_program *program = job->ties->declared;
    const size_t members = program->buffers.count + program->tasks.count;
    spli_sets_reset(job->groups, members);
    for (size_t m = 0; m < members; m++)
        job->claims[m] = no_claim(job->ties);
    spl_status status = SPL_OK;
    for (uint32_t b = 0; status == SPL_OK && b < program->buffers.count; b++)
        status = claim_buffer(job, b);
    for (uint32_t t = 0; status == SPL_OK && t < program->tasks.count; t++)
        if (is_on_a_gpu(&program->tasks.at[t]))
            status = claim_task(job, t);
    return status;
}

/* A failure changes nothing. */
static spl_status tie(spli_ties *ties, const spli_run_memory *memory, bool reads_live)
{
    const size_t members = ties->declared->buffers.count + ties->declared->tasks.count;
    const tying job = {ties, memory, reads_live, spli_allocate(members, sizeof(uint32_t)),
                       spli_allocate(members, sizeof(claim))};
    spl_status status = job.groups && job.claims ? gather_claims(&job) : SPL_NO_MEMORY;
    spli_program *tied = status == SPL_OK ? spli_program_clone(ties->declared) : NULL;
    if (tied) {
        apply(&job, tied);
        spli_program_release(ties->tied);
        ties->tied = tied;
    }
    free(job.groups);
    free(job.claims);
    return status == SPL_OK && !tied ? SPL_NO_MEMORY : status;
}

static bool has_live_pointer(const spli_program *program, uint32_t task)
{
    const spli_work *work = spli_work_of(program, task);
    for (uint32_t a = 0; work && a < work->arg_count; a++)
        if (is_live_pointer(&program->args.at[work->first_arg + a]))
            return true;
    return false;
}

spl_status spli_ties_find(spli_ties *ties, const spli_program *program, const spli_run_memory *memory,
                          const spli_kernels *kernels, uint32_t usable, bool reads_live)
{
    *ties = (spli_ties){.declared = program, .kernels = kernels, .usable = usable};
    for (uint32_t t = 0; t < program->tasks.count; t++)
        if (program->tasks.at[t].movable && has_live_pointer(program, t) && !spli_push(&ties->live, t))
            return SPL_NO_MEMORY;
    return tie(ties, memory, reads_live);
}

spl_status spli_ties_refresh(spli_ties *ties, spli_run_memory *memory)
{
    const tying job = {.ties = ties, .memory = memory, .reads_live = true};
    for (size_t i = 0; i < ties->live.count; i++) {
        const spli_task *task = &ties->tied->tasks.at[ties->live.at[i]];
        const spli_gpu_set possible = task->movable ? spli_gpus_below(ties->usable) : spli_only_gpu(task->gpu);
        claim pointed = no_claim(ties);
        if (claim_pointers(&job, ties->live.at[i], &pointed) == SPL_OK && !(possible & ~pointed.gpus))
            continue;
        const spl_status status = tie(ties, memory, true);
        memory->needs_new_plan |= status == SPL_OK;
        return status;
    }
    return SPL_OK;
}

void spli_ties_free(spli_ties *ties)
{
    spli_program_release(ties->tied);
    spli_clear(&ties->live);
}
