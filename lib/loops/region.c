#include "loops/region.h"

#include <string.h>

void spli_keep(region *r, const char *format, ...)
{
    if (r->refusal)
        return;
    text reason = {.memory = r->memory};
    va_list arguments;
    va_start(arguments, format);
    spli_append_list(&reason, format, arguments);
    va_end(arguments);
    r->refusal = reason.at;
}

const char *spli_label_of(const variable *v)
{
    return v->path ? v->path : v->name;
}

static void release_set(void *set)
{
    isl_set_free(set);
}

static void release_value(void *value)
{
    isl_pw_aff_free(value);
}

isl_set *spli_hold_set(region *r, isl_set *set)
{
    return spli_arena_own(r->memory, set, release_set);
}

isl_pw_aff *spli_hold_value(region *r, isl_pw_aff *value)
{
    return spli_arena_own(r->memory, value, release_value);
}

const expression *spli_resolved(const expression *e)
{
    while (e->kind == SCALAR && e->definition && !e->definition->is_spoiled &&
           spli_is_computable(e->definition->value, true))
        e = e->definition->value;
    return e;
}

bool spli_is_computable(const expression *e, bool with_counters)
{
    if (e->kind == SCALAR && e->definition && !e->definition->is_spoiled)
        return spli_is_computable(e->definition->value, with_counters);
    if (e->kind == SCALAR)
        return e->variable->is_counter ? with_counters : !e->variable->is_written;
    if (e->kind == ELEMENT || e->kind == CALL)
        return false;
    for (size_t i = 0; i < e->operands.count; i++)
        if (!spli_is_computable(e->operands.at[i], with_counters))
            return false;
    return true;
}

bool spli_is(const expression *e, const char *symbol)
{
    return e->symbol && !strcmp(e->symbol, symbol);
}

size_t spli_common_depth(const loop_path *a, const loop_path *b)
{
    size_t depth = 0;
    while (depth < a->depth && depth < b->depth && a->at[depth] == b->at[depth])
        depth++;
    return depth;
}
