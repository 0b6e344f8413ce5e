/* A call in front of a nest keeps the C compiler from merging it with the loop around, even one in its caller: GCC runs
 * two rounds of `while (rounds-- > 0) brighten(n, p);` in one pass. So such a loop gets a copy of itself without calls,
 * to which it changes when <streamplan/loops/repetition.cuh> says so:
 *
 *     begin();
 *     while (rounds-- > 0) {
 *         brighten(n, p);
 *         if (limit = horizon()) {
 *             save rounds; while (left < limit && rounds-- > 0) left++; restore rounds;
 *             if (stays_on_cpu(left)) {
 *                 while (rounds-- > 0) streamplan_as_written_brighten(n, p);
 *                 break;
 *             }
 *         }
 *     }
 *
 * Its header must count in local variables of its own, so that it can run ahead. Its body must be nests, or calls of
 * functions that are nests, whose sizes do not hang on those variables.
 */
#include "loops/repetitions.h"

#include "loops/macros.h"

static const char copy_prefix[] = "streamplan_as_written_";

typedef struct {
    region *r;
    loop_parts parts;
    const translated_nest *nests;
    size_t nest_count;
    const nest_functions *callees;
    LIST(CXCursor) counters;
    LIST(const node *) calls;
} repetition;

static bool is_local(CXCursor declaration)
{
    return (declaration.kind == CXCursor_VarDecl || declaration.kind == CXCursor_ParmDecl) &&
           clang_Cursor_hasVarDeclGlobalStorage(declaration) != 1;
}

static CXCursor named_by(const node *reference)
{
    return clang_getCanonicalCursor(clang_getCursorReferenced(spli_bare(reference)->cursor));
}

/* A copy would have static variables of its own, and another __func__ or __builtin_FUNCTION(). */
static bool means_the_same_in_a_copy(const node *at)
{
    if (at->kind == CXCursor_StringLiteral || at->kind == CXCursor_NotImplemented || at->kind == CXCursor_GCCAsmStmt ||
        (at->kind == CXCursor_UnexposedExpr && !at->children.count) ||
        (at->kind == CXCursor_VarDecl && !is_local(at->cursor)))
        return false;
    FOR_EACH (node, child, at->children)
        if (!means_the_same_in_a_copy(child))
            return false;
    return true;
}

static bool can_be_copied(const source *file, const node *at)
{
    return means_the_same_in_a_copy(at) && !spli_has_directive(file, spli_span_of(file, at));
}

/* ---- Functions */

/* Whether it always does the same, and changes local variables only. */
static bool is_straight(const node *at)
{
    const node *target = spli_target_of(at);
    if (target && !(target->kind == CXCursor_DeclRefExpr && is_local(named_by(target))))
        return false;
    if (at->kind == CXCursor_CallExpr || (clang_isStatement(at->kind) && at->kind != CXCursor_DeclStmt &&
                                          at->kind != CXCursor_ReturnStmt && at->kind != CXCursor_NullStmt))
        return false;
    FOR_EACH (node, child, at->children)
        if (!is_straight(child))
            return false;
    return true;
}

static unsigned offset_of_name(const node *at)
{
    unsigned offset;
    clang_getExpansionLocation(clang_getCursorLocation(at->cursor), NULL, NULL, NULL, &offset);
    return offset;
}

void spli_note_nest_function(const source *file, const node *tree, const translated_nest *nests, size_t count,
                             nest_functions *list)
{
    const node *body = tree->children.at[tree->children.count - 1];
    const span whole = spli_span_of(file, tree);
    if (body->kind != CXCursor_CompoundStmt || whole.to > file->length || file->bytes[whole.to - 1] != '}' ||
        spli_starts_macro(file, offset_of_name(tree)) || clang_Cursor_hasAttrs(tree->cursor) ||
        !can_be_copied(file, tree))
        return;
    FOR_EACH (node, child, tree->children)
        if (clang_isDeclaration(child->kind) && child->kind != CXCursor_ParmDecl)
            return; /* the type of its result would be defined twice */
    FOR_EACH (node, child, body->children)
        if (!spli_nest_around(nests, count, child) && !is_straight(child))
            return;
    if (spli_probe_macros(file->memory, file, whole, NULL, 0).obstacle)
        return;
    nest_function *added = NEW(file->memory, nest_function);
    added->tree = tree;
    PUSH(file->memory, *list, added);
}

/* A copy is static, and C forbids an inline function that is not to call it. */
static bool may_call_copies(CXCursor caller)
{
    return !clang_Cursor_isFunctionInlined(caller) || clang_Cursor_getStorageClass(caller) == CX_SC_Static;
}

