#include "plan/cache.h"

#include <string.h>

#include "graph/likeness.h"
#include "plan/choose/shortcut.h"
#include "plan/clip.h"
#include "plan/create.h"
#include "plan/spread/spread.h"

enum {
    MOST_DERIVED = 16,        /* entries that came from a recipe, so that ever new sizes push no search out */
    FEWEST_DERIVED_STEPS = 9, /* a smaller plan is kept only to be clipped: for one copy, that does not pay */
};
static const double most_size_ratio = 1.4; /* within it the best tile count moves by under a fifth */

/* Never changed once it is in the cache, so it is read outside the lock. */
typedef struct spli_cached_plan {
    atomic_uint references;
    uint64_t structure, machine_version;
    spl_plan *plan;
    spli_cost *costs;
    uint8_t *host_kinds;
    uint8_t replay_wish;
    bool searched, is_one_off, recurs;
    int64_t bytes;
} entry;

typedef struct {
    const spli_request *request;
    uint64_t structure, machine_version;
} key;

/* The cheaper ways come later. */
typedef enum { NO_WAY, BY_RECIPE, BY_CLIPPING, BY_COPY } reuse_way;

static void release(entry *cached)
{
    if (!cached || --cached->references)
        return;
    spl_plan_destroy(cached->plan);
    free(cached);
}

static bool same_options(const spl_options *a, const spl_options *b)
{
    return a->streams == b->streams && a->order == b->order && a->effort == b->effort && a->tiles == b->tiles &&
           a->depth == b->depth && a->spill_bytes == b->spill_bytes && a->gpus == b->gpus &&
           !((a->flags ^ b->flags) & SPL_NO_REPLAY);
}

/* The default budget follows the free memory of the moment. It matters only to a plan that it held back, or would. */
static bool suits_budget(const spl_plan *plan, const spli_request *request)
{
    const int64_t budget_bytes = spli_budget_of(request);
    const int64_t resident_share = spli_divide_up(spli_resident_bytes(plan), spli_max(1, (int64_t)plan->options.depth));
    const int64_t arena_bytes = spli_round_up(spli_arena_bytes(plan), resident_share ? SPLI_ALIGNMENT : 1);
    return plan->budget_bytes == budget_bytes || (!plan->unbounded_ns && arena_bytes + resident_share <= budget_bytes);
}

static bool is_near(int64_t a, int64_t b, double ratio)
{
    return a == b || ((double)spli_max(a, b) < ratio * (double)spli_min(a, b));
}

/* With a ratio of 1, whether they are equal. The cheapest tests come first, since most entries fail one. */
static bool is_alike(const entry *cached, const key *wanted, double ratio)
{
    const spli_request *request = wanted->request;
    const spli_program *old = cached->plan->program;
    const spli_program *program = request->program;
    if (cached->structure != wanted->structure || cached->machine_version != wanted->machine_version ||
        cached->replay_wish != request->replay_wish || old->buffers.count != program->buffers.count ||
        old->works.count != program->works.count)
        return false;
    for (size_t b = 0; b < program->buffers.count; b++)
        if (!is_near(old->buffers.at[b].bytes, program->buffers.at[b].bytes, ratio) ||
            cached->host_kinds[b] != request->host_kinds[b])
            return false;
    for (size_t w = 0; w < program->works.count; w++)
        if (!is_near(cached->costs[w].ns, request->costs[w].ns, ratio) ||
            !is_near(cached->costs[w].width, request->costs[w].width, ratio) ||
            cached->costs[w].source != request->costs[w].source)
            return false;
    return same_options(&cached->plan->options, &request->options) && suits_budget(cached->plan, request) &&
           cached->is_one_off == request->is_one_off && cached->recurs == request->recurs &&
           spli_same_structure(old, program);
}

/* A buffer of the same size may be used in quite other parts. */
static bool touches_about_as_much(const spli_program *a, const spli_program *b)
{
    for (size_t u = 0; u < a->uses.count; u++)
        if (!is_near(spli_box_volume(&a->uses.at[u].box), spli_box_volume(&b->uses.at[u].box), most_size_ratio))
            return false;
    return true;
}

static entry *take_out(spli_plan_cache *cache, size_t index)
{
    entry *taken = cache->entries[index];
    cache->count--;
    memmove((void *)&cache->entries[index], (const void *)&cache->entries[index + 1],
            (cache->count - index) * sizeof(entry *));
    cache->bytes -= taken->bytes;
    return taken;
}

static void put_last(spli_plan_cache *cache, entry *cached)
{
    cache->entries[cache->count++] = cached;
    cache->bytes += cached->bytes;
}

