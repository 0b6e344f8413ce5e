#include "report/recipe.h"

#include <inttypes.h>

#include "plan/place/placer.h"

static const char *issuing_name(spli_issuing issuing)
{
    if (issuing.replayed)
        return "replayed";
    return issuing.bundled ? "bundled" : "direct";
}

static void add_if(bool applies, const char *choice, spli_phrase *all)
{
    if (applies)
        *all = spli_say("%s%s; ", all->text, choice);
}

static spli_phrase say_eviction(spli_eviction eviction)
{
    if (eviction.rule == SPLI_KEEP_NOTHING)
        return spli_say("nothing kept between tasks");
    spli_phrase all = spli_say("%sevict the farthest needed", eviction.block_percent ? "tasks in blocks; " : "");
    if (eviction.spreads)
        all = spli_say("what stays is spread evenly");
    else if (eviction.spared_tasks)
        all = spli_say("%s, sparing %s", all.text, spli_say_count(eviction.spared_tasks, "task").text);
    return eviction.reserve_percent ? spli_say("%s, with %d%% in reserve", all.text, eviction.reserve_percent) : all;
}

static spli_phrase say_residence(uint8_t half_slots)
{
    if (half_slots == SPLI_NONE_RESIDENT)
        return spli_say("nothing resident");
    if (half_slots % 2)
        return spli_say("resident data leaves room for %d.5 tasks", half_slots / 2);
    return spli_say("resident data leaves room for %s", spli_say_count(half_slots / 2, "task").text);
}

static const char *const team_names[] = {[SPLI_EACH_TASK] = "task",
                                         [SPLI_EACH_CHAIN] = "chain",
                                         [SPLI_EACH_JOB] = "job",
                                         [SPLI_EACH_STAGE] = "stage",
                                         [SPLI_EACH_LAYER] = "layer"};

static spli_phrase say_spreading(spli_spreading spreading)
{
    if (spreading.slack_percent)
        return spli_say("data shared out over %d GPUs", 1 + spreading.further_gpus);
    return spli_say("each %s on one of %d GPUs", team_names[spreading.teams], 1 + spreading.further_gpus);
}

spli_phrase spli_say_recipe(const spli_recipe *recipe)
{
    const spli_tiling *tiling = &recipe->tiling;
    spli_phrase all = {""};
    add_if(recipe->spreading.further_gpus > 0, say_spreading(recipe->spreading).text, &all);
    add_if(recipe->portions > 0, "large loops in portions", &all);
    add_if(recipe->eviction.half_slots != SPLI_ALL_RESIDENT, say_residence(recipe->eviction.half_slots).text, &all);
    add_if(recipe->eviction.rule != SPLI_KEEP_ALL, say_eviction(recipe->eviction).text, &all);
    add_if(recipe->eviction.spills, "scratch may spill", &all);
    add_if(recipe->eviction.route == SPLI_PEERS_FIRST, "inputs from other GPUs", &all);
    add_if(recipe->eviction.route == SPLI_THROUGH_HOST, "no peer copies", &all);
    add_if(recipe->prefetches, "prefetch for the next launch", &all);
    if (recipe->one_stream)
        return spli_say("%sone stream, since overlap would gain less than it costs; issuing %s", all.text,
                        issuing_name(recipe->issuing));
    add_if(tiling->scale > 0, spli_say("%.0f%% of the ideal tile count", tiling->scale * 100).text, &all);
    add_if(tiling->tiles_in_budget > 0,
           spli_say("room for %s", spli_say_count((size_t)tiling->tiles_in_budget, "tile").text).text, &all);
    add_if(tiling->pieces > 0, spli_say("%s to fit", spli_say_count((size_t)tiling->pieces, "piece").text).text, &all);
    add_if(tiling->every_group, "every loop cut", &all);
    add_if(tiling->whole_transfers, "transfers whole", &all);
    add_if(tiling->own_slices, "a slice for each tile", &all);
    add_if(tiling->skewed, "tiles skewed", &all);
    add_if(tiling->private_copies, "private copies", &all);
    add_if(recipe->whole_buffers, "whole buffers", &all);
    add_if(recipe->memory_share > 0, "memory saved", &all);
    add_if(recipe->merged, "small copies merged", &all);
    return spli_say("%splacement %s; issuing %s", all.text, spli_placer_at(recipe->placer)->name,
                    issuing_name(recipe->issuing));
}

