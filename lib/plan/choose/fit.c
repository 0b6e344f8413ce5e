#include "plan/choose/fit.h"

#include "plan/choose/trend.h"
#include "plan/place/tight.h"

enum {
    TINY_CANDIDATE = 1 << 8, /* steps */
    LARGE_CANDIDATE = 1 << 13,
    MOST_TO_REFUSE = 1 << 15, /* no larger one is built only to say what would do */
    MOST_UNSAMPLED = 1 << 17,
    SAMPLE_STEPS = 1 << 12,  /* a larger one is first tried on a sample of about so many steps, */
    FEWEST_SAMPLED = 2,      /* ... and at least so many tiles, */
    SAMPLE_SHARE = 16,       /* ... if that is at most this fraction of them */
    MOST_STEPS = 1 << 22,    /* that loops are cut into for the sake of memory, */
    MOST_STEPS_A_TASK = 256, /* ... unless the graph is large itself */
    NEAR_MISS = 4,           /* the budget is less than this fraction short */
    STEPS_A_DOUBLING = 32,   /* of the counts that a near miss tries */
    EVERY_PLACER = UINT8_MAX,
};

typedef struct {
    const spli_problem *problem;
    const spli_loops *loops;
    spli_evaluator *evaluator;
    int64_t most_steps;
    bool last_resort; /* also take the slow ways to list, and find out how much each candidate needs */
    spli_fit *fit;
} series;

/* Of a candidate, in the order with the lowest peak. */
typedef struct {
    spli_need need;
    uint8_t placer;
} measurement;

/* `bytes` is that of the fullest arena. */
static bool place_tightly(const spli_placer_input *input, const spli_all_events *events, spli_placement *placement,
                          int64_t *bytes)
{
    const spli_problem *problem = input->problem;
    for (uint32_t gpu = 0; gpu < problem->gpus; gpu++)
        if (!spli_place_tightly(input->tiled, &events->on[gpu], spli_budget_on(problem, gpu), placement))
            return false;
    *bytes = spli_fullest_bytes(problem, placement->bytes);
    return true;
}

static spli_need need_of(const spli_problem *problem, const spli_all_events *events, int64_t arena_bytes)
{
    const spli_range_events *fullest = &events->on[events->peak.gpu];
    const int64_t room = spli_add_saturated(fullest->peak_room, spli_budget_lack(problem, fullest->gpu));
    return (spli_need){events->peak.need_bytes, room, arena_bytes, fullest->most_live};
}

static bool measure_list(series *s, const spli_placer_input *input, uint8_t placer, measurement *least)
{
    const int64_t budget_bytes = s->problem->budget_bytes;
    spli_refusal *refusal = &s->fit->refusal;
    spli_placement placement = {0};
    spli_all_events events = {0};
    bool ok = spli_placement_start(input->tiled, &placement) && spli_placer_at(placer)->list(input, &placement) &&
              spli_list_events(s->problem, input->tiled, &placement.list, &events);
    const int64_t peak_bytes = events.peak.need_bytes;
    int64_t arena_bytes = INT64_MAX;
    if (ok && (peak_bytes <= budget_bytes || (s->last_resort && peak_bytes < refusal->enough_bytes)))
        ok = place_tightly(input, &events, &placement, &arena_bytes);
    if (ok) {
        s->fit->fits = arena_bytes <= budget_bytes;
        refusal->enough_bytes = spli_min(refusal->enough_bytes, arena_bytes);
        if (peak_bytes < refusal->shortage.need_bytes)
            refusal->shortage = events.peak;
        if (peak_bytes < least->need.peak_bytes)
            *least = (measurement){need_of(s->problem, &events, arena_bytes), placer};
    }
    free(events.at);
    spli_placement_free(&placement);
    return ok;
}

