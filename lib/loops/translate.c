/* Looks for loop nests, tries each by itself, joins neighbours into one graph, and splices the calls into the text. */
#include "loops/translate.h"

#include <isl/ctx.h>
#include <isl/ilp.h>
#include <isl/options.h>
#include <isl/val.h>
#include <math.h>
#include <string.h>

#include "loops/region.h"
#include "loops/repetitions.h"
#include "loops/splice.h"
#include "loops/time_loops.h"

/* isl counts its allocations and pivots. This bounds the time that one region can take, and a try at new loops for
 * one nest. The nine parts of Floyd-Warshall take about half of the latter. Such a try analyses the nest twice more
 * besides, so one whose first analysis takes a quarter of it gets none, and no other try that seldom helps. */
enum {
    MOST_ISL_OPERATIONS = 20000000,
    MOST_SCHEDULING_OPERATIONS = 1200000,
    MOST_LIGHT_OPERATIONS = MOST_SCHEDULING_OPERATIONS / 4,
    MOST_JOINED = 32,
    MOST_SHORT_OPERATIONS = 4096
};

typedef struct {
    translation *t;
    source file;
    isl_ctx *isl;
    const node *function;
    uint32_t hash;
    unsigned regions;
    unsigned loop_depth;         /* of the kept loops around the place of the search */
    splices edits;               /* that turn the file into STEM.c */
    LIST(translated_nest) nests; /* of the function */
    LIST(const node *) reported; /* the loop of each finding */
    nest_functions callees;      /* those so far */
} translator;

/* A region with its text, unless it has a refusal. */
typedef struct {
    arena memory;
    region r;
    span extent;
    text cuda;
    const char *call;
    size_t launch_depth; /* the sum over its nests */
    bool has_slow_nest;  /* one that is serial, or has over one loop on the host */
    bool is_light;       /* to analyse */
} attempt;

static region new_region(translator *w, arena *memory, const node *first, const node *last)
{
    const char *name = spli_format(memory, "streamplan_%08x_%u", w->hash, w->regions);
    return (region){.memory = memory,
                    .file = &w->file,
                    .isl = w->isl,
                    .first = first,
                    .last = last,
                    .function = w->function,
                    .name = name};
}

static void discard(attempt *a)
{
    if (a)
        spli_arena_free(&a->memory);
}

static void count_launches(attempt *a)
{
    const region *r = &a->r;
    for (size_t i = r->first->index; r->kernels.count && i <= r->last->index; i++) {
        const size_t depth = spli_launch_depth(r, r->first->parent->children.at[i]);
        a->launch_depth += depth;
        a->has_slow_nest |= depth > 1;
    }
}

/* isl does not tell its count, but refuses to allocate beyond the limit. */
static bool has_taken_under(isl_ctx *isl, unsigned long operations)
{
    const unsigned long limit = isl_ctx_get_max_operations(isl);
    isl_ctx_set_max_operations(isl, operations);
    isl_val_free(isl_val_zero(isl));
    const bool is_under = isl_ctx_last_error(isl) == isl_error_none;
    isl_ctx_set_max_operations(isl, limit);
    isl_ctx_reset_error(isl);
    return is_under;
}

