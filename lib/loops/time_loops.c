/* Finds whether a kept loop can run ahead of its nests, as <streamplan/loops/time_loop.cuh> has it do. Each statement
 * of its body is one of these:
 *
 * - a translated nest, memcpy() or memset(), which is recorded;
 * - harmless: it uses variables only, so it needs no array, and running it twice does no harm once they are restored;
 * - any other, such as printf(), in front of which the arrays come home. That must not happen in every step.
 *
 * So `for (t = 0; t < n; t++) { NEST; old = u; u = v; v = old; if (t % 100 == 0) show(u); }` becomes
 *
 *     begin();
 *     for (t = 0; t < n; t++) {
 *         action = step();
 *         if (action > 0) { save t, u and v }
 *         if (action < 0) { again: restore them }
 *         if (!call of NEST) { if (abandon()) goto again; NEST }
 *         old = u; u = v; v = old;
 *         if (t % 100 == 0) { if (leave(0)) goto again; show(u); }
 *     }
 *     if (leave(1)) goto again;
 */
#include "loops/time_loops.h"

#include <string.h>

/* A variable, or a member of one. */
typedef struct {
    const char *path;
    CXType type;
    CXCursor root;
    bool is_member, follows_pointer;
} place;

typedef LIST(place) place_list;
typedef LIST(const node *) node_list;

typedef struct {
    LIST(const translated_nest *) nests;
    node_list copies, others;
} statements;

typedef struct {
    region *r;
    const node *body;
    const translated_nest *nests;
    size_t nest_count;
    statements found;
    place_list saved, watched;
} time_loop;

static const node *last_child(const node *at)
{
    return at->children.at[at->children.count - 1];
}

static const node *body_of(const node *loop)
{
    return loop->kind == CXCursor_DoStmt ? loop->children.at[0] : last_child(loop);
}

static bool is_array(CXType type)
{
    return clang_getArrayElementType(type).kind != CXType_Invalid;
}

static bool is_plain(CXType type)
{
    return spli_number_type(type) || type.kind == CXType_Pointer || is_array(type);
}

static bool declares(const node *within, CXCursor declaration)
{
    if (within->kind == CXCursor_VarDecl && clang_equalCursors(clang_getCanonicalCursor(within->cursor), declaration))
        return true;
    FOR_EACH (node, child, within->children)
        if (declares(child, declaration))
            return true;
    return false;
}

/* ---- Variables */

/* Its path is NULL unless `at` is a variable, or a member of one through at most one pointer. */
static place place_of(region *r, const node *at)
{
    at = spli_bare(at);
    const CXCursor named = clang_getCanonicalCursor(clang_getCursorReferenced(at->cursor));
    place found = {.type = spli_type_of(at), .root = named};
    if (at->kind == CXCursor_DeclRefExpr && (named.kind == CXCursor_VarDecl || named.kind == CXCursor_ParmDecl))
        found.path = spli_checked_name(r, named);
    if (at->kind != CXCursor_MemberRefExpr || at->children.count != 1)
        return found;
    const place base = place_of(r, at->children.at[0]);
    const bool follows_pointer = base.type.kind != CXType_Record;
    found = (place){NULL, found.type, base.root, true, follows_pointer || base.follows_pointer};
    if (base.path && !(follows_pointer && base.is_member) && !clang_Cursor_isBitField(named))
        found.path =
            spli_format(r->memory, "%s%s%s", base.path, follows_pointer ? "->" : ".", spli_checked_name(r, named));
    return found;
}

static void add_place(arena *memory, place_list *list, place added)
{
    for (size_t i = 0; i < list->count; i++)
        if (!strcmp(list->at[i].path, added.path))
            return;
    PUSH(memory, *list, added);
}

static bool is_reachable(const time_loop *t, place p)
{
    return p.follows_pointer || clang_Cursor_hasVarDeclGlobalStorage(p.root) == 1 ||
           spli_address_is_taken(t->r->function, p.root);
}

static bool is_element(const node *at)
{
    while (at->kind == CXCursor_MemberRefExpr && at->children.count == 1)
        at = spli_bare(at->children.at[0]);
    return at->kind == CXCursor_ArraySubscriptExpr || spli_is_unary(at, CXUnaryOperator_Deref);
}

/* Notes the variables that must be restored. False if one cannot be. */
static bool note_assignments(time_loop *t, const node *at)
{
    const node *target = spli_target_of(at);
    if (target && !is_element(target)) {
        const place p = place_of(t->r, target);
        if (!p.path || p.follows_pointer || !is_plain(p.type))
            return false;
        if (!declares(t->body, p.root) &&
            (p.is_member || is_reachable(t, p) || spli_is_live_after(t->r->first->children.at[0], p.root)))
            add_place(t->r->memory, &t->saved, p);
    }
    FOR_EACH (node, child, at->children)
        if (!note_assignments(t, child))
            return false;
    return true;
}