static void put_flag(spli_output *out, const char *key, bool flag)
{
    spli_put(out, ", \"%s\": %s", key, flag ? "true" : "false");
}

static void put_spreading(spli_output *out, spli_spreading spreading)
{
    static const char *const cuts[] = {[SPLI_CUT_NOTHING] = "nothing",
                                       [SPLI_CUT_TRANSFERS] = "transfers",
                                       [SPLI_CUT_LONG_LOOPS] = "long loops",
                                       [SPLI_CUT_ALL_LOOPS] = "all loops"};
    spli_put(out, ", \"spreading\": {\"gpus\": %d, \"cuts\": \"%s\", \"teams\": \"%s\"", 1 + spreading.further_gpus,
             cuts[spreading.cuts], team_names[spreading.teams]);
    spli_put(out, ", \"thrift\": %d, \"slack_percent\": %d}", spreading.thrift, spreading.slack_percent);
}

void spli_put_recipe_json(spli_output *out, const spli_recipe *recipe)
{
    const spli_tiling *tiling = &recipe->tiling;
    spli_put(out, "{\"tiles_percent\": %.0f, \"tiles_in_budget\": %" PRId64, tiling->scale * 100,
             tiling->tiles_in_budget);
    spli_put(out, ", \"pieces\": %" PRId64 ", \"memory_ppm\": %.0f", tiling->pieces,
             (double)recipe->memory_share * 1e6);
    if (recipe->spreading.further_gpus)
        put_spreading(out, recipe->spreading);
    if (recipe->portions)
        spli_put(out, ", \"portions\": %" PRIu32, recipe->portions);
    if (recipe->eviction.rule != SPLI_KEEP_ALL)
        spli_put(out, ", \"evicts\": \"%s\", \"spared_tasks\": %d, \"reserve_percent\": %d, \"block_percent\": %d",
                 recipe->eviction.rule == SPLI_KEEP_NOTHING ? "all" : "farthest", recipe->eviction.spared_tasks,
                 recipe->eviction.reserve_percent, recipe->eviction.block_percent);
    if (recipe->eviction.spreads)
        put_flag(out, "spreads", true);
    if (recipe->eviction.spills)
        put_flag(out, "spills", true);
    if (recipe->eviction.route != SPLI_PEERS_IF_HOST_LACKS)
        spli_put(out, ", \"route\": \"%s\"", recipe->eviction.route == SPLI_PEERS_FIRST ? "peers" : "host");
    if (recipe->eviction.half_slots == SPLI_NONE_RESIDENT)
        spli_put(out, ", \"resident\": \"none\"");
    else if (recipe->eviction.half_slots != SPLI_ALL_RESIDENT)
        spli_put(out, ", \"resident\": \"some\", \"half_slots\": %d", recipe->eviction.half_slots);
    if (recipe->prefetches)
        put_flag(out, "prefetches", true);
    if (tiling->whole_transfers)
        put_flag(out, "whole_transfers", true);
    if (tiling->own_slices)
        put_flag(out, "own_slices", true);
    put_flag(out, "one_stream", recipe->one_stream);
    put_flag(out, "every_group", tiling->every_group);
    put_flag(out, "tapered", tiling->tapered);
    put_flag(out, "skewed", tiling->skewed);
    put_flag(out, "private_copies", tiling->private_copies);
    put_flag(out, "whole_buffers", recipe->whole_buffers);
    spli_put(out, ",\n  \"priorities\": [");
    for (uint32_t i = 0; i < recipe->ordering.count; i++)
        spli_put(out, "%s{\"name\": \"%s\", \"rounds\": %" PRIu32 "}", i ? ", " : "",
                 spli_priority_name(recipe->ordering.at[i].priority), recipe->ordering.at[i].rounds);
    spli_put(out, "],\n  \"placement\": \"%s\"", spli_placer_at(recipe->placer)->name);
    put_flag(out, "takes_over", recipe->takes_over);
    put_flag(out, "greedy_in_budget", recipe->greedy_in_budget);
    put_flag(out, "merged", recipe->merged);
    put_flag(out, "greedy_staging", recipe->greedy_staging);
    put_flag(out, "replayed", recipe->issuing.replayed);
    put_flag(out, "bundled", recipe->issuing.bundled);
    spli_put(out, "}");
}
