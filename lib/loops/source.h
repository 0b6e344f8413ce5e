/* A parsed C file: its syntax tree, and where in its text a statement lies. */
#ifndef SPLI_LOOPS_SOURCE_H
#define SPLI_LOOPS_SOURCE_H

#include <clang-c/Index.h>
#include <stdbool.h>

#include "loops/arena.h"

/* libclang's cursors know neither their parents nor their nth child, so each function is copied into these. */
typedef struct node {
    CXCursor cursor;
    enum CXCursorKind kind;
    struct node *parent;
    LIST(struct node *) children;
    size_t index; /* among its parent's children */
    unsigned depth;
    bool has_label; /* in or under it; a case counts */
} node;

typedef struct {
    unsigned from, to; /* byte offsets in the file */
} span;

/* PRAGMA_PARALLEL is a hint too, but under OpenMP it makes variables private. PRAGMA_OPERATOR is _Pragma(), or a macro
 * that leads to it, and may be any of the others. */
typedef enum {
    PRAGMA_SCOP,
    PRAGMA_ENDSCOP,
    PRAGMA_HINT,
    PRAGMA_PARALLEL,
    PRAGMA_THREADS,
    PRAGMA_OPERATOR,
    PRAGMA_OTHER
} pragma_kind;

typedef struct {
    pragma_kind kind;
    unsigned from, next; /* offsets of its '#', and of the first token after its line */
} pragma;

typedef struct {
    const char *name;
    CXCursor definition;
    unsigned from; /* the offset in the file from which it holds */
} macro;

typedef struct {
    arena *memory;
    const char *path, *bytes;
    size_t length;
    CXIndex index;
    CXTranslationUnit unit;
    CXFile file;
    LIST(node *) functions;
    LIST(span) tokens, expansions; /* in the order of the file; no comments */
    LIST(pragma) pragmas;
    LIST(const char *) macros; /* the names of those without parameters */
    LIST(macro) definitions;   /* of all macros, in the order read */
    unsigned read_so_far;
    bool wraps_signed; /* by -fwrapv or its kin */
    bool uses_openmp;
} source;

enum { MOST_TREE_DEPTH = 400 }; /* deeper nodes are left out, and their parent becomes CXCursor_NotImplemented */

/* Parses `bytes` as the file `path`. False after errors, which are appended to `errors` in clang's words. */
bool spli_source_parse(source *file, const char *const *flags, int flag_count, text *errors);
void spli_source_close(source *file);

const char *spli_take_string(arena *memory, CXString string);
const char *spli_name_of(arena *memory, CXCursor cursor);
unsigned spli_line_of(const node *at);
unsigned spli_line_at(const source *file, unsigned offset);
span spli_span_of(const source *file, const node *at);
CXType spli_type_of(const node *at); /* without typedefs */
/* Skips parentheses and implicit conversions. */
const node *spli_bare(const node *at);
bool spli_is_loop(const node *at);
bool spli_starts_macro(const source *file, unsigned offset);
bool spli_is_implicit_cast(const node *at);
bool spli_is_unary(const node *at, enum CXUnaryOperatorKind kind);
bool spli_is_operator(const node *at, enum CXBinaryOperatorKind kind);
/* Whether `at`, without parentheses and conversions, names the variable `declaration`. */
bool spli_names(const node *at, CXCursor declaration);

const node *spli_initializer_of(const node *declaration); /* or NULL */

typedef struct {
    const node *start, *test, *step; /* NULL where the loop has none */
    node *const *body;               /* NULL if a macro hides which parts a `for` leaves out */
} loop_parts;

loop_parts spli_parts_of(const source *file, const node *loop);

/* Whether `#pragma scop` leaves this statement to be translated. */
bool spli_in_scop(const source *file, const node *statement);
bool spli_has_openmp_loop(const source *file, const node *first, const node *last);
bool spli_follows_openmp_loop(const source *file, const node *at); /* its pragma, that is */
/* Whether the preprocessor has a line there, other than a pragma about loops. */
bool spli_has_directive(const source *file, span extent);
/* Whether these two tokens enclose it in the text. */
bool spli_lies_between(const source *file, const node *at, const char *before, const char *after);
/* Whether a pragma before `loop` has a clause such as `reduction(+ : name)`. */
bool spli_has_reduction_clause(const source *file, const node *loop, const char *name, const char *symbol);
/* The text that holds the siblings `first` to `last` and nothing else. Gives NULL, or else why there is none. */
const char *spli_isolate(const source *file, const node *first, const node *last, span *found);

#endif
