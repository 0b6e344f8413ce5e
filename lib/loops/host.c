/* Prints the host code: a function that tests the assumptions, tells <streamplan/loops.cuh> which elements each
 * array and each tile has, and lists the launches. */
#include <inttypes.h>
#include <isl/map.h>
#include <isl/space.h>
#include <isl/val.h>
#include <string.h>

#include "loops/region.h"

typedef struct {
    region *r;
    text *to;
    text parameters, names; /* of the function */
    text types, arguments;  /* of its prototype and its call in C */
} host;

static isl_set *meet(region *r, isl_set *a, isl_set *b)
{
    return spli_hold_set(r, isl_set_intersect(isl_set_copy(a), isl_set_copy(b)));
}

/* The parameters for which `set` has points. */
static isl_set *inhabited(region *r, isl_set *set)
{
    return spli_hold_set(r, isl_set_coalesce(isl_set_params(isl_set_copy(set))));
}

static const char *bound(region *r, isl_set *set, size_t dimension, bool is_upper, isl_set *known)
{
    return spli_print_value(r, (is_upper ? isl_set_dim_max : isl_set_dim_min)(isl_set_copy(set), (int)dimension),
                            known);
}

/* Prints `if (where)` unless that is known, and gives the depth for what follows. */
static unsigned print_test(host *h, unsigned depth, isl_set *where, isl_set *known)
{
    const char *test = spli_print_condition(h->r, where, known, true);
    if (test)
        spli_append_line(h->to, depth, "if (%s)", test);
    return depth + (test != NULL);
}

/* ---- Arrays */

static const char *corner(region *r, isl_set *set, size_t rank, bool is_upper, isl_set *known)
{
    text indices = {.memory = r->memory};
    for (size_t i = 0; i < rank; i++)
        spli_append_item(&indices, bound(r, set, i, is_upper, known));
    return spli_string(&indices);
}

static void print_corners(host *h, const variable *v, const char *method, isl_set *low, isl_set *high)
{
    region *r = h->r;
    isl_set *where = inhabited(r, low), *known = meet(r, where, r->context);
    if (isl_set_is_empty(known) != isl_bool_true)
        spli_append_line(h->to, print_test(h, 1, where, r->context), "%s.%s({%s}, {%s});", v->name, method,
                         corner(r, low, v->rank, false, known), corner(r, high, v->rank, true, known));
}

/* The first and the last element of each convex part. All that lies between two elements of an array exists. */
static void print_ends(host *h, const variable *v, const char *method, isl_set *elements)
{
    isl_basic_set_list *parts = isl_set_get_basic_set_list(elements);
    for (int i = 0; i < isl_basic_set_list_size(parts); i++)
        print_corners(h, v, method, spli_hold_set(h->r, isl_basic_set_lexmin(isl_basic_set_list_get_at(parts, i))),
                      spli_hold_set(h->r, isl_basic_set_lexmax(isl_basic_set_list_get_at(parts, i))));
    isl_basic_set_list_free(parts);
}

static bool fills_its_box(region *r, const variable *v, isl_set *written)
{
    isl_set *box = isl_set_from_params(isl_set_params(isl_set_copy(written)));
    for (size_t i = 0; i < v->rank; i++) {
        isl_set *above = isl_set_from_pw_aff(isl_set_dim_min(isl_set_copy(written), (int)i));
        isl_set *below = isl_set_from_pw_aff(isl_set_dim_max(isl_set_copy(written), (int)i));
        above = isl_set_apply(above, isl_map_lex_le(isl_space_set_alloc(r->isl, 0, 1)));
        below = isl_set_apply(below, isl_map_lex_ge(isl_space_set_alloc(r->isl, 0, 1)));
        box = isl_set_flat_product(box, isl_set_intersect(above, below));
    }
    spli_hold_set(r, box = isl_set_intersect_params(box, isl_set_copy(r->context)));
    return isl_set_is_subset(box, spli_all_elements(r, v, MUST_WRITE)) == isl_bool_true;
}

