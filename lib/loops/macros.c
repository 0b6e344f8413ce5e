/* A probe has the compiler quote each macro that a piece of code uses. A full expansion would not do, since system
 * headers spell INT_MAX and their like differently for each compiler. So those are trusted, and undefined meanwhile, as
 * is each macro once it has been quoted. Inner ones come first, so that each shows just its own definition:
 *
 *     #define N 2000                     "N=" STREAMPLAN_TEXT(N) "\n"                  N=2000
 *     #define AT(i) ((i) * N)            #undef N
 *                                        "AT=" STREAMPLAN_TEXT(AT(spl_0)) "\n"         AT=((spl_0) * N)
 *
 * Words that are no macros are quoted too, in case they have become some. The conditionals in the piece, and those
 * around the functions that it calls, are repeated with a mark on each side. */
#include "loops/macros.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

typedef struct {
    const char *spelling;
    unsigned offset;
    bool starts_line;
} token;

typedef LIST(token) token_list;
typedef LIST(const char *) word_list;

typedef struct {
    arena *memory;
    const source *file;
    unsigned site;  /* the offset at which the probe stands */
    bool in_callee; /* whose macros may not be those at the site */
    word_list seen, hidden;
    text trusted, code, expected, plain_words;
    const char *obstacle;
} prober;

static bool is(const token_list *tokens, size_t index, const char *spelling)
{
    return index < tokens->count && !strcmp(tokens->at[index].spelling, spelling);
}

static bool is_word(const char *spelling)
{
    return (isalpha((unsigned char)*spelling) || *spelling == '_') && !strpbrk(spelling, "\"'");
}

static bool has_word(const word_list *words, const char *word)
{
    for (size_t i = 0; i < words->count; i++)
        if (!strcmp(words->at[i], word))
            return true;
    return false;
}

static bool has_line_end(const char *bytes, unsigned from, unsigned to)
{
    for (unsigned at = from; at < to; at++)
        if (bytes[at] == '\n' && (at == from || bytes[at - 1 - (bytes[at - 1] == '\r')] != '\\'))
            return true;
    return false;
}

/* `bytes` are those of the file in which `range` lies; with NULL no lines are told apart. */
static token_list tokens_of(arena *memory, const source *file, CXSourceRange range, const char *bytes)
{
    token_list list = {0};
    CXToken *tokens;
    unsigned count, end = 0;
    bool starts_line = true;
    clang_tokenize(file->unit, range, &tokens, &count);
    for (unsigned i = 0; i < count; i++) {
        const CXSourceRange extent = clang_getTokenExtent(file->unit, tokens[i]);
        unsigned offset;
        clang_getFileLocation(clang_getRangeStart(extent), NULL, NULL, NULL, &offset);
        starts_line |= bytes && i && has_line_end(bytes, end, offset);
        clang_getFileLocation(clang_getRangeEnd(extent), NULL, NULL, NULL, &end);
        if (clang_getTokenKind(tokens[i]) == CXToken_Comment)
            continue;
        const char *spelling = spli_take_string(memory, clang_getTokenSpelling(file->unit, tokens[i]));
        PUSH(memory, list, ((token){spelling, offset, starts_line}));
        starts_line = false;
    }
    clang_disposeTokens(file->unit, tokens, count);
    return list;
}

static token_list tokens_between(arena *memory, const source *file, CXFile in, unsigned from, unsigned to)
{
    size_t length;
    const char *bytes = clang_getFileContents(file->unit, in, &length);
    const CXSourceRange range =
        clang_getRange(clang_getLocationForOffset(file->unit, in, from),
                       clang_getLocationForOffset(file->unit, in, to < length ? to : (unsigned)length));
    return tokens_of(memory, file, range, bytes);
}

static bool is_directive(const token_list *tokens, size_t index)
{
    return tokens->at[index].starts_line && is(tokens, index, "#");
}

static size_t next_line(const token_list *tokens, size_t index)
{
    while (++index < tokens->count && !tokens->at[index].starts_line) {
    }
    return index;
}

/* ---- Macros */

static bool is_spelled(const source *file, size_t index, const char *word)
{
    const span at = file->tokens.at[index];
    return at.to - at.from == strlen(word) && !memcmp(file->bytes + at.from, word, strlen(word));
}