static bool is_harmless_use(time_loop *t, const node *at)
{
    if (clang_getCursorReferenced(at->cursor).kind == CXCursor_EnumConstantDecl)
        return true;
    const place p = place_of(t->r, at);
    if (!p.path || clang_isVolatileQualifiedType(p.type) || !is_plain(p.type))
        return false;
    if (p.follows_pointer && (declares(t->r->first, p.root) || spli_assigns(t->r->first, p.root)))
        return false;
    const bool is_storage = is_array(p.type) && (p.is_member || p.root.kind != CXCursor_ParmDecl);
    if (is_storage || (!p.is_member && !is_reachable(t, p)))
        return true;
    if (declares(t->body, p.root) || clang_Cursor_getStorageClass(p.root) == CX_SC_Register)
        return false;
    add_place(t->r->memory, &t->watched, p);
    return true;
}

/* ---- Statements */

static const char *library_function_of(const time_loop *t, const node *call)
{
    const CXCursor callee = clang_getCursorReferenced(call->cursor);
    return callee.kind == CXCursor_FunctionDecl && clang_Location_isInSystemHeader(clang_getCursorLocation(callee))
               ? spli_name_of(t->r->memory, callee)
               : "";
}

static bool uses_variables_only(time_loop *t, const node *at);

static bool children_use_variables_only(time_loop *t, const node *at, size_t first)
{
    for (size_t i = first; i < at->children.count; i++)
        if (!uses_variables_only(t, at->children.at[i]))
            return false;
    return true;
}

static bool uses_variables_only(time_loop *t, const node *at)
{
    if (spli_is_unary(at, CXUnaryOperator_AddrOf)) {
        const node *element = spli_bare(at->children.at[0]);
        return element->kind == CXCursor_ArraySubscriptExpr && children_use_variables_only(t, element, 0);
    }
    if (at->kind == CXCursor_ArraySubscriptExpr || spli_is_unary(at, CXUnaryOperator_Deref))
        return is_array(spli_type_of(at)) && children_use_variables_only(t, at, 0);
    switch (at->kind) {
    case CXCursor_DeclRefExpr:
    case CXCursor_MemberRefExpr:
        return is_harmless_use(t, at);
    case CXCursor_CallExpr:
        return spli_is_math_function(library_function_of(t, at)) && children_use_variables_only(t, at, 1);
    case CXCursor_UnaryExpr: /* sizeof */
    case CXCursor_TypeRef:
    case CXCursor_IntegerLiteral:
    case CXCursor_FloatingLiteral:
    case CXCursor_CharacterLiteral:
    case CXCursor_NullStmt:
    case CXCursor_BreakStmt:
    case CXCursor_ContinueStmt:
        return true;
    case CXCursor_DeclStmt:
    case CXCursor_VarDecl:
    case CXCursor_ParenExpr:
    case CXCursor_CStyleCastExpr:
    case CXCursor_UnaryOperator:
    case CXCursor_BinaryOperator:
    case CXCursor_CompoundAssignOperator:
    case CXCursor_ConditionalOperator:
        return children_use_variables_only(t, at, 0);
    default:
        return spli_is_implicit_cast(at) && children_use_variables_only(t, at, 0);
    }
}

static bool is_harmless(time_loop *t, const node *at)
{
    return uses_variables_only(t, at) && note_assignments(t, at);
}

static bool is_copy(time_loop *t, const node *at)
{
    const char *name = at->kind == CXCursor_CallExpr ? library_function_of(t, at) : "";
    const span callee = *name ? spli_span_of(t->r->file, at->children.at[0]) : (span){0};
    return (!strcmp(name, "memcpy") || !strcmp(name, "memmove") || !strcmp(name, "memset")) &&
           callee.from < t->r->file->length && !strncmp(t->r->file->bytes + callee.from, name, strlen(name)) &&
           !spli_starts_macro(t->r->file, callee.from) && callee.from == spli_span_of(t->r->file, at).from &&
           children_use_variables_only(t, at, 1) && note_assignments(t, at);
}

const translated_nest *spli_nest_around(const translated_nest *nests, size_t count, const node *at)
{
    for (size_t i = 0; i < count; i++)
        if (nests[i].first->parent == at->parent && nests[i].first->index <= at->index &&
            at->index <= nests[i].last->index)
            return &nests[i];
    return NULL;
}