static nest_function *callee_of(const repetition *p, const node *call)
{
    if (call->kind != CXCursor_CallExpr || !may_call_copies(p->r->function->cursor) ||
        call->children.at[0]->children.count != 1 ||
        call->children.at[0]->children.at[0]->kind != CXCursor_DeclRefExpr ||
        spli_starts_macro(p->r->file, spli_span_of(p->r->file, call).from))
        return NULL;
    FOR_EACH (nest_function, f, *p->callees)
        if (clang_equalCursors(clang_getCanonicalCursor(f->tree->cursor), named_by(call->children.at[0])))
            return f;
    return NULL;
}

/* The copy stands behind the function, where the same macros hold. Its declaration makes it static, and gives it the
 * prototype that an old-style definition lacks. A macro of its name says that no #if has dropped it. */
static void copy_function(nest_function *f, splices *edits, arena *memory)
{
    if (f->is_copied)
        return;
    f->is_copied = true;
    const source *file = edits->file;
    const span whole = spli_span_of(file, f->tree);
    const unsigned cut = offset_of_name(f->tree);
    const char *name = spli_name_of(memory, f->tree->cursor), *copy = spli_format(memory, "%s%s", copy_prefix, name);
    text c = {.memory = memory};
    spli_append(&c, "\n#define %s %s\n__attribute__((unused)) static __typeof__(%s) %s;", copy, copy, name, copy);
    spli_append(&c, "\n#line %u\n%.*s%s%.*s", spli_line_at(file, whole.from), (int)(cut - whole.from),
                file->bytes + whole.from, copy_prefix, (int)(whole.to - cut), file->bytes + cut);
    spli_wrap(edits, whole, 0, "", c.at);
}

/* ---- The loop */

static bool uses_counter(const repetition *p, const node *within)
{
    for (size_t i = 0; i < p->counters.count; i++)
        if (spli_refers_to(within, p->counters.at[i]))
            return true;
    return false;
}

static bool is_own_variable(const repetition *p, const node *reference)
{
    const CXCursor named = named_by(reference);
    const CXType type = spli_type_of(reference);
    if (named.kind == CXCursor_EnumConstantDecl)
        return true;
    return spli_number_type(type) && !clang_isVolatileQualifiedType(type) &&
           (clang_isConstQualifiedType(type) ||
            (is_local(named) && !spli_address_is_taken(p->r->function, named) && !spli_assigns(*p->parts.body, named)));
}

/* Notes the variables that this part of the header changes. False if it does more than compute with its own. */
static bool only_counts(repetition *p, const node *at)
{
    const bool computes = at->kind == CXCursor_IntegerLiteral || at->kind == CXCursor_ParenExpr ||
                          at->kind == CXCursor_UnaryOperator || at->kind == CXCursor_BinaryOperator ||
                          at->kind == CXCursor_CompoundAssignOperator || spli_is_implicit_cast(at);
    if (at->kind == CXCursor_DeclRefExpr ? !is_own_variable(p, at) : !computes)
        return false;
    const node *target = spli_target_of(at);
    if (target && target->kind != CXCursor_DeclRefExpr)
        return false;
    if (spli_is_operator(at, CXBinaryOperator_Assign) && !spli_refers_to(at->children.at[1], named_by(target)))
        return false; /* as in `last = r++`, it may have no value yet that could be saved */
    if (target && !uses_counter(p, target))
        PUSH(p->r->memory, p->counters, named_by(target));
    FOR_EACH (node, child, at->children)
        if (!only_counts(p, child))
            return false;
    return true;
}

static bool has_counting_header(repetition *p)
{
    const source *file = p->r->file;
    const node *test = p->parts.test, *advance = p->parts.step;
    const bool is_for = p->r->first->kind == CXCursor_ForStmt;
    return test && spli_lies_between(file, test, is_for ? ";" : "(", is_for ? ";" : ")") && only_counts(p, test) &&
           (!advance || (spli_lies_between(file, advance, ";", ")") && only_counts(p, advance))) && p->counters.count;
}

/* Where an array lies, and what a real number is, does not change a nest's cost. */
static bool may_hold_size(const node *argument)
{
    const CXType type = spli_type_of(argument);
    const number_type *number = spli_number_type(type);
    return number ? !number->is_real : type.kind != CXType_Pointer || clang_getPointeeType(type).kind == CXType_Record;
}

static bool changes_nothing(const node *at)
{
    FOR_EACH (node, child, at->children)
        if (!changes_nothing(child))
            return false;
    return !spli_target_of(at) && at->kind != CXCursor_CallExpr && !clang_isStatement(at->kind);
}

/* Notes the calls. */
static bool repeats_same_work(repetition *p, const node *at)
{
    if (spli_nest_around(p->nests, p->nest_count, at))
        return !uses_counter(p, at);
    if (at->kind == CXCursor_CompoundStmt) {
        FOR_EACH (node, child, at->children)
            if (!repeats_same_work(p, child))
                return false;
        return at->children.count;
    }
    if (!callee_of(p, at))
        return false;
    FOR_EACH (node, argument, at->children)
        if (!changes_nothing(argument) || (may_hold_size(argument) && uses_counter(p, argument)))
            return false;
    PUSH(p->r->memory, p->calls, at);
    return true;
}