static bool is_undefined_between(const source *file, const char *name, unsigned from, unsigned to)
{
    for (size_t i = 2; i < file->tokens.count && file->tokens.at[i].from < to; i++)
        if (file->tokens.at[i].from > from && is_spelled(file, i - 1, "undef") && is_spelled(file, i, name))
            return true;
    return false;
}

static bool is_trusted(const macro *m)
{
    return clang_Location_isInSystemHeader(clang_getCursorLocation(m->definition));
}

/* The definition that holds at the site, or NULL. */
static const macro *find_macro(prober *p, const char *name)
{
    const macro *found = NULL;
    size_t own_definitions = 0;
    for (size_t i = 0; i < p->file->definitions.count; i++) {
        const macro *m = &p->file->definitions.at[i];
        if (strcmp(m->name, name))
            continue;
        found = m->from < p->site ? m : found;
        own_definitions += !is_trusted(m);
    }
    if (found && is_undefined_between(p->file, name, found->from, p->site))
        found = NULL;
    if (p->in_callee && own_definitions > (found != NULL))
        p->obstacle = spli_format(p->memory, "a function that it calls uses the macro %s, which differs here", name);
    return found;
}

static void hide(prober *p, text *to, const char *name)
{
    spli_append(to, "#pragma push_macro(\"%s\")\n#undef %s\n", name, name);
    PUSH(p->memory, p->hidden, name);
}

static void note_word(prober *p, const char *word);

/* Pasting can spell a macro that stands nowhere: any whose name is two of the words seen. */
static void note_pasted(prober *p)
{
    for (size_t i = 0; i < p->file->definitions.count; i++) {
        const macro *m = &p->file->definitions.at[i];
        for (size_t cut = 1; !is_trusted(m) && m->name[cut]; cut++)
            if (has_word(&p->seen, m->name + cut) &&
                has_word(&p->seen, spli_format(p->memory, "%.*s", (int)cut, m->name)))
                note_word(p, m->name);
    }
}

static void quote_macro(prober *p, const macro *m)
{
    const token_list tokens = tokens_of(p->memory, p->file, clang_getCursorExtent(m->definition), NULL);
    const bool has_parameters = is(&tokens, 1, "(") && tokens.at[1].offset == tokens.at[0].offset + strlen(m->name);
    word_list parameters = {0};
    text arguments = {.memory = p->memory}, body = arguments;
    size_t at = 1;
    while (has_parameters && at < tokens.count && !is(&tokens, at++, ")")) {
        const bool is_rest = is(&tokens, at, "...") && !is_word(tokens.at[at - 1].spelling);
        if (is_rest || (at < tokens.count && !is(&tokens, at - 1, ")") && is_word(tokens.at[at].spelling))) {
            spli_append_item(&arguments, spli_format(p->memory, "spl_%zu", parameters.count));
            PUSH(p->memory, parameters, is_rest ? "__VA_ARGS__" : tokens.at[at].spelling);
        }
    }
    for (; at < tokens.count; at++) {
        const char *spelling = tokens.at[at].spelling, *quote = has_parameters && is(&tokens, at - 1, "#") ? "\"" : "";
        size_t nth = 0;
        while (nth < parameters.count && strcmp(parameters.at[nth], spelling))
            nth++;
        if (nth < parameters.count) {
            spli_append(&body, "%sspl_%zu%s", quote, nth, quote);
        } else if (*spelling != '#') {
            note_word(p, spelling);
            spli_append(&body, "%s", spelling);
        }
    }
    spli_append(&p->code,
                has_parameters ? "\"%s=\" STREAMPLAN_TEXT(%s(%s)) \"\\n\"\n"
                               : "\"%s=\" STREAMPLAN_TEXT(%s%s) \"\\n\"\n",
                m->name, m->name, spli_string(&arguments));
    spli_append(&p->expected, "%s=%s\n", m->name, spli_string(&body));
    hide(p, &p->code, m->name);
}

static void note_word(prober *p, const char *word)
{
    if (has_word(&p->seen, word))
        return;
    PUSH(p->memory, p->seen, word);
    if (!strcmp(word, "__COUNTER__"))
        p->obstacle = "it uses __COUNTER__, which a second reading of its text would advance";
    const macro *m = is_word(word) ? find_macro(p, word) : NULL;
    if (m && is_trusted(m))
        hide(p, &p->trusted, word);
    else if (m)
        quote_macro(p, m);
    else if (is_word(word) && *word != '_') /* the compiler's own, such as __LINE__ */
        spli_append(&p->plain_words, " %s", word);
}