/* `only` is a placer, or EVERY_PLACER. */
static spl_status measure(series *s, spli_tiling tiling, bool whole_buffers, uint8_t only, measurement *least)
{
    *least = (measurement){.need.peak_bytes = INT64_MAX};
    s->fit->tiling = tiling;
    s->fit->whole_buffers = whole_buffers;
    spli_outcome cut;
    const spl_status status =
        spli_evaluate(s->evaluator, &(spli_recipe){.tiling = tiling, .whole_buffers = whole_buffers}, SPLI_TILE, &cut);
    if (status != SPL_OK)
        return status;
    const spli_placer_input input = spli_placer_input_of(s->evaluator);
    const spli_placings nothing_fits = {.order = s->problem->options.order,
                                        .has_loops = s->problem->has_loops,
                                        .is_cut = cut.is_cut,
                                        .nodes = cut.nodes,
                                        .last_resort = s->last_resort};
    for (uint8_t p = 0; spli_placer_at(p) && !s->fit->fits; p++) {
        const bool is_wanted = only == EVERY_PLACER ? spli_placer_at(p)->is_worth_trying(&nothing_fits) : p == only;
        if (spli_ignores_costs(spli_placer_at(p)) && is_wanted && !measure_list(s, &input, p, least))
            return SPL_NO_MEMORY;
    }
    return SPL_OK;
}

/* A loop with no planned memory has no width to bound its tiles by. */
static bool may_have_more_pieces(const series *s, const spli_tiling *tiling)
{
    return tiling->pieces < spli_max(s->loops->widest_bytes, tiling->every_group ? SPLI_MAX_TILES : 0);
}

/* The next that cuts otherwise. False at the end of the series. */
static bool refine(const series *s, spli_tiling *tiling, spli_tiling_size *size)
{
    for (spli_tiling finer = *tiling; may_have_more_pieces(s, &finer) && !s->problem->options.tiles;) {
        finer.pieces *= 2;
        const spli_tiling_size next = spli_size_of(s->problem, s->loops, &finer);
        if (next.steps > s->most_steps)
            return false;
        if (next.steps > size->steps) {
            *tiling = finer;
            *size = next;
            return true;
        }
    }
    return false;
}

static bool has_forecast(const series *s, const spli_trend *trend)
{
    return !s->loops->needs_skew && spli_is_proportional(trend);
}

/* The series ends unfinished. A forecast for its finest tiling, where one is safe, stands for the least budget. */
static void note_unfinished(const series *s, const spli_trend *trend, int64_t tile_bytes)
{
    spli_refusal *refusal = &s->fit->refusal;
    const int64_t bytes = has_forecast(s, trend) ? spli_forecast(s->problem->program, trend, tile_bytes) : INT64_MAX;
    if (bytes == INT64_MAX || bytes <= s->problem->budget_bytes) {
        refusal->may_do_with_less = true;
        return;
    }
    refusal->enough_bytes = spli_min(refusal->enough_bytes, bytes);
    if (bytes < refusal->shortage.need_bytes)
        refusal->shortage.need_bytes = refusal->shortage.own_bytes = bytes;
}

/* Whether the rest of the series can be left out, since the trend says that not even its end will fit. For a refusal
 * it still goes on while that is cheap and lowers the budget that would do. */
static bool gives_up(series *s, const spli_trend *trend, spli_tiling tiling, spli_tiling_size size)
{
    spli_tiling finest = tiling;
    spli_tiling_size finest_size = size;
    for (bool has_finer = true; has_finer;)
        has_finer = refine(s, &finest, &finest_size);
    const int64_t hope_bytes = spli_least_hope(trend, finest_size.tile_bytes);
    if (hope_bytes <= s->problem->budget_bytes || finest.pieces == tiling.pieces)
        return false;
    if (!s->last_resort || spli_has_levelled_off(trend))
        return true;
    if (!has_forecast(s, trend) && size.steps <= MOST_TO_REFUSE)
        return false;
    note_unfinished(s, trend, finest_size.tile_bytes);
    return true;
}

/* Passes over the tilings that plainly need too much, to the first that may fit. If there may be none, it stays: going
 * step by step shows sooner whether to give up. */