static void print_array(host *h, variable *v)
{
    region *r = h->r;
    isl_set *touched = spli_all_elements(r, v, MAY_TOUCH), *sure = spli_all_elements(r, v, MUST_TOUCH);
    isl_set *written = spli_all_elements(r, v, MAY_WRITE);
    const bool is_guarded = v->is_array && !v->look_up && isl_set_is_subset(touched, sure) != isl_bool_true;
    text extents = {.memory = r->memory};
    for (size_t i = 1; i < v->rank; i++)
        spli_append_item(&extents, spli_print_value(r, isl_pw_aff_copy(v->shape[i]), r->context));
    const bool has_holes = isl_set_is_empty(written) != isl_bool_true && !fills_its_box(r, v, written);
    if (v->is_device_only)
        spli_append_line(h->to, 1, "const void *%sat = nullptr;", v->name);
    else if (v->is_inside)
        spli_append_line(h->to, 1, "%s %sat[1] = {};", v->type->name, v->name);
    spli_append_line(h->to, 1, "Array &%s = nest.array(%s, %sat, sizeof(%s), {%s}, %s%s%s%s%s%s);", v->name,
                     spli_quoted(r->memory, v->path), v->name, v->type->name, spli_string(&extents),
                     v->needs_input ? "Array::input" : "0", has_holes ? " | Array::holed" : "",
                     is_guarded ? " | Array::guarded" : "", v->is_modular ? " | Array::narrow" : "",
                     v->is_device_only ? " | Array::device_only" : "",
                     v->is_array || v->is_device_only ? "" : " | Array::variable");
    if (v->start)
        spli_append_line(h->to, 1, "%s.start = %s;", v->name,
                         spli_print_value(r, isl_pw_aff_copy(v->start), r->context));
    if (v->look_up)
        return;
    print_ends(h, v, "touch", touched);
    if (is_guarded)
        print_ends(h, v, "surely_touch", sure);
    print_corners(h, v, "write", written, written);
    if (v->row)
        spli_print_rows(r, v, h->to);
}

/* ---- Launches */

/* What the iteration with counter t has of the array lies from stride * t + low to stride * t + high. */
static const char *use_of(region *r, const kernel *k, const footprint *f, isl_set *known)
{
    const char *method = spli_format(r->memory, "%s.%s", f->array->name, f->writes ? "inout" : "in");
    if (f->writes && f->array->partials)
        return spli_format(r->memory, "fold<%s>(nest, %s, %s)", f->array->type->name, f->array->partials->name,
                           f->array->name);
    if (!f->stride)
        return spli_format(r->memory, "%s()", method);
    isl_pw_aff *moved = spli_value_of(r, k->loops.at[k->axes[k->tiled_axis]]->target->variable);
    spli_hold_value(r, moved = isl_pw_aff_scale_val(moved, isl_val_int_from_si(r->isl, f->stride)));
    isl_set *offsets = isl_set_empty(isl_space_set_alloc(r->isl, 0, 1));
    FOR_EACH (access, a, r->accesses) {
        if (a->unit->kernel != k || a->variable != f->array)
            continue;
        isl_pw_aff *offset = isl_pw_aff_sub(isl_pw_aff_copy(a->index[f->dimension]), isl_pw_aff_copy(moved));
        isl_set *more =
            spli_without_counters(r, spli_append_value(isl_set_copy(a->domain), offset), &a->loops, k->host_depth);
        offsets = isl_set_coalesce(isl_set_union(offsets, more));
    }
    spli_hold_set(r, offsets);
    const char *test = spli_print_condition(r, inhabited(r, offsets), known, true);
    known = meet(r, known, inhabited(r, offsets));
    const char *use = spli_format(r->memory, "%s({%zu, %" PRId64 ", %s, %s})", method, f->dimension, f->stride,
                                  bound(r, offsets, 0, false, known), bound(r, offsets, 0, true, known));
    return test ? spli_format(r->memory, "(%s) ? %s : Use()", test, use) : use;
}

static bool is_axis(const kernel *k, size_t loop)
{
    for (size_t axis = 0; axis < k->axis_count; axis++)
        if (k->axes[axis] == loop)
            return true;
    return false;
}

/* The values of a loop's counter. For one thread they count from its own first: in `for (k = i; k < i + 5; k++)`
 * all threads together have many, but each has five. */
static isl_set *counted_values(region *r, const access *a, size_t loop, size_t from, bool of_one_thread)
{
    if (!of_one_thread)
        return spli_counter_values(r, isl_set_copy(a->domain), &a->loops, loop, from);
    isl_set *own = spli_counter_values(r, isl_set_copy(a->domain), &a->loops, loop, loop);
    isl_pw_aff *counter = spli_value_of(r, a->loops.at[loop]->target->variable);
    isl_pw_aff *way = isl_pw_aff_sub(counter, isl_set_dim_min(isl_set_remove_divs(own), 0));
    return spli_without_counters(r, spli_append_value(isl_set_copy(a->domain), way), &a->loops, from);
}