static attempt *try_with(translator *w, const node *first, const node *last, rewrite rewrites, const region *as_written,
                         bool splits)
{
    attempt *a = NEW(w->t->memory, attempt);
    region *r = &a->r;
    *r = new_region(w, &a->memory, first, last);
    r->rewrites = rewrites;
    r->as_written = as_written;
    r->splits = splits;
    r->reorders_sums = w->t->reorders_sums;
    a->cuda.memory = r->memory;
    isl_ctx_reset_error(w->isl);
    isl_ctx_reset_operations(w->isl);
    const size_t nests = last->index - first->index + 1;
    isl_ctx_set_max_operations(w->isl, as_written ? MOST_SCHEDULING_OPERATIONS * nests : MOST_ISL_OPERATIONS);
    r->refusal = spli_in_scop(&w->file, first) ? NULL : "it is outside the #pragma scop regions";
    void (*const passes[])(region *) = {spli_lower,           spli_check_inexact_calls, spli_copy_old_values,
                                        spli_find_reductions, spli_build_model,         spli_split_choices,
                                        spli_find_subscripts, spli_find_ranges,         spli_find_dependences,
                                        spli_privatize,       spli_reschedule,          spli_arrange,
                                        spli_check_folds};
    for (size_t i = 0; i < sizeof passes / sizeof *passes && !r->refusal; i++)
        passes[i](r);
    if (isl_ctx_last_error(w->isl) == isl_error_none) {
        a->is_light = has_taken_under(w->isl, MOST_LIGHT_OPERATIONS * nests);
        count_launches(a);
    }
    if (!r->refusal)
        r->refusal = spli_isolate(&w->file, first, last, &a->extent);
    if (!r->refusal) {
        spli_print_kernels(r, &a->cuda);
        a->call = spli_print_host(r, &a->cuda);
    }
    if (isl_ctx_last_error(w->isl) == isl_error_quota)
        r->refusal = "its analysis takes too long";
    else if (isl_ctx_last_error(w->isl) != isl_error_none)
        r->refusal = spli_format(r->memory, "isl cannot analyse it: %s", isl_ctx_last_error_msg(w->isl));
    return a;
}

/* The loops as written, unless new ones need fewer launches: first for whole statements, then for split ones. */
static attempt *try_schedules(translator *w, const node *first, const node *last)
{
    attempt *as_written = try_with(w, first, last, AS_WRITTEN, NULL, false), *best = as_written;
    for (int splits = as_written->r.depth < 2; splits <= 1 && best->has_slow_nest && as_written->is_light; splits++) {
        attempt *other = try_with(w, first, last, AS_WRITTEN, &as_written->r, splits);
        const bool is_better = !other->r.refusal && (best->r.refusal || other->launch_depth < best->launch_depth);
        discard(!is_better ? other : best != as_written ? best : NULL);
        best = is_better ? other : best;
        if (isl_ctx_last_error(w->isl) == isl_error_quota)
            break;
    }
    discard(best != as_written ? as_written : NULL);
    return best;
}

/* Where a further rewrite does as well with the loops as written, those have more threads for each launch. */
static attempt *without_wavefront(translator *w, attempt *a)
{
    for (rewrite next = a->r.next_rewrites; a->r.is_reordered && a->launch_depth && next;) {
        attempt *other = try_with(w, a->r.first, a->r.last, next, NULL, false);
        const bool is_better = !other->r.refusal && other->launch_depth <= a->launch_depth;
        next = other->r.next_rewrites;
        discard(is_better ? a : other);
        a = is_better ? other : a;
    }
    return a;
}

static attempt *try_region(translator *w, const node *first, const node *last)
{
    attempt *a = try_schedules(w, first, last);
    for (rewrite next = a->r.next_rewrites; a->r.refusal && next && (a->is_light || next <= REDUCE_INNER);) {
        attempt *other = try_with(w, first, last, next, NULL, false);
        const bool is_clearer = !other->r.refusal || next <= REDUCE_INNER; /* its reason is about the code as written */
        next = other->r.next_rewrites;
        discard(is_clearer ? a : other);
        a = is_clearer ? other : a;
    }
    a = without_wavefront(w, a);
    region *r = &a->r;
    if (r->refusal && r->ordered_sum && strstr(r->refusal, spli_format(r->memory, "'%s'", r->ordered_sum->path)))
        r->refusal = spli_format(
            r->memory, "%s; --reorder-sums or an OpenMP reduction clause would let it round differently", r->refusal);
    return a;
}

static void add_finding(translator *w, const node *loop, const char *verdict, const char *reason)
{
    arena *memory = w->t->memory;
    const finding found = {spli_name_of(memory, w->function->cursor), spli_line_of(loop), verdict,
                           spli_format(memory, "%s", reason), w->loop_depth > 0};
    PUSH(memory, w->t->findings, found);
    PUSH(memory, w->reported, loop);
}