static void skip_ahead(const series *s, const spli_trend *trend, spli_tiling *tiling, spli_tiling_size *size)
{
    const int64_t budget_bytes = s->problem->budget_bytes;
    if (spli_fixed_share(trend) > budget_bytes)
        return;
    spli_tiling finer = *tiling;
    spli_tiling_size finer_size = *size;
    while (spli_least_hope(trend, finer_size.tile_bytes) > budget_bytes)
        if (!refine(s, &finer, &finer_size))
            return;
    *tiling = finer;
    *size = finer_size;
}

/* False if the tiling is large, and not even its first tiles fit. */
static spl_status try_sample(const series *s, spli_tiling tiling, spli_tiling_size size, uint8_t placer, bool *may_fit)
{
    const int64_t tiles = spli_max(FEWEST_SAMPLED, size.most_tiles * SAMPLE_STEPS / size.steps);
    *may_fit = true;
    if (size.steps <= MOST_UNSAMPLED || tiles * SAMPLE_SHARE > size.most_tiles)
        return SPL_OK;
    spli_fit fit = {.refusal.enough_bytes = INT64_MAX};
    series sampled = *s;
    sampled.fit = &fit;
    tiling.sampled_tiles = (uint32_t)tiles;
    measurement least;
    const spl_status status = measure(&sampled, tiling, false, placer, &least);
    *may_fit = fit.fits;
    if (!fit.fits)
        s->fit->refusal.sampled_bytes = spli_min(s->fit->refusal.sampled_bytes, fit.refusal.enough_bytes);
    return status;
}

/* Passes over the tilings whose samples do not fit. `may_fit` is false if that is all of them. */
static spl_status skip_by_samples(const series *s, uint8_t placer, spli_tiling *tiling, spli_tiling_size *size,
                                  bool *may_fit)
{
    spl_status status;
    do
        status = try_sample(s, *tiling, *size, placer, may_fit);
    while (status == SPL_OK && !*may_fit && refine(s, tiling, size));
    return status;
}

static spl_status try_pieces(series *s, spli_tiling tiling)
{
    spli_tiling_size size = spli_size_of(s->problem, s->loops, &tiling);
    spli_trend trend = {0};
    uint8_t only = EVERY_PLACER;
    for (;;) {
        measurement least;
        spl_status status = measure(s, tiling, false, only, &least);
        s->fit->is_cut_to_fit = s->fit->fits;
        if (status != SPL_OK || s->fit->fits)
            return status == SPL_LIMIT ? SPL_OK : status;
        spli_trend_add(&trend, least.need, size.tile_bytes);
        const bool follows_trend = size.steps > LARGE_CANDIDATE && spli_has_trend(&trend);
        if ((follows_trend && gives_up(s, &trend, tiling, size)) || !refine(s, &tiling, &size))
            return SPL_OK;
        if (!follows_trend)
            continue;
        only = least.placer;
        skip_ahead(s, &trend, &tiling, &size);
        bool may_fit;
        status = skip_by_samples(s, only, &tiling, &size, &may_fit);
        if (status != SPL_OK)
            return status == SPL_LIMIT ? SPL_OK : status;
        if (!may_fit) {
            if (s->last_resort)
                note_unfinished(s, &trend, size.tile_bytes);
            return SPL_OK;
        }
    }
}

/* In a short loop, tiles are a few units each, and how those divide decides the last few percent. */
static spl_status try_odd_pieces(series *s, spli_tiling tiling)
{
    int64_t last_steps = spli_size_of(s->problem, s->loops, &tiling).steps;
    while (!s->fit->fits && may_have_more_pieces(s, &tiling)) {
        tiling.pieces += 1 + tiling.pieces / STEPS_A_DOUBLING;
        const int64_t steps = spli_size_of(s->problem, s->loops, &tiling).steps;
        if (steps > (tiling.whole_transfers ? TINY_CANDIDATE : LARGE_CANDIDATE / 2))
            break;
        measurement least;
        const spl_status status = steps > last_steps ? measure(s, tiling, false, EVERY_PLACER, &least) : SPL_OK;
        if (status != SPL_OK)
            return status == SPL_LIMIT ? SPL_OK : status;
        s->fit->is_cut_to_fit = s->fit->fits;
        last_steps = steps;
    }
    return SPL_OK;
}