static bool sort_statement(time_loop *t, const node *at);

static bool sort_loop(time_loop *t, const node *loop)
{
    FOR_EACH (node, part, loop->children)
        if (part != body_of(loop) && !is_harmless(t, part))
            return false;
    return !spli_follows_openmp_loop(t->r->file, loop) && sort_statement(t, body_of(loop));
}

/* Lists what the statement holds. False if the arrays must come home each time that it runs. */
static bool sort_statement(time_loop *t, const node *at)
{
    arena *memory = t->r->memory;
    const translated_nest *nest = spli_nest_around(t->nests, t->nest_count, at);
    if (nest) {
        if (nest->first == at)
            PUSH(memory, t->found.nests, nest);
        return nest->can_wait && note_assignments(t, at);
    }
    if (spli_is_loop(at))
        return sort_loop(t, at);
    if (is_copy(t, at)) {
        PUSH(memory, t->found.copies, at);
        return true;
    }
    if (at->kind == CXCursor_CompoundStmt) {
        FOR_EACH (node, child, at->children)
            if (!sort_statement(t, child))
                return false;
        return true;
    }
    if (at->kind != CXCursor_IfStmt || !is_harmless(t, at->children.at[0]))
        return is_harmless(t, at);
    for (size_t side = 1; side < at->children.count; side++) {
        const statements before = t->found;
        if (sort_statement(t, at->children.at[side]))
            continue;
        t->found.nests.count = before.nests.count;
        t->found.copies.count = before.copies.count;
        t->found.others.count = before.others.count;
        PUSH(memory, t->found.others, at->children.at[side]);
    }
    return true;
}

/* Recorded nests run after the step has ended, so no pointer may lead to what it declares. Nor may a jump enter the
 * scope of a type of variable length. */
static bool declares_plainly(const time_loop *t, const node *at)
{
    if (spli_nest_around(t->nests, t->nest_count, at))
        return true;
    FOR_EACH (node const, other, t->found.others)
        if (other == at)
            return true;
    const bool is_in_header = at->parent->parent == t->r->first && at->parent != t->body;
    if (at->kind == CXCursor_VarDecl &&
        (!(spli_number_type(spli_type_of(at)) ||
           (spli_type_of(at).kind == CXType_Pointer &&
            !(is_in_header && is_array(clang_getPointeeType(spli_type_of(at)))))) ||
         clang_Cursor_hasVarDeclGlobalStorage(at->cursor) == 1 || clang_Cursor_hasAttrs(at->cursor) ||
         spli_address_is_taken(t->r->first, clang_getCanonicalCursor(at->cursor))))
        return false;
    FOR_EACH (node, child, at->children)
        if (!declares_plainly(t, child))
            return false;
    return true;
}

/* What the loop's header declares ends with the loop, and a jump back finds it without a value. False if one of them
 * cannot be restored. */
static bool note_header(time_loop *t)
{
    const node *start = t->r->first->children.at[0];
    for (size_t i = 0; start->kind == CXCursor_DeclStmt && i < start->children.count; i++) {
        const node *declared = start->children.at[i];
        if (clang_isConstQualifiedType(spli_type_of(declared)))
            return false;
        const place p = {.path = spli_checked_name(t->r, declared->cursor), .type = spli_type_of(declared)};
        add_place(t->r->memory, &t->saved, p);
    }
    return true;
}

/* ---- The text */

static void print_cuda(const time_loop *t, text *to)
{
    const char *name = t->r->name;
    spli_append(to, "static thread_local TimeLoop loop(site);\n\n");
    spli_append(to, "extern \"C\" void %s_begin(const char *fingerprint) { loop.begin(fingerprint); }\n", name);
    spli_append(to, "extern \"C\" int %s_step() { return loop.step(); }\n", name);
    spli_append(to, "extern \"C\" void %s_watch(const void *at, size_t bytes) { loop.watch(at, bytes); }\n", name);
    spli_append(to, "extern \"C\" int %s_abandon() { return loop.abandon(); }\n", name);
    spli_append(to, "extern \"C\" int %s_leave(int has_ended) { return loop.leave(has_ended); }\n", name);
    if (!t->found.copies.count)
        return;
    for (int moves = 0; moves <= 1; moves++)
        spli_append(
            to,
            "extern \"C\" int %s_%s(void *to, const void *from, size_t bytes) { return set_bytes(loop, to, from, 0, "
            "bytes); }\n",
            name, moves ? "memmove" : "memcpy");
    spli_append(
        to,
        "extern \"C\" int %s_memset(void *to, int byte, size_t bytes) { return set_bytes(loop, to, nullptr, byte, "
        "bytes); }\n",
        name);
}