static bool is_no_smaller(const spli_program *a, const spli_program *b)
{
    for (size_t u = 0; u < a->uses.count; u++)
        if (spli_box_volume(&a->uses.at[u].box) < spli_box_volume(&b->uses.at[u].box))
            return false;
    return true;
}

/* The best way in which an entry may serve, if that beats `so_far`. Recipes come only from searches, and clipped
 * plans are not kept, so that sizes which creep cannot carry a choice far from where it was made. */
static reuse_way way_of(const entry *cached, const key *wanted, reuse_way so_far, bool may_clip)
{
    const spli_program *old = cached->plan->program;
    const spli_program *program = wanted->request->program;
    if (is_alike(cached, wanted, 1) && spli_same_sizes(old, program))
        return BY_COPY;
    if (so_far == BY_CLIPPING || !is_alike(cached, wanted, most_size_ratio) || !touches_about_as_much(old, program))
        return NO_WAY;
    if (may_clip && spli_may_clip(cached->plan) && is_no_smaller(old, program))
        return BY_CLIPPING;
    return cached->searched ? BY_RECIPE : NO_WAY;
}

/* The most recently used of the entries that serve in the best way, or NULL. */
static entry *find(spli_plan_cache *cache, const key *wanted, bool may_clip, reuse_way *way)
{
    size_t found = SIZE_MAX;
    *way = NO_WAY;
    pthread_mutex_lock(&cache->lock);
    for (size_t i = cache->count; i-- > 0 && *way != BY_COPY;) {
        const reuse_way its_way = way_of(cache->entries[i], wanted, *way, may_clip);
        if (its_way > *way) {
            *way = its_way;
            found = i;
        }
    }
    entry *cached = found == SIZE_MAX ? NULL : take_out(cache, found);
    if (cached) {
        cached->references++;
        put_last(cache, cached);
    }
    cache->copies += *way == BY_COPY;
    pthread_mutex_unlock(&cache->lock);
    return cached;
}

/* NULL if it is too large to keep, or memory runs out. */
static entry *make_entry(const key *made_for, const spl_plan *plan, bool searched)
{
    const spli_request *request = made_for->request;
    const size_t cost_bytes = request->program->works.count * sizeof(spli_cost);
    const size_t own_bytes = sizeof(entry) + cost_bytes + request->program->buffers.count;
    const int64_t bytes = (int64_t)own_bytes + spli_plan_bytes(plan) + spli_program_bytes(plan->program);
    entry *made = bytes <= SPLI_MOST_CACHED_BYTES / 2 ? spli_allocate(1, own_bytes) : NULL;
    if (!made)
        return NULL;
    *made = (entry){.references = 1,
                    .structure = made_for->structure,
                    .machine_version = made_for->machine_version,
                    .plan = spli_plan_copy(plan, plan->program),
                    .costs = (spli_cost *)(made + 1),
                    .host_kinds = (uint8_t *)(made + 1) + cost_bytes,
                    .replay_wish = (uint8_t)request->replay_wish,
                    .searched = searched,
                    .is_one_off = request->is_one_off,
                    .recurs = request->recurs,
                    .bytes = bytes};
    memcpy(made->costs, request->costs, cost_bytes);
    memcpy(made->host_kinds, request->host_kinds, request->program->buffers.count);
    if (made->plan)
        return made;
    free(made);
    return NULL;
}

/* The entry that must go before `added` can come, or SIZE_MAX. */
static size_t choose_victim(const spli_plan_cache *cache, const entry *added)
{
    size_t derived = 0;
    size_t oldest_derived = SIZE_MAX;
    for (size_t i = cache->count; i-- > 0;) {
        derived += !cache->entries[i]->searched;
        oldest_derived = cache->entries[i]->searched ? oldest_derived : i;
    }
    if (derived >= MOST_DERIVED && !added->searched)
        return oldest_derived;
    const bool is_full = cache->count == SPLI_MOST_CACHED_PLANS || cache->bytes + added->bytes > SPLI_MOST_CACHED_BYTES;
    return is_full ? 0 : SIZE_MAX;
}

static void remember(spli_plan_cache *cache, const key *made_for, const spl_plan *plan, bool searched)
{
    entry *added = make_entry(made_for, plan, searched);
    pthread_mutex_lock(&cache->lock);
    cache->searches += searched;
    for (size_t victim = 0; added && (victim = choose_victim(cache, added)) != SIZE_MAX;)
        release(take_out(cache, victim));
    if (added)
        put_last(cache, added);
    pthread_mutex_unlock(&cache->lock);
}

