#include "loops/source.h"

#include <limits.h>
#include <string.h>

const char *spli_take_string(arena *memory, CXString string)
{
    const char *bytes = clang_getCString(string);
    const char *copy = spli_format(memory, "%s", bytes ? bytes : "");
    clang_disposeString(string);
    return copy;
}

const char *spli_name_of(arena *memory, CXCursor cursor)
{
    return spli_take_string(memory, clang_getCursorSpelling(cursor));
}

/* Where the outermost macro that holds `location` is used; UINT_MAX in another file. */
static unsigned offset_of(const source *file, CXSourceLocation location)
{
    CXFile in;
    unsigned offset;
    clang_getExpansionLocation(location, &in, NULL, NULL, &offset);
    return in && clang_File_isEqual(in, file->file) ? offset : UINT_MAX;
}

static span span_of_range(const source *file, CXSourceRange range)
{
    return (span){offset_of(file, clang_getRangeStart(range)), offset_of(file, clang_getRangeEnd(range))};
}

unsigned spli_line_of(const node *at)
{
    unsigned line;
    clang_getExpansionLocation(clang_getCursorLocation(at->cursor), NULL, &line, NULL, NULL);
    return line;
}

unsigned spli_line_at(const source *file, unsigned offset)
{
    unsigned line;
    clang_getPresumedLocation(clang_getLocationForOffset(file->unit, file->file, offset), NULL, &line, NULL);
    return line;
}