/* ---- Conditionals */

static bool is_skipped(const CXSourceRangeList *skipped, unsigned offset)
{
    for (unsigned i = 0; i < skipped->count; i++) {
        unsigned from, to;
        clang_getFileLocation(clang_getRangeStart(skipped->ranges[i]), NULL, NULL, NULL, &from);
        clang_getFileLocation(clang_getRangeEnd(skipped->ranges[i]), NULL, NULL, NULL, &to);
        if (from < offset && offset < to)
            return true;
    }
    return false;
}

typedef struct {
    token_list tokens; /* of a whole file */
    const char *bytes;
    CXSourceRangeList *skipped;
} lexed_file;

static bool starts_with(const token_list *tokens, size_t directive, const char *prefix)
{
    return is_directive(tokens, directive) && directive + 1 < tokens->count &&
           !strncmp(tokens->at[directive + 1].spelling, prefix, strlen(prefix));
}

/* The #elif, #else or #endif that follows a side which starts at `directive`. */
static size_t end_of_side(const token_list *tokens, size_t directive)
{
    size_t at = directive + 1;
    for (size_t depth = 0; at < tokens->count; at++) {
        if (!depth && (starts_with(tokens, at, "el") || starts_with(tokens, at, "endif")))
            break;
        depth += starts_with(tokens, at, "if");
        depth -= starts_with(tokens, at, "endif");
    }
    return at;
}

/* As an include guard does, so that the test would now fail. */
static bool defines_its_condition(const token_list *tokens, size_t directive, size_t end)
{
    const size_t body = next_line(tokens, directive);
    for (size_t at = body; at + 2 < end; at++)
        for (size_t word = directive + 2; starts_with(tokens, at, "define") && word < body; word++)
            if (is(tokens, word, tokens->at[at + 2].spelling))
                return true;
    return false;
}

/* Repeats the conditional that starts at `directive`, if one of its directives is in `extent` or it lies around. */
static void repeat_conditional(prober *p, const lexed_file *in, size_t directive, span extent)
{
    const token_list *tokens = &in->tokens;
    size_t end = directive;
    while (end < tokens->count && !starts_with(tokens, end, "endif"))
        end = end_of_side(tokens, end);
    if (end == tokens->count || tokens->at[end].offset < extent.from)
        return;
    const bool lies_around = tokens->at[directive].offset < extent.from && tokens->at[end].offset >= extent.to;
    if (lies_around && (!p->in_callee || defines_its_condition(tokens, directive, end)))
        return;
    for (size_t at = directive; at != end; at = end_of_side(tokens, at)) {
        const size_t body = next_line(tokens, at);
        const token last = tokens->at[body - 1];
        const int length = (int)(last.offset + strlen(last.spelling) - tokens->at[at].offset);
        const char *line = spli_format(p->memory, "%.*s", length, in->bytes + tokens->at[at].offset);
        const char *mark = spli_format(p->memory, "%s\n", line);
        spli_append(&p->code, "%s%s\n", mark, spli_quoted(p->memory, mark));
        if (!is_skipped(in->skipped, tokens->at[body].offset))
            spli_append(&p->expected, "%s", mark);
    }
    spli_append(&p->code, "#endif\n");
}

/* Repeats the conditionals of `extent`, and adds the rest of its tokens to `words`. */
static void read_piece(prober *p, CXFile file, span extent, word_list *words)
{
    const bool is_plain = !p->in_callee && !memchr(p->file->bytes + extent.from, '#', extent.to - extent.from);
    const lexed_file in = {
        tokens_between(p->memory, p->file, file, is_plain ? extent.from : 0, is_plain ? extent.to : UINT_MAX),
        clang_getFileContents(p->file->unit, file, NULL), clang_getSkippedRanges(p->file->unit, file)};
    const token_list *tokens = &in.tokens;
    for (size_t at = 0; at < tokens->count && tokens->at[at].offset < extent.to; at++) {
        const bool is_inside = tokens->at[at].offset >= extent.from;
        if (is_skipped(in.skipped, tokens->at[at].offset))
            continue;
        if (starts_with(tokens, at, "if"))
            repeat_conditional(p, &in, at, extent);
        if (is_inside && starts_with(tokens, at, "include"))
            p->obstacle = "a part of it lies in another file";
        if (is_directive(tokens, at) && !starts_with(tokens, at, "define"))
            at = next_line(tokens, at) - 1;
        else if (is_inside)
            PUSH(p->memory, *words, tokens->at[at].spelling);
    }
    clang_disposeSourceRangeList(in.skipped);
}