static const char *describe_kernel(region *r, const kernel *k)
{
    text words = {.memory = r->memory}, threads = words, tiled = words, reduced = words;
    if (!k->axis_count)
        return "one thread";
    for (size_t axis = k->axis_count; axis-- > 0;)
        spli_append_item(&threads, k->loops.at[k->axes[axis]]->target->variable->path);
    for (size_t i = 0; i < k->footprints.count; i++) {
        const footprint *f = &k->footprints.at[i];
        if (f->stride && !f->array->is_device_only)
            spli_append_item(&tiled, spli_format(r->memory, "%s%s", f->array->path, f->dimension ? " by columns" : ""));
    }
    spli_append(&words, "threads over %s", threads.at);
    if (k->host_depth)
        spli_append(&words, " for each %s", k->loops.at[k->host_depth - 1]->target->variable->path);
    if (tiled.length)
        spli_append(&words, " (%s cuts %s)", k->loops.at[k->axes[k->tiled_axis]]->target->variable->path, tiled.at);
    for (size_t i = 0; i < k->footprints.count; i++)
        if (k->footprints.at[i].array->total)
            spli_append_item(&reduced, k->footprints.at[i].array->total->path);
    for (size_t i = 0; i < k->footprints.count; i++)
        if (k->footprints.at[i].array->original && k->footprints.at[i].writes)
            spli_append(&words, ", on copies of %s", k->footprints.at[i].array->original->path);
    if (reduced.length)
        spli_append(&words, ", reducing %s", reduced.at);
    return words.at;
}

static void report_nest(translator *w, region *r, const node *loop)
{
    text reason = {.memory = r->memory};
    bool is_streamed = false;
    FOR_EACH (kernel, k, r->kernels) {
        bool belongs = false;
        FOR_EACH (unit, u, k->units)
            belongs |= u->loops.depth && u->loops.at[0]->origin == loop;
        if (belongs)
            spli_append(&reason, "%s%s", reason.length ? "; " : "", describe_kernel(r, k));
        is_streamed |= belongs && k->is_streamed;
    }
    if (!is_streamed)
        spli_append(&reason, "; no parallel loop walks forward through an array, so they are copied whole");
    if (r->first != loop)
        spli_append(&reason, "; in one graph with line %u", spli_line_of(r->first));
    add_finding(w, loop, is_streamed ? "streamed" : "offloaded", spli_string(&reason));
}

static bool scans_arrays(const region *r)
{
    FOR_EACH (variable, table, r->tables)
        if (table->look_up->scanned.length)
            return true;
    return false;
}

static void add_cuda(translator *w, const region *r, const text *cuda)
{
    spli_append(
        &w->t->cuda,
        "\n// ---- %s(), from line %u\nnamespace nest_%08x_%u {\nusing namespace spl_loops;\n\n%s} // namespace\n",
        spli_name_of(r->memory, w->function->cursor), spli_line_of(r->first), w->hash, w->regions, cuda->at);
    w->regions++;
}

/* The original stays, behind the call. No line moves, so that __LINE__ and messages keep their meaning. */
static void accept(translator *w, attempt *a)
{
    region *r = &a->r;
    translation *t = w->t;
    spli_wrap(&w->edits, a->extent, r->first->depth, spli_format(r->memory, "{ %s { { ", a->call),
              spli_format(r->memory, " } %s_ended(); } }", r->name));
    PUSH(t->memory, w->nests, ((translated_nest){r->first, r->last, a->extent, !scans_arrays(r)}));
    add_cuda(w, r, &a->cuda);
    for (size_t i = r->first->index; i <= r->last->index; i++)
        if (r->first->parent->children.at[i]->kind == CXCursor_ForStmt)
            report_nest(w, r, r->first->parent->children.at[i]);
}

static size_t parallel_loops(const region *r)
{
    size_t count = 0;
    FOR_EACH (unit, u, r->units)
        count += (size_t)__builtin_popcount(u->kernel->parallel);
    return count;
}