/* The index of the first span that starts at or after `offset`. */
static size_t first_from(const span *spans, size_t count, unsigned offset)
{
    size_t low = 0;
    while (low < count) {
        const size_t middle = (low + count) / 2;
        if (spans[middle].from < offset)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

span spli_span_of(const source *file, const node *at)
{
    const CXSourceRange range = clang_getCursorExtent(at->cursor);
    span found = span_of_range(file, range);
    /* A range that ends in a macro's argument is given as ending where that macro starts. */
    const size_t i = first_from(file->expansions.at, file->expansions.count, found.to);
    if (i < file->expansions.count && file->expansions.at[i].from == found.to &&
        !clang_Location_isFromMainFile(clang_getRangeEnd(range)))
        found.to = file->expansions.at[i].to;
    return found;
}

CXType spli_type_of(const node *at)
{
    return clang_getCanonicalType(clang_getCursorType(at->cursor));
}

bool spli_is_loop(const node *at)
{
    return at->kind == CXCursor_ForStmt || at->kind == CXCursor_WhileStmt || at->kind == CXCursor_DoStmt;
}

bool spli_starts_macro(const source *file, unsigned offset)
{
    const size_t i = first_from(file->expansions.at, file->expansions.count, offset);
    return i < file->expansions.count && file->expansions.at[i].from == offset;
}

bool spli_is_implicit_cast(const node *at)
{
    return at->kind == CXCursor_UnexposedExpr && at->children.count == 1 &&
           clang_equalRanges(clang_getCursorExtent(at->cursor), clang_getCursorExtent(at->children.at[0]->cursor));
}

const node *spli_bare(const node *at)
{
    while ((at->kind == CXCursor_ParenExpr && at->children.count == 1) || spli_is_implicit_cast(at))
        at = at->children.at[0];
    return at;
}

bool spli_is_unary(const node *at, enum CXUnaryOperatorKind kind)
{
    return at->kind == CXCursor_UnaryOperator && clang_getCursorUnaryOperatorKind(at->cursor) == kind;
}

bool spli_is_operator(const node *at, enum CXBinaryOperatorKind kind)
{
    return (at->kind == CXCursor_BinaryOperator || at->kind == CXCursor_CompoundAssignOperator) &&
           clang_getCursorBinaryOperatorKind(at->cursor) == kind;
}

bool spli_names(const node *at, CXCursor declaration)
{
    at = spli_bare(at);
    return at->kind == CXCursor_DeclRefExpr &&
           clang_equalCursors(clang_getCanonicalCursor(clang_getCursorReferenced(at->cursor)), declaration);
}

const node *spli_initializer_of(const node *declaration)
{
    if (clang_Cursor_isNull(clang_Cursor_getVarDeclInitializer(declaration->cursor)) || !declaration->children.count)
        return NULL;
    return declaration->children.at[declaration->children.count - 1];
}

/* ---- Reading the file */

typedef struct {
    source *file;
    node *parent;
} visit;

static node *copy_tree(source *file, CXCursor cursor, node *parent);

static enum CXChildVisitResult add_child(CXCursor cursor, CXCursor parent, CXClientData data)
{
    (void)parent;
    const visit *at = data;
    node *child = copy_tree(at->file, cursor, at->parent);
    child->index = at->parent->children.count;
    at->parent->has_label |= child->has_label;
    PUSH(at->file->memory, at->parent->children, child);
    return CXChildVisit_Continue;
}

static node *copy_tree(source *file, CXCursor cursor, node *parent)
{
    node *copy = NEW(file->memory, node);
    *copy = (node){.cursor = cursor, .kind = cursor.kind, .parent = parent, .depth = parent ? parent->depth + 1 : 0};
    copy->has_label =
        copy->kind == CXCursor_LabelStmt || copy->kind == CXCursor_CaseStmt || copy->kind == CXCursor_DefaultStmt;
    if (copy->depth < MOST_TREE_DEPTH)
        clang_visitChildren(cursor, add_child, &(visit){file, copy});
    else
        copy->kind = CXCursor_NotImplemented;
    return copy;
}

static enum CXChildVisitResult add_top_level(CXCursor cursor, CXCursor parent, CXClientData data)
{
    (void)parent;
    source *file = data;
    if (clang_isPreprocessing(cursor.kind) && offset_of(file, clang_getCursorLocation(cursor)) != UINT_MAX)
        file->read_so_far = offset_of(file, clang_getCursorLocation(cursor));
    if (cursor.kind == CXCursor_MacroDefinition)
        PUSH(file->memory, file->definitions, ((macro){spli_name_of(file->memory, cursor), cursor, file->read_so_far}));
    if (cursor.kind == CXCursor_MacroDefinition && !clang_Cursor_isMacroFunctionLike(cursor))
        PUSH(file->memory, file->macros, spli_name_of(file->memory, cursor));
    if (cursor.kind == CXCursor_FunctionDecl && clang_isCursorDefinition(cursor) &&
        !clang_Location_isInSystemHeader(clang_getCursorLocation(cursor)))
        PUSH(file->memory, file->functions, copy_tree(file, cursor, NULL));
    if (cursor.kind == CXCursor_MacroExpansion) {
        const span used = span_of_range(file, clang_getCursorExtent(cursor));
        const size_t count = file->expansions.count;
        if (used.from != UINT_MAX && (!count || used.from >= file->expansions.at[count - 1].to))
            PUSH(file->memory, file->expansions, used);
    }
    return CXChildVisit_Continue;
}

static bool token_is(const source *file, size_t index, const char *word)
{
    if (index >= file->tokens.count)
        return false;
    const span token = file->tokens.at[index];
    return token.to - token.from == strlen(word) && !memcmp(file->bytes + token.from, word, strlen(word));
}

static pragma_kind kind_of_pragma(const source *file, size_t word)
{
    if (token_is(file, word, "scop"))
        return PRAGMA_SCOP;
    if (token_is(file, word, "endscop"))
        return PRAGMA_ENDSCOP;
    if (token_is(file, word, "omp"))
        return token_is(file, word + 1, "simd") ||
                       (token_is(file, word + 1, "parallel") && token_is(file, word + 2, "for"))
                   ? PRAGMA_PARALLEL
                   : PRAGMA_THREADS;
    if (token_is(file, word, "acc") || token_is(file, word, "STDC"))
        return PRAGMA_THREADS;
    word += token_is(file, word, "GCC") || token_is(file, word, "clang");
    return token_is(file, word, "unroll") || token_is(file, word, "ivdep") || token_is(file, word, "loop")
               ? PRAGMA_HINT
               : PRAGMA_OTHER;
}

typedef LIST(const char *) name_list;

static bool holds_one_of(const source *file, const macro *m, const name_list *names)
{
    CXToken *tokens;
    unsigned count;
    bool holds = false;
    clang_tokenize(file->unit, clang_getCursorExtent(m->definition), &tokens, &count);
    for (unsigned i = 1; i < count; i++) {
        const CXString spelling = clang_getTokenSpelling(file->unit, tokens[i]);
        for (size_t nth = 0; nth < names->count; nth++)
            holds |= !strcmp(clang_getCString(spelling), names->at[nth]);
        clang_disposeString(spelling);
    }
    clang_disposeTokens(file->unit, tokens, count);
    return holds;
}

/* _Pragma, and the program's own macros that lead to it. */
static name_list pragma_operators(const source *file)
{
    name_list names = {0};
    bool *is_listed = spli_arena_zeroed(file->memory, (file->definitions.count + 1) * sizeof *is_listed);
    PUSH(file->memory, names, "_Pragma");
    for (size_t before = 0; before < names.count;) {
        before = names.count;
        for (size_t i = 0; i < file->definitions.count; i++) {
            const macro *m = &file->definitions.at[i];
            if (is_listed[i] || clang_Location_isInSystemHeader(clang_getCursorLocation(m->definition)))
                continue;
            is_listed[i] = holds_one_of(file, m, &names);
            if (is_listed[i])
                PUSH(file->memory, names, m->name);
        }
    }
    return names;
}

static bool line_ends_before(const source *file, size_t token)
{
    for (unsigned at = file->tokens.at[token - 1].to; at < file->tokens.at[token].from; at++)
        if (file->bytes[at] == '\n' && file->bytes[at - 1 - (file->bytes[at - 1] == '\r')] != '\\')
            return true;
    return false;
}

static bool is_skipped(const source *file, const CXSourceRangeList *skipped, unsigned offset)
{
    for (unsigned i = 0; i < skipped->count; i++) {
        const span range = span_of_range(file, skipped->ranges[i]);
        if (range.from <= offset && offset < range.to)
            return true;
    }
    return false;
}

static void read_tokens(source *file)
{
    CXToken *tokens;
    unsigned count;
    clang_tokenize(file->unit,
                   clang_getRange(clang_getLocationForOffset(file->unit, file->file, 0),
                                  clang_getLocationForOffset(file->unit, file->file, (unsigned)file->length)),
                   &tokens, &count);
    for (unsigned i = 0; i < count; i++)
        if (clang_getTokenKind(tokens[i]) != CXToken_Comment)
            PUSH(file->memory, file->tokens, span_of_range(file, clang_getTokenExtent(file->unit, tokens[i])));
    clang_disposeTokens(file->unit, tokens, count);

    CXSourceRangeList *skipped = clang_getSkippedRanges(file->unit, file->file);
    const name_list operators = pragma_operators(file);
    for (size_t i = 0; i < file->tokens.count; i++) {
        for (size_t nth = 0; nth < operators.count; nth++)
            if (token_is(file, i, operators.at[nth]) && !is_skipped(file, skipped, file->tokens.at[i].from))
                PUSH(file->memory, file->pragmas, ((pragma){PRAGMA_OPERATOR, file->tokens.at[i].from, UINT_MAX}));
        if (!token_is(file, i, "#") || !token_is(file, i + 1, "pragma") ||
            is_skipped(file, skipped, file->tokens.at[i].from))
            continue;
        size_t next = i + 2;
        while (next < file->tokens.count && !line_ends_before(file, next))
            next++;
        const pragma found = {kind_of_pragma(file, i + 2), file->tokens.at[i].from,
                              next < file->tokens.count ? file->tokens.at[next].from : UINT_MAX};
        PUSH(file->memory, file->pragmas, found);
    }
    clang_disposeSourceRangeList(skipped);
}

static bool report_errors(const source *file, text *errors)
{
    bool any = false;
    for (unsigned i = 0; i < clang_getNumDiagnostics(file->unit); i++) {
        CXDiagnostic found = clang_getDiagnostic(file->unit, i);
        if (clang_getDiagnosticSeverity(found) >= CXDiagnostic_Error) {
            const CXString message = clang_formatDiagnostic(found, clang_defaultDiagnosticDisplayOptions());
            spli_append(errors, "%s\n", spli_take_string(file->memory, message));
            any = true;
        }
        clang_disposeDiagnostic(found);
    }
    if (any && strstr(errors->at, "'omp.h' file not found"))
        spli_append(errors,
                    "note: clang needs its own omp.h: install libomp-dev, or give its folder after -- with -I\n");
    else if (any)
        spli_append(
            errors,
            "note: the file is parsed by clang; give the flags of its build, such as -I, -D and -std, after --\n");
    return any;
}

bool spli_source_parse(source *file, const char *const *flags, int flag_count, text *errors)
{
    LIST(const char *) all = {0};
    for (int i = 0; i < flag_count; i++) {
        file->wraps_signed |= !strcmp(flags[i], "-fwrapv") || !strcmp(flags[i], "-fno-strict-overflow");
        /* libclang hides the statements under an OpenMP directive, so it gets the macro alone. */
        const bool is_openmp = !strcmp(flags[i], "-fopenmp") || !strncmp(flags[i], "-fopenmp=", strlen("-fopenmp="));
        const bool is_simd = !strcmp(flags[i], "-fopenmp-simd");
        file->uses_openmp |= is_openmp || is_simd;
        if (!is_simd)
            PUSH(file->memory, all, is_openmp ? "-D_OPENMP=201511" : flags[i]);
    }
    /* clang makes errors of some warnings, such as that of an implicit `int`. Whether they are is up to the compiler.
     */
    PUSH(file->memory, all, "-Wno-everything");
    PUSH(file->memory, all, "-xc");
    struct CXUnsavedFile contents = {file->path, file->bytes, file->length};
    file->index = clang_createIndex(0, 0);
    if (clang_parseTranslationUnit2(file->index, file->path, all.at, (int)all.count, &contents, 1,
                                    CXTranslationUnit_DetailedPreprocessingRecord, &file->unit) != CXError_Success) {
        spli_append(errors, "%s: clang cannot parse it; check the flags after --\n", file->path);
        return false;
    }
    if (report_errors(file, errors))
        return false;
    file->file = clang_getFile(file->unit, file->path);
    clang_visitChildren(clang_getTranslationUnitCursor(file->unit), add_top_level, file);
    read_tokens(file);
    return true;
}

void spli_source_close(source *file)
{
    clang_disposeTranslationUnit(file->unit);
    clang_disposeIndex(file->index);
}

/* ---- Where statements lie */

/* libclang leaves out the empty parts of a `for`, so the others are told apart by the semicolons before them. */
static loop_parts sparse_parts(const source *file, const node *loop)
{
    const size_t count = loop->children.count - 1;
    size_t token = first_from(file->tokens.at, file->tokens.count, spli_span_of(file, loop).from), semicolons = 0;
    const node *parts[3] = {0};
    if (!token_is(file, token, "for"))
        return (loop_parts){0};
    for (size_t i = 0; i <= count; i++) {
        const unsigned from = spli_span_of(file, loop->children.at[i]).from;
        for (; token < file->tokens.count && file->tokens.at[token].from < from; token++)
            semicolons += token_is(file, token, ";");
        if (i == count ? semicolons != 2 : semicolons > 2 || parts[semicolons])
            return (loop_parts){0};
        if (i < count)
            parts[semicolons] = loop->children.at[i];
    }
    return (loop_parts){parts[0], parts[1], parts[2], &loop->children.at[count]};
}

loop_parts spli_parts_of(const source *file, const node *loop)
{
    node *const *children = loop->children.at;
    if (loop->kind != CXCursor_ForStmt) {
        const size_t body = loop->kind == CXCursor_WhileStmt;
        return (loop_parts){.test = children[!body], .body = &children[body]};
    }
    return loop->children.count == 4 ? (loop_parts){children[0], children[1], children[2], &children[3]}
                                     : sparse_parts(file, loop);
}

bool spli_in_scop(const source *file, const node *statement)
{
    const span extent = spli_span_of(file, statement);
    bool any = false, inside = false;
    for (size_t i = 0; i < file->pragmas.count; i++) {
        const pragma *mark = &file->pragmas.at[i];
        any |= mark->kind == PRAGMA_SCOP;
        if (mark->kind == PRAGMA_SCOP && mark->from < extent.from)
            inside = true;
        if (mark->kind == PRAGMA_ENDSCOP && mark->from < extent.to)
            inside = false;
    }
    return inside || !any;
}

bool spli_has_openmp_loop(const source *file, const node *first, const node *last)
{
    const unsigned from = spli_span_of(file, first).from, to = spli_span_of(file, last).to;
    for (size_t i = 0; file->uses_openmp && i < file->pragmas.count; i++) {
        const pragma *mark = &file->pragmas.at[i];
        if (mark->kind == PRAGMA_PARALLEL && mark->next >= from && mark->next < to)
            return true;
    }
    return false;
}

bool spli_follows_openmp_loop(const source *file, const node *at)
{
    for (size_t i = 0; i < file->pragmas.count; i++)
        if (file->pragmas.at[i].next == spli_span_of(file, at).from && file->pragmas.at[i].kind == PRAGMA_PARALLEL)
            return true;
    return false;
}

bool spli_has_directive(const source *file, span extent)
{
    size_t marks = 0;
    for (size_t i = first_from(file->tokens.at, file->tokens.count, extent.from);
         i < file->tokens.count && file->tokens.at[i].from < extent.to; i++)
        marks += token_is(file, i, "#");
    for (size_t i = 0; i < file->pragmas.count; i++) {
        const pragma *mark = &file->pragmas.at[i];
        marks -= mark->kind <= PRAGMA_PARALLEL && mark->from >= extent.from && mark->from < extent.to;
    }
    return marks;
}

bool spli_lies_between(const source *file, const node *at, const char *before, const char *after)
{
    const span extent = spli_span_of(file, at);
    return token_is(file, first_from(file->tokens.at, file->tokens.count, extent.from) - 1, before) &&
           token_is(file, first_from(file->tokens.at, file->tokens.count, extent.to), after);
}

static bool clause_reduces(const source *file, size_t token, const char *name, const char *symbol)
{
    const bool has_operator =
        token_is(file, token + 2, symbol) || (!strcmp(symbol, "+") && token_is(file, token + 2, "-"));
    if (!token_is(file, token, "reduction") || !has_operator || !token_is(file, token + 3, ":"))
        return false;
    for (token += 4; !token_is(file, token, name); token += 2)
        if (!token_is(file, token + 1, ","))
            return false;
    return true;
}

bool spli_has_reduction_clause(const source *file, const node *loop, const char *name, const char *symbol)
{
    const unsigned from = spli_span_of(file, loop).from;
    const size_t end = first_from(file->tokens.at, file->tokens.count, from);
    for (size_t i = 0; symbol && i < file->pragmas.count; i++) {
        const pragma *mark = &file->pragmas.at[i];
        if (mark->kind != PRAGMA_PARALLEL || mark->next != from)
            continue;
        for (size_t token = first_from(file->tokens.at, file->tokens.count, mark->from); token < end; token++)
            if (clause_reduces(file, token, name, symbol))
                return true;
    }
    return false;
}

/* An expression's range leaves out the semicolon that makes it a statement. */
static bool lacks_semicolon(const node *statement)
{
    while (statement->children.count && (statement->kind == CXCursor_ForStmt || statement->kind == CXCursor_WhileStmt ||
                                         statement->kind == CXCursor_IfStmt))
        statement = statement->children.at[statement->children.count - 1];
    return statement->kind != CXCursor_CompoundStmt && statement->kind != CXCursor_NullStmt;
}

static bool shares_text(const source *file, const node *first, const node *last, span extent)
{
    for (; first->parent; first = last = first->parent) {
        const node *parent = first->parent;
        const span outer = spli_span_of(file, parent);
        if (outer.from >= extent.from || (parent->kind == CXCursor_CompoundStmt && outer.to <= extent.to))
            return true;
        if (first->index && spli_span_of(file, parent->children.at[first->index - 1]).to > extent.from)
            return true;
        if (last->index + 1 < parent->children.count &&
            spli_span_of(file, parent->children.at[last->index + 1]).from < extent.to)
            return true;
    }
    return false;
}

static const char *take_in_pragmas(const source *file, const node *first, span *extent)
{
    const node *function = first;
    while (function->parent)
        function = function->parent;
    const span whole = spli_span_of(file, function);
    for (size_t i = file->pragmas.count; i-- > 0;) {
        const pragma *mark = &file->pragmas.at[i];
        const bool is_in_function = mark->from > whole.from && mark->from < whole.to;
        if (mark->kind == PRAGMA_THREADS && is_in_function)
            return "its function has a pragma that changes what loops mean";
        if (mark->kind == PRAGMA_OPERATOR && is_in_function)
            return "its function uses _Pragma, which might change what loops mean; write #pragma";
        if (mark->next == extent->from && (mark->kind == PRAGMA_HINT || mark->kind == PRAGMA_PARALLEL))
            extent->from = mark->from;
        else if (mark->next == extent->from && mark->kind == PRAGMA_OTHER)
            return "an unknown pragma stands before it";
    }
    return NULL;
}

const char *spli_isolate(const source *file, const node *first, const node *last, span *found)
{
    static const char *const entangled = "a macro joins it to the code around it";
    span extent = {spli_span_of(file, first).from, spli_span_of(file, last).to};
    if (extent.from >= extent.to || extent.to > file->length)
        return "a part of it lies in another file";
    if (lacks_semicolon(last)) {
        const size_t next = first_from(file->tokens.at, file->tokens.count, extent.to);
        if (!token_is(file, next, ";"))
            return entangled;
        extent.to = file->tokens.at[next].to;
    }
    const bool is_spelled_out = !spli_starts_macro(file, extent.from);
    if ((!is_spelled_out && first->parent->kind != CXCursor_CompoundStmt) || shares_text(file, first, last, extent))
        return entangled;
    *found = extent;
    return take_in_pragmas(file, first, found);
}