/* A guess, from its deepest loops, at the operations of one of a kernel's threads or of all its launches. */
static const char *work_of(region *r, const kernel *k, isl_set *known, bool of_one_thread)
{
    const access *deepest = NULL;
    const size_t from = of_one_thread ? k->host_depth : 0;
    size_t operations = 0;
    FOR_EACH (access, a, r->accesses)
        if (a->unit->kernel == k && (!deepest || a->loops.depth > deepest->loops.depth))
            deepest = a;
    FOR_EACH (unit, u, k->units)
        operations += deepest && u->full_depth >= deepest->loops.depth ? u->operations : 0;
    text work = {.memory = r->memory};
    spli_append(&work, "%zu", operations);
    for (size_t i = from; deepest && i < deepest->loops.depth; i++) {
        if (of_one_thread && is_axis(k, i))
            continue;
        isl_set *values = spli_hold_set(r, counted_values(r, deepest, i, from, of_one_thread));
        isl_set *there = meet(r, known, inhabited(r, values));
        spli_append(&work, " * trips(%s, %s, %" PRId64 ")", bound(r, values, 0, false, there),
                    bound(r, values, 0, true, there), imaxabs(deepest->loops.at[i]->step));
    }
    return work.at;
}

static void print_launch(host *h, const kernel *k, unsigned depth, isl_set *known)
{
    region *r = h->r;
    isl_set *runs = isl_set_empty(isl_set_get_space(known));
    FOR_EACH (unit, u, k->units)
        runs = isl_set_union(runs, spli_without_counters(r, isl_set_copy(u->domain), &u->loops, k->host_depth));
    spli_hold_set(r, runs = isl_set_coalesce(runs));
    depth = print_test(h, depth, runs, known);
    known = meet(r, known, runs);
    text axes = {.memory = r->memory}, uses = axes, values = axes;
    for (size_t axis = 0; axis < k->axis_count; axis++) {
        isl_set *range = spli_thread_values(r, k, k->axes[axis]);
        spli_append_item(&axes, spli_format(r->memory, "{%s, %s, %" PRId64 "}", bound(r, range, 0, false, known),
                                            bound(r, range, 0, true, known), spli_thread_step(k, k->axes[axis])));
    }
    for (size_t i = 0; i < k->footprints.count; i++)
        spli_append_item(&uses, use_of(r, k, &k->footprints.at[i], known));
    FOR_EACH (variable, v, k->values)
        spli_append(&values, ", %s", spli_print_expression(r, spli_scalar(r, v), true));
    spli_append_line(h->to, depth, "nest.launch(SPL_FN(%s), {%s}, %zu, %s,", k->name, spli_string(&axes), k->tiled_axis,
                     work_of(r, k, known, true));
    spli_append_line(h->to, depth + 2, "{%s}%s);", spli_string(&uses), spli_string(&values));
}

static void print_step(host *h, const step *s, unsigned depth, isl_set *known)
{
    region *r = h->r;
    if (s->kernel) {
        print_launch(h, s->kernel, depth, known);
        return;
    }
    const size_t level = s->loops.depth - 1;
    const statement *loop = s->loops.at[level];
    isl_set *values = spli_hold_set(r, spli_counter_values(r, isl_set_copy(loop->domain), &s->loops, level, level));
    depth = print_test(h, depth, inhabited(r, values), known);
    known = meet(r, known, inhabited(r, values));
    spli_append_line(h->to, depth, "for (const whole %s : nest.steps(%s, %s, %" PRId64 ")) {",
                     loop->target->variable->name, bound(r, values, 0, loop->step < 0, known),
                     bound(r, values, 0, loop->step > 0, known), loop->step);
    loop->target->variable->is_printed = false;
    FOR_EACH (step, inner, s->body)
        print_step(h, inner, depth + 1, meet(r, known, loop->domain));
    if (!loop->target->variable->is_printed)
        spli_append_line(h->to, depth + 1, "(void)%s;", loop->target->variable->name);
    spli_append_line(h->to, depth, "}");
}

/* ---- The function */

static void print_final_value(host *h, const variable *counter)
{
    region *r = h->r;
    isl_set *last = spli_hold_set(r, isl_set_lexmax(isl_set_copy(counter->final_value)));
    const char *value =
        bound(r, last, (size_t)isl_set_dim(last, isl_dim_set) - 1, true, meet(r, r->context, inhabited(r, last)));
    spli_append_line(h->to, print_test(h, 1, inhabited(r, last), r->context), "store(%sat, (%s)(%s));", counter->name,
                     counter->type->name, value);
}