static bool is_near_miss(const series *s)
{
    const int64_t enough_bytes = s->fit->refusal.enough_bytes;
    return s->last_resort && s->problem->budget_bytes >= enough_bytes - enough_bytes / NEAR_MISS;
}

static spl_status try_series(series *s)
{
    const spli_tiling plain = {.pieces = 1}, skewed = {.pieces = 1, .skewed = true};
    const spli_fit *fit = s->fit;
    const bool has_loops = s->loops->loops.count > 0;
    /* Where CUDA's limits cut a loop in any case, the costs would say how its transfers are sliced. */
    const int64_t tasks = (int64_t)s->problem->program->tasks.count;
    const bool must_cut =
        !s->problem->options.tiles && spli_size_of(s->problem, s->loops, &(spli_tiling){0}).steps > tasks;
    const spli_tiling uncut = {.pieces = must_cut};
    measurement least;
    spl_status status = measure(s, uncut, false, EVERY_PLACER, &least);
    if (status == SPL_OK && !fit->fits && s->loops->needs_skew)
        status = try_pieces(s, skewed);
    if (status == SPL_OK && !fit->fits && has_loops)
        status = try_pieces(s, plain);
    /* Live ranges of one buffer that are live at once can each span nearly all of it. */
    if (status == SPL_OK && !fit->fits && s->last_resort)
        status = measure(s, uncut, true, EVERY_PLACER, &least);
    if (!has_loops || !is_near_miss(s))
        return status;
    if (status == SPL_OK && s->loops->needs_skew)
        status = try_odd_pieces(s, skewed);
    if (status == SPL_OK)
        status = try_odd_pieces(s, plain);
    return status;
}

static spl_status try_all_counts(series *s, spli_tiling tiling)
{
    const spl_status status = try_pieces(s, tiling);
    return status == SPL_OK && is_near_miss(s) ? try_odd_pieces(s, tiling) : status;
}

/* Tilings that cost much time and seldom save memory. Halos get private copies. Loops with no planned memory, such as
 * the host's, are cut too: a whole one comes between all uploads of its buffer and all downloads. And transfers stay
 * whole, since in a tiny buffer the alignment of each slice can take more room than cutting saves. */
static spl_status try_slow_tilings(series *s)
{
    spli_tiling tiling = {.pieces = 1, .private_copies = s->loops->needs_skew};
    spl_status status = tiling.private_copies ? try_all_counts(s, tiling) : SPL_OK;
    for (size_t g = 0; g < s->loops->groups.count; g++)
        tiling.every_group |= !s->loops->groups.at[g].widest_bytes;
    if (status == SPL_OK && !s->fit->fits && tiling.every_group)
        status = try_all_counts(s, tiling);
    if (status == SPL_OK && is_near_miss(s))
        status = try_odd_pieces(s, (spli_tiling){.pieces = 1, .whole_transfers = true});
    return status;
}

spl_status spli_find_fit(const spli_problem *problem, const spli_loops *loops, spli_evaluator *evaluator,
                         int64_t most_steps, spli_fit *fit)
{
    /* Side by side, whole buffers need no more than this. */
    const int64_t all_bytes = spli_fullest_planned_bytes(problem);
    *fit = (spli_fit){
        .fits = all_bytes <= problem->budget_bytes,
        .whole_buffers = true,
        .refusal = {.shortage.need_bytes = INT64_MAX, .enough_bytes = all_bytes, .sampled_bytes = all_bytes}};
    const int64_t for_tasks = spli_min((int64_t)problem->program->tasks.count * MOST_STEPS_A_TASK, SPLI_MAX_STEPS / 2);
    series s = {.most_steps = spli_min(most_steps, spli_max(MOST_STEPS, for_tasks)),
                .problem = problem,
                .loops = loops,
                .evaluator = evaluator,
                .fit = fit};
    spl_status status = fit->fits ? SPL_OK : try_series(&s);
    s.last_resort = true;
    if (status != SPL_OK || fit->fits || most_steps < INT64_MAX || problem->is_tentative)
        return status;
    status = try_series(&s);
    return status == SPL_OK && !fit->fits ? try_slow_tilings(&s) : status;
}