static const char *text_before_loop(const time_loop *t, fingerprint seen)
{
    const char *name = t->r->name;
    text c = {.memory = t->r->memory};
    spli_append(&c, "{ extern void %s_begin(const char *), %s_watch(const void *, __SIZE_TYPE__); ", name, name);
    spli_append(&c, "extern int %s_step(void), %s_abandon(void), %s_leave(int); ", name, name, name);
    if (t->found.copies.count)
        spli_append(&c,
                    "extern int %s_memcpy(void *, const void *, __SIZE_TYPE__), "
                    "%s_memmove(void *, const void *, __SIZE_TYPE__), %s_memset(void *, int, __SIZE_TYPE__); ",
                    name, name, name);
    for (size_t i = 0; i < t->saved.count; i++) {
        const number_type *number = spli_number_type(t->saved.at[i].type);
        spli_append(&c, "%s %s_saved%zu = 0; ",
                    !number             ? "const void *"
                    : number->bits == 1 ? "_Bool"
                                        : number->name,
                    name, i);
    }
    spli_append(&c, "int %s_action; %s%s_begin(%s); { ", name, seen.declaration, name, seen.argument);
    return c.at;
}

static const char *text_before_step(const time_loop *t)
{
    const char *name = t->r->name;
    text c = {.memory = t->r->memory}, restore = c;
    spli_append(&c, "{ %s_action = %s_step(); if (%s_action > 0) { ", name, name, name);
    for (size_t i = 0; i < t->saved.count; i++) {
        const char *path = t->saved.at[i].path;
        spli_append(&c, "%s_saved%zu = %s; ", name, i, path);
        spli_append(&restore, "%s = (__typeof__(%s))%s_saved%zu; ", path, path, name, i);
    }
    for (size_t i = 0; i < t->watched.count; i++)
        spli_append(&c, "%s_watch(&%s, sizeof(__typeof__(%s))); ", name, t->watched.at[i].path, t->watched.at[i].path);
    spli_append(&c, "} if (%s_action < 0) { %s_again:; %s} ", name, name, spli_string(&restore));
    return c.at;
}

/* NULL if one of the statements cannot be wrapped. */
static const span *extents_of(region *r, node_list all)
{
    span *extents = spli_arena_zeroed(r->memory, (all.count + 1) * sizeof *extents);
    for (size_t i = 0; i < all.count; i++)
        if (spli_isolate(r->file, all.at[i], all.at[i], &extents[i]))
            return NULL;
    return extents;
}

bool spli_make_time_loop(region *r, const translated_nest *nests, size_t count, splices *edits, text *cuda)
{
    const node *loop = r->first;
    time_loop t = {.r = r, .body = body_of(loop), .nests = nests, .nest_count = count};
    span whole, body;
    if (loop->has_label || spli_nest_around(nests, count, loop) || !sort_loop(&t, loop) || !t.found.nests.count ||
        !declares_plainly(&t, loop) || !note_header(&t) || spli_isolate(r->file, loop, loop, &whole) ||
        spli_isolate(r->file, t.body, t.body, &body))
        return false;
    const span *others = extents_of(r, t.found.others), *copies = extents_of(r, t.found.copies);
    if (!others || !copies)
        return false;
    const fingerprint seen = spli_print_site(r, cuda);
    if (r->refusal)
        return false;
    print_cuda(&t, cuda);
    const char *again = spli_format(r->memory, "{ goto %s_again; }", r->name);
    spli_wrap(edits, whole, loop->depth, text_before_loop(&t, seen),
              spli_format(r->memory, " } if (%s_leave(1)) %s }", r->name, again));
    spli_wrap(edits, body, loop->depth, text_before_step(&t), " }");
    for (size_t i = 0; i < t.found.others.count; i++)
        spli_wrap(edits, others[i], t.found.others.at[i]->depth - 1,
                  spli_format(r->memory, "{ if (%s_leave(0)) %s ", r->name, again), " }");
    FOR_EACH (translated_nest const, nest, t.found.nests)
        spli_wrap(edits, nest->extent, nest->first->depth + 1,
                  spli_format(r->memory, "if (%s_abandon()) %s ", r->name, again), "");
    for (size_t i = 0; i < t.found.copies.count; i++)
        spli_wrap(edits, copies[i], t.found.copies.at[i]->depth,
                  spli_format(r->memory, "{ %s_action = %s_", r->name, r->name),
                  spli_format(r->memory, " if (%s_action) %s }", r->name, again));
    return true;
}