static void note_words(prober *p, const word_list *words)
{
    for (size_t i = 0; i < words->count; i++)
        note_word(p, words->at[i]);
}

macro_probe spli_probe_macros(arena *memory, const source *file, span extent, const CXCursor *callees, size_t count)
{
    const text empty = {.memory = memory};
    prober p = {memory, file, extent.from, .trusted = empty, .code = empty, .expected = empty, .plain_words = empty};
    word_list own = {0}, called = {0};
    read_piece(&p, file->file, extent, &own);
    p.in_callee = true;
    for (size_t i = 0; i < count; i++) {
        const CXSourceRange range = clang_getCursorExtent(callees[i]);
        CXFile in;
        span piece;
        clang_getExpansionLocation(clang_getRangeStart(range), &in, NULL, NULL, &piece.from);
        clang_getExpansionLocation(clang_getRangeEnd(range), NULL, NULL, NULL, &piece.to);
        read_piece(&p, in, piece, &called);
    }
    const char *conditionals = spli_string(&p.code);
    p.code = empty;
    note_words(&p, &called);
    p.in_callee = false;
    note_words(&p, &own);
    if (p.hidden.count)
        note_pasted(&p);
    text all = empty;
    spli_append(&all, "%s%s%s%s", *conditionals || p.hidden.count ? "\n" : "", conditionals, spli_string(&p.trusted),
                spli_string(&p.code));
    spli_append(&all, "STREAMPLAN_TEXT(%s)%s", spli_string(&p.plain_words), p.hidden.count ? "\n" : "");
    for (size_t i = 0; i < p.hidden.count; i++)
        spli_append(&all, "#pragma pop_macro(\"%s\")\n", p.hidden.at[i]);
    spli_append(&p.expected, "%s", spli_string(&p.plain_words));
    return (macro_probe){all.at, spli_string(&p.expected), p.obstacle};
}

/* ---- Uses that the translator cannot see */

static bool has_node_at(const node *within, unsigned offset)
{
    unsigned own = UINT_MAX;
    if (within->kind == CXCursor_DeclRefExpr || within->kind == CXCursor_MemberRefExpr ||
        clang_isDeclaration(within->kind))
        clang_getFileLocation(clang_getCursorLocation(within->cursor), NULL, NULL, NULL, &own);
    FOR_EACH (node, child, within->children)
        if (own != offset && has_node_at(child, offset))
            return true;
    return own == offset;
}

static bool is_in_expansion(const source *file, unsigned offset)
{
    for (size_t i = 0; i < file->expansions.count; i++)
        if (file->expansions.at[i].from < offset && offset < file->expansions.at[i].to)
            return true;
    return false;
}

bool spli_may_be_used_unseen(const source *file, const node *function, span nest, const char *name)
{
    const span whole = spli_span_of(file, function->children.at[function->children.count - 1]);
    CXSourceRangeList *skipped = clang_getSkippedRanges(file->unit, file->file);
    bool is_used = false;
    for (size_t i = 0; !is_used && i < file->tokens.count && file->tokens.at[i].from < whole.to; i++) {
        const unsigned at = file->tokens.at[i].from;
        if (at < whole.from || (nest.from <= at && at < nest.to) || !is_spelled(file, i, name))
            continue;
        size_t line = at;
        while (line && file->bytes[line - 1] != '\n')
            line--;
        const bool is_in_directive = file->bytes[line + strspn(file->bytes + line, " \t")] == '#';
        is_used = is_skipped(skipped, at) ? !is_in_directive : is_in_expansion(file, at) && !has_node_at(function, at);
    }
    clang_disposeSourceRangeList(skipped);
    return is_used;
}