/* An array that one nest sees flat and another in rows would fail the test of its rows each time. */
static bool keeps_shapes(const region *joined, const region *part)
{
    FOR_EACH (variable, v, part->variables)
        FOR_EACH (variable, same, joined->variables)
            if (v->is_array && v->rank && !v->is_device_only && clang_equalCursors(v->declaration, same->declaration) &&
                same->rank != v->rank && !strcmp(v->path, same->path))
                return false;
    return true;
}

/* The next loop, if only plain expressions lie between. */
static const node *next_loop(const node *after)
{
    const node *parent = after->parent;
    for (size_t i = after->index + 1; parent->kind == CXCursor_CompoundStmt && i < parent->children.count; i++) {
        const node *next = parent->children.at[i];
        if (!clang_isExpression(next->kind) && next->kind != CXCursor_NullStmt)
            return next->kind == CXCursor_ForStmt ? next : NULL;
    }
    return NULL;
}

static attempt *join_followers(translator *w, attempt *so_far)
{
    const node *next;
    for (int count = 1; count < MOST_JOINED && (next = next_loop(so_far->r.last)); count++) {
        attempt *alone = try_region(w, next, next);
        attempt *joined = alone->r.refusal ? NULL : try_region(w, so_far->r.first, next);
        const bool is_better = joined && !joined->r.refusal && keeps_shapes(&joined->r, &so_far->r) &&
                               keeps_shapes(&joined->r, &alone->r) &&
                               parallel_loops(&joined->r) >= parallel_loops(&so_far->r) + parallel_loops(&alone->r);
        discard(alone);
        discard(is_better ? so_far : joined);
        if (!is_better)
            break;
        so_far = joined;
    }
    return so_far;
}

/* A call in front of a loop over three channels would cost more than the loop, in each iteration of those around. */
static bool is_always_short(region *r)
{
    FOR_EACH (unit, u, r->units) {
        double trips = 1;
        for (size_t i = 0; i < u->loops.depth; i++) {
            isl_set *values = spli_counter_values(r, isl_set_copy(u->domain), &u->loops, i, 0);
            values = spli_hold_set(r, isl_set_project_out_all_params(values));
            isl_val *reach =
                isl_val_sub(isl_set_dim_max_val(isl_set_copy(values), 0), isl_set_dim_min_val(isl_set_copy(values), 0));
            trips *= isl_val_is_int(reach) == isl_bool_true ? isl_val_get_d(reach) + 1 : INFINITY;
            isl_val_free(reach);
        }
        if (trips * (double)u->operations > MOST_SHORT_OPERATIONS || u->full_depth > u->loops.depth)
            return false;
    }
    return true;
}

static void search(translator *w, const node *parent, const char *obstacle)
{
    for (size_t i = 0; i < parent->children.count; i++) {
        const node *at = parent->children.at[i];
        if (!spli_is_loop(at)) {
            const bool is_plain = at->kind == CXCursor_CompoundStmt || at->kind == CXCursor_IfStmt ||
                                  at->kind == CXCursor_SwitchStmt || at->kind == CXCursor_CaseStmt ||
                                  at->kind == CXCursor_DefaultStmt || at->kind == CXCursor_LabelStmt ||
                                  at->kind == CXCursor_UnexposedStmt;
            search(w, at, is_plain ? obstacle : "it lies inside an expression or an OpenMP construct");
            continue;
        }
        const char *refusal = at->kind == CXCursor_ForStmt ? obstacle : "it is a loop without a counter";
        attempt *a = refusal ? NULL : try_region(w, at, at);
        if (a && !a->r.refusal && w->loop_depth && is_always_short(&a->r))
            spli_keep(&a->r, "it is too short to pay for a call");
        if (a && !a->r.refusal) {
            a = join_followers(w, a);
            accept(w, a);
            i = a->r.last->index;
        } else {
            if (!w->loop_depth || spli_in_scop(&w->file, at))
                add_finding(w, at, "kept", a ? a->r.refusal : refusal);
            w->loop_depth++;
            search(w, at, obstacle);
            w->loop_depth--;
        }
        discard(a);
    }
}