static bool lies_in_openmp_loop(const source *file, const node *at)
{
    return at && (spli_follows_openmp_loop(file, at) || lies_in_openmp_loop(file, at->parent));
}

/* ---- The text */

/* On its own line, for __LINE__. */
static const char *text_of(const repetition *p, const node *at)
{
    const span extent = spli_span_of(p->r->file, at);
    return spli_format(p->r->memory, "\n#line %u\n%.*s", spli_line_at(p->r->file, extent.from),
                       (int)(extent.to - extent.from), p->r->file->bytes + extent.from);
}

static const char *copy_of_body(const repetition *p, span body)
{
    const source *file = p->r->file;
    text copy = {.memory = p->r->memory};
    FOR_EACH (node const, call, p->calls) {
        const char *name = spli_name_of(p->r->memory, named_by(call->children.at[0]));
        spli_append(&copy, "\n#ifndef %s%s\n#define %s%s %s\n#endif", copy_prefix, name, copy_prefix, name, name);
    }
    spli_append(&copy, "\n#line %u\n", spli_line_at(file, body.from));
    FOR_EACH (node const, call, p->calls) {
        const unsigned name = spli_span_of(file, call).from;
        spli_append(&copy, "%.*s%s", (int)(name - body.from), file->bytes + body.from, copy_prefix);
        body.from = name;
    }
    spli_append_bytes(&copy, file->bytes + body.from, body.to - body.from);
    return copy.at;
}

/* GCC must see the copy as it saw the original. So the way to it is likely, or it would be optimised for size. And the
 * counters pass through volatile variables: knowing their range, GCC 12 interchanged the loops and lost the vectors. */
static const char *text_after_round(const repetition *p, span body)
{
    arena *memory = p->r->memory;
    const char *name = p->r->name;
    const char *test = text_of(p, p->parts.test), *advance = p->parts.step ? text_of(p, p->parts.step) : "";
    text c = {.memory = memory}, restore = c;
    spli_append(&c, " { long long %s_limit = %s_horizon(), %s_left = 0; ", name, name, name);
    spli_append(&c, "if (__builtin_expect(%s_limit > 0, 1)) { ", name);
    for (size_t i = 0; i < p->counters.count; i++) {
        const char *counter = spli_name_of(memory, p->counters.at[i]);
        spli_append(&c, "volatile __typeof__(%s) %s_saved%zu = %s; ", counter, name, i, counter);
        spli_append(&restore, "%s = %s_saved%zu; ", counter, name, i);
    }
    spli_append(&c, "for (%s; %s_left < %s_limit && (%s); %s) { %s_left++; } %s", advance, name, name, test, advance,
                name, restore.at);
    spli_append(&c, "if (__builtin_expect(%s_stays_on_cpu(%s_left), 1)) { for (%s; %s; %s) {%s } break; } } } }", name,
                name, advance, test, advance, copy_of_body(p, body));
    return c.at;
}

static void print_cuda(const char *name, text *to)
{
    spli_append(to, "static thread_local Repetition loop(site);\n\n");
    spli_append(to, "extern \"C\" void %s_begin(const char *fingerprint) { loop.begin(fingerprint); }\n", name);
    spli_append(to, "extern \"C\" whole %s_horizon() { return loop.horizon(); }\n", name);
    spli_append(to, "extern \"C\" int %s_stays_on_cpu(whole left) { return loop.stays_on_cpu(left); }\n", name);
}

bool spli_make_repetition(region *r, const translated_nest *nests, size_t count, const nest_functions *callees,
                          splices *edits, text *cuda)
{
    const node *loop = r->first;
    const char *name = r->name;
    repetition p = {
        .r = r, .parts = spli_parts_of(r->file, loop), .nests = nests, .nest_count = count, .callees = callees};
    span whole, body;
    if (!p.parts.body || loop->has_label || !has_counting_header(&p) || !repeats_same_work(&p, *p.parts.body) ||
        lies_in_openmp_loop(r->file, loop) || !can_be_copied(r->file, loop) ||
        spli_isolate(r->file, loop, loop, &whole) || spli_isolate(r->file, *p.parts.body, *p.parts.body, &body))
        return false;
    const fingerprint seen = spli_print_site(r, cuda);
    if (r->refusal)
        return false;
    print_cuda(name, cuda);
    FOR_EACH (node const, call, p.calls)
        copy_function(callee_of(&p, call), edits, r->memory);
    spli_wrap(edits, whole, loop->depth,
              spli_format(r->memory,
                          "{ extern void %s_begin(const char *); extern long long %s_horizon(void); "
                          "extern int %s_stays_on_cpu(long long); %s%s_begin(%s); { ",
                          name, name, name, seen.declaration, name, seen.argument),
              " } }");
    spli_wrap(edits, body, loop->depth, "{ ", text_after_round(&p, body));
    return true;
}