static int64_t in_proportion(int64_t ns, const spl_plan *old, const spl_plan *plan)
{
    const double share = (double)ns / (double)old->makespan_ns;
    return spli_max(1, spli_whole_ns(share * (double)plan->makespan_ns));
}

/* NULL if it fails: a recipe may not fit where another does, and not every plan can be clipped. */
static spl_plan *derive(const entry *cached, reuse_way way, const spli_problem *problem)
{
    spl_plan *plan = NULL;
    if (way == BY_COPY)
        plan = spli_plan_copy(cached->plan, problem->program);
    else if (way == BY_CLIPPING)
        plan = spli_clip_plan(cached->plan, cached->costs, problem);
    else
        (void)spli_spread_and_plan(problem, &cached->plan->recipe, &plan);
    if (!plan)
        return NULL;
    plan->options = problem->options;
    if (way == BY_COPY)
        return plan;
    /* The budget holds it back as well, and about as much. Further GPUs gain about as much too. */
    if (cached->plan->unbounded_ns)
        plan->unbounded_ns = spli_min(in_proportion(cached->plan->unbounded_ns, cached->plan, plan), plan->makespan_ns);
    if (plan->recipe.spreading.further_gpus) /* its own would count the copies between GPUs */
        plan->serial_ns = in_proportion(cached->plan->serial_ns, cached->plan, plan);
    if (cached->plan->one_gpu_ns)
        plan->one_gpu_ns = in_proportion(cached->plan->one_gpu_ns, cached->plan, plan);
    return plan;
}

/* `way` is the one that was tried. */
static spl_plan *reuse(spli_plan_cache *cache, const key *wanted, const spli_problem *problem, bool may_clip,
                       reuse_way *way)
{
    entry *cached = find(cache, wanted, may_clip, way);
    spl_plan *plan = cached ? derive(cached, *way, problem) : NULL;
    release(cached);
    return plan;
}

/* A size that no kept plan covers is planned and kept. So the largest of a range of sizes soon serves them all. */
static spl_status reuse_or_search(spli_plan_cache *cache, const key *wanted, const spli_problem *problem,
                                  spl_plan **plan)
{
    reuse_way way = NO_WAY;
    *plan = reuse(cache, wanted, problem, true, &way);
    if (!*plan && way == BY_CLIPPING)
        *plan = reuse(cache, wanted, problem, false, &way);
    if (*plan && way == BY_CLIPPING) { /* no search may hide what the verifier finds in it */
        cache->clips++;
        return spli_plan_complete(wanted->request, problem, plan);
    }
    if (*plan && spli_plan_complete(wanted->request, problem, plan) == SPL_OK) {
        if (way == BY_RECIPE && ((*plan)->steps.count >= FEWEST_DERIVED_STEPS || spli_may_clip(*plan)))
            remember(cache, wanted, *plan, false);
        return SPL_OK;
    }
    spl_status status = spli_spread_and_plan(problem, NULL, plan);
    if (status == SPL_OK)
        status = spli_plan_complete(wanted->request, problem, plan);
    if (status == SPL_OK)
        remember(cache, wanted, *plan, true);
    return status;
}

/* The shortcut costs less than looking for a plan, unless copies must be inferred or GPUs chosen first. */
spl_status spli_plan_with_cache(spli_plan_cache *cache, const spli_request *request, uint64_t machine_version,
                                spl_plan **plan)
{
    spli_problem problem;
    *plan = NULL;
    spl_status status = spli_problem_create(request, &problem);
    if (status == SPL_OK && request->options.effort == SPL_QUICK && !request->program->has_automatic &&
        problem.gpus == 1)
        status = spli_plan_shortcut(&problem, plan);
    if (status == SPL_OK && *plan) {
        status = spli_plan_complete(request, &problem, plan);
    } else if (status == SPL_OK) {
        const key wanted = {request, spli_hash_structure(request->program), machine_version};
        status = reuse_or_search(cache, &wanted, &problem, plan);
    }
    spli_problem_free(&problem);
    return status;
}

void spli_plan_cache_init(spli_plan_cache *cache)
{
    *cache = (spli_plan_cache){0};
    pthread_mutex_init(&cache->lock, NULL);
}

void spli_plan_cache_clear(spli_plan_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    while (cache->count)
        release(take_out(cache, cache->count - 1));
    pthread_mutex_unlock(&cache->lock);
}

void spli_plan_cache_free(spli_plan_cache *cache)
{
    spli_plan_cache_clear(cache);
    pthread_mutex_destroy(&cache->lock);
}