static bool try_time_loop(translator *w, const node *loop)
{
    arena memory = {0};
    text cuda = {.memory = &memory};
    region r = new_region(w, &memory, loop, loop);
    const bool is_made = spli_make_time_loop(&r, w->nests.at, w->nests.count, &w->edits, &cuda);
    if (is_made)
        add_cuda(w, &r, &cuda);
    spli_arena_free(&memory);
    return is_made;
}

/* The outermost kept loops that can keep the arrays of their nests on the GPU. */
static void find_time_loops(translator *w, const node *at)
{
    if (!spli_is_loop(at) || !try_time_loop(w, at)) {
        FOR_EACH (node, child, at->children)
            find_time_loops(w, child);
        return;
    }
    for (size_t i = 0; i < w->t->findings.count; i++) {
        finding *f = &w->t->findings.at[i];
        if (w->reported.at[i] == at)
            f->reason = spli_format(w->t->memory, "%s; its nests' arrays stay on the GPU from step to step", f->reason);
    }
}

static void find_repetitions(translator *w, const node *at)
{
    if (spli_nest_around(w->nests.at, w->nests.count, at))
        return;
    if (spli_is_loop(at)) {
        arena memory = {0};
        text cuda = {.memory = &memory};
        region r = new_region(w, &memory, at, at);
        if (spli_make_repetition(&r, w->nests.at, w->nests.count, &w->callees, &w->edits, &cuda))
            add_cuda(w, &r, &cuda);
        spli_arena_free(&memory);
    }
    FOR_EACH (node, child, at->children)
        find_repetitions(w, child);
}

static void translate_function(translator *w, const node *tree)
{
    w->function = tree;
    w->nests.count = 0;
    search(w, tree, NULL);
    if (w->nests.count)
        find_time_loops(w, tree);
    find_repetitions(w, tree);
    if (w->nests.count)
        spli_note_nest_function(&w->file, tree, w->nests.at, w->nests.count, &w->callees);
}

static uint32_t hash_of(uint32_t hash, const char *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * 16777619U;
    return hash;
}

static void start_outputs(translator *w)
{
    translation *t = w->t;
    const char *path = spli_quoted(t->memory, t->path);
    text flags = {.memory = t->memory};
    for (int i = 0; i < t->flag_count; i++)
        spli_append(&flags, " %s", spli_quoted(t->memory, t->flags[i]));
    spli_append(&t->c, "%s#line 1 %s\n", spli_fingerprint_prelude, path);
    spli_append(&t->cuda,
                "// Written by streamplan-loops from %s.\n// Its macros are fixed here as these flags set them:%s\n"
                "#include <streamplan/loops.cuh>\n",
                path, flags.length ? flags.at : " none.");
}

bool spli_translate(translation *t)
{
    translator w = {.t = t, .file = {.memory = t->memory, .path = t->path, .bytes = t->bytes, .length = t->length}};
    w.edits.file = &w.file;
    t->c = t->cuda = t->errors = (text){.memory = t->memory};
    bool ok = spli_source_parse(&w.file, t->flags, t->flag_count, &t->errors);
    if (ok && !(w.isl = isl_ctx_alloc())) {
        spli_append(&t->errors, "out of memory\n");
        ok = false;
    }
    if (ok) {
        isl_options_set_on_error(w.isl, ISL_ON_ERROR_CONTINUE);
        w.hash = hash_of(hash_of(2166136261U, t->stem, strlen(t->stem)), t->bytes, t->length);
        start_outputs(&w);
        FOR_EACH (node, tree, w.file.functions)
            if (spli_span_of(&w.file, tree).from < t->length)
                translate_function(&w, tree);
        spli_splice(&w.edits, &t->c);
        isl_ctx_free(w.isl);
    }
    spli_source_close(&w.file);
    return ok;
}