static void print_body(host *h)
{
    region *r = h->r;
    text work = {.memory = r->memory};
    FOR_EACH (kernel, k, r->kernels)
        spli_append(&work, "%s%s", work.length ? " + " : "", work_of(r, k, r->context, false));
    spli_append_line(h->to, 1, "if (!nest.may_pay(%s))", work.at);
    spli_append_line(h->to, 2, "return false;");
    spli_print_measures(r, h->to);
    for (size_t i = 0; i < r->assumptions.count; i++)
        spli_append_line(h->to, print_test(h, 1, r->assumptions.at[i].broken, r->context), "return nest.decline(%s);",
                         spli_quoted(r->memory, r->assumptions.at[i].cause));
    FOR_EACH (variable, v, r->variables) {
        if (v->in_memory && v->rank)
            print_array(h, v);
        if (v->is_reachable && (v->is_array || !v->in_memory))
            spli_append_line(h->to, 1, "nest.scalar(%s, %s%s, sizeof(%s), %s);", spli_quoted(r->memory, v->path),
                             v->name, v->is_array ? "holder" : "at", v->is_array ? "void *" : v->type->name,
                             v->is_counter ? "true" : "false");
    }
    spli_print_look_ups(r, h->to);
    FOR_EACH (step, s, r->steps.body)
        print_step(h, s, 1, r->context);
    spli_append(h->to, "    if (!nest.run())\n        return false;\n");
    FOR_EACH (variable, v, r->variables)
        if (v->final_value)
            print_final_value(h, v);
    spli_append(h->to, "    return true;\n");
}

static void add_parameter(host *h, const char *type, const variable *v, const char *suffix, const char *argument)
{
    spli_append_item(&h->types, type);
    spli_append_item(&h->parameters,
                     spli_format(h->r->memory, "%s%s%s%s", type, strchr(type, '*') ? "" : " ", v->name, suffix));
    spli_append(&h->names, ", %s%s", v->name, suffix);
    spli_append_item(&h->arguments, argument);
}

static void pass_variable(host *h, const variable *v)
{
    arena *memory = h->r->memory;
    if (v->is_inside || !v->path)
        return;
    if (v->is_array && v->rank)
        add_parameter(h, "const void *", v, "at", v->path);
    if (v->is_reachable || v->final_value || (v->in_memory && !v->is_array && v->rank)) {
        /* GCC warns of a variable without a value behind a pointer to const. */
        add_parameter(h, !v->is_array && (v->is_written || v->is_counter) ? "void *" : "const void *", v,
                      v->is_array ? "holder" : "at", spli_format(memory, "&%s", v->path));
        if (v->has_no_address)
            spli_keep(h->r, "the call needs the address of '%s', which is a register variable", v->path);
    }
    if (v->is_printed && !v->in_memory && !v->is_counter)
        add_parameter(h, v->type->is_real ? v->type->name : spli_index_type.name, v, "",
                      v->type->is_real || v->type->bits < spli_index_type.bits
                          ? v->path
                          : spli_format(memory, "(long long)(%s)", v->path));
}

/* The derived parameters, and the test that the wide ones are as small as the analysis took them to be. */
static void print_parameters(region *r, text *to)
{
    FOR_EACH (variable, v, r->variables)
        v->is_printed |= v->is_parameter && v->type->bits > SIZE_BITS && !(v->formula && v->formula->kind == CONSTANT);
    FOR_EACH (variable, v, r->variables)
        if (v->is_printed && v->formula)
            spli_append_line(to, 1, "const whole %s = %s;", v->name, spli_print_expression(r, v->formula, true));
    FOR_EACH (variable, v, r->variables)
        if (v->is_printed && v->is_parameter && v->type->bits > SIZE_BITS && !v->measure) {
            spli_append_line(to, 1, "if (is_huge(%s%s))", v->type->is_signed ? "" : "(unsigned long long)", v->name);
            spli_append_line(to, 2, "return nest.decline(\"a size or an offset is 2^%d or more\");", SIZE_BITS - 1);
        }
}

const char *spli_print_host(region *r, text *to)
{
    text body = {.memory = r->memory}, start = body;
    host h = {r, &body, body, body, body, body};
    FOR_EACH (variable, v, r->variables)
        v->is_printed = false;
    print_body(&h);
    print_parameters(r, &start);
    FOR_EACH (variable, v, r->variables)
        pass_variable(&h, v);
    const char *comma = h.parameters.length ? ", " : "";
    spli_append_line(to, 0, "static bool declare(Nest &nest%s%s)", comma, spli_string(&h.parameters));
    spli_append(to, "{\n%s%s}\n\n", spli_string(&start), body.at);
    const fingerprint seen = spli_print_site(r, to);
    spli_append_line(to, 0, "extern \"C\" int %s(const char *fingerprint%s%s)", r->name, comma,
                     spli_string(&h.parameters));
    spli_append(to, "{\n");
    spli_append_line(to, 1, "return attempt(site, fingerprint, declare%s);", spli_string(&h.names));
    spli_append(to, "}\n\nextern \"C\" void %s_ended()\n{\n    original_ended(site);\n}\n", r->name);
    return spli_format(r->memory, "extern int %s(const char *%s%s); extern void %s_ended(void); %sif (!(%s%s(%s%s%s)))",
                       r->name, comma, spli_string(&h.types), r->name, seen.declaration, spli_string(&r->guard),
                       r->name, seen.argument, comma, spli_string(&h.arguments));
}
