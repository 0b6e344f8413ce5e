/* A region is one loop nest, or several that follow each other. The passes below fill it in, in their order.
 * The first that cannot prove its part sets `refusal`; what is computed after that means nothing. */
#ifndef SPLI_LOOPS_REGION_H
#define SPLI_LOOPS_REGION_H

#include <isl/aff.h>
#include <isl/id.h>
#include <isl/set.h>
#include <stdint.h>

#include "loops/source.h"

enum { MOST_LOOPS = 8, MOST_RANK = 6, MOST_UNITS = 128, MOST_KERNEL_ARRAYS = 24, AXES = 3, SIZE_BITS = 40 };

typedef struct {
    const char *name, *suffix; /* in C and C++ alike; of its literals, or NULL if it has none */
    unsigned bits;
    bool is_signed, is_real;
    int64_t record_bytes; /* for a struct, which only an array's elements can be; otherwise 0 */
    int64_t alignment;
} number_type;

extern const number_type spli_int_type, spli_index_type;

typedef struct expression expression;
typedef struct statement statement;
typedef struct variable variable;

/* The assignment that a read of a scalar is sure to see. */
typedef struct {
    const expression *value;
    const statement *loop; /* the innermost around it */
    bool is_spoiled;       /* by another assignment in an inner loop */
} definition;

typedef struct {
    LIST(definition *) of; /* each of the region's variables */
} definitions;

/* A place in an array: so many elements in, seen through a pointer that has passed `level` of its dimensions. */
typedef struct {
    variable *array;
    const expression *offset; /* NULL for 0 */
    size_t level;
} address;

/* What the host works out for a parameter: the first of all values of a loop's counter, room for all of them, or
 * the distance between rows that are reached through pointers. */
typedef enum { NO_MEASURE, LOOP_START, LOOP_SPAN, ROW_PITCH } measure;

/* For an array that is only read, at subscripts that are not affine. */
typedef struct {
    text subscripts, scanned; /* host code: statements that give their ranges, and the arrays that those scan */
    isl_set *runs;            /* the parameters for which it is read */
    variable *declared_bytes; /* in place of all that, if its declaration has its size */
    bool is_done;
} look_up;

struct variable {
    CXCursor declaration;
    const char *path;          /* how the C file spells it: `n`, `image->width`; NULL if it has no value there */
    const char *name;          /* in the CUDA file */
    const number_type *type;   /* of an array's elements */
    const expression *formula; /* for a parameter that the host computes from the others */
    LIST(variable *) extents;  /* of a declared array's dimensions, the first aside */
    address target;            /* for a pointer that the region declares */
    definition *current;       /* while lowering */
    const statement *loop;     /* for a counter, while its loop's body is being lowered */
    size_t declared_bytes;     /* of an array that the region declares */
    unsigned line;
    bool is_array, is_inside, is_counter, is_running, is_written, is_read;
    bool is_counting_down; /* the i of `for (i = n; i-- > 0;)`, while that is being lowered */
    bool is_reachable;     /* a pointer may lead to it */
    bool is_live;          /* its value may be read after the region */
    bool has_no_address;
    bool is_device_only;        /* an array that the translator adds; it starts as zeros */
    bool is_openmp_reduction;   /* and is reduced as its clause says */
    variable *partials, *total; /* the two arrays of a reduction name each other */
    const variable *original;   /* the scratch array of which it holds a copy for each iteration */
    measure measure;
    const statement *measured_loop;
    const variable *measured_array;
    variable *row; /* for an array of pointers to rows: stands for any one of them */
    look_up *look_up;
    bool has_declared_size;
    bool is_in_range; /* a parameter that the range of some look-up uses */

    bool is_parameter; /* of the polyhedra */
    bool needs_input;  /* the region may read what it held before */
    bool in_memory;    /* unless threads can keep it to themselves */
    bool is_modular;   /* its subscripts wrap at 32 bits */
    size_t rank;
    isl_pw_aff *shape[MOST_RANK]; /* the extent of each dimension but the first, as the subscripts show them */
    isl_pw_aff *start;            /* the element at which all its indices are 0; NULL for the first */
    isl_set *final_value;         /* for a live counter */
    variable *outlet;             /* for a live scalar that threads keep: the memory that gets its last value */
    bool is_printed;
};

typedef struct {
    CXCursor declaration;
    const char *name;
    const number_type *type;
    LIST(variable *) variables; /* its parameters first */
    size_t parameter_count;
    statement *body; /* NULL while it is being lowered */
} function;

typedef enum { CONSTANT, SCALAR, ELEMENT, CAST, UNARY, BINARY, CHOICE, CALL, MODELLED } expression_kind;

/* It has no side effects, and every conversion is spelled out. */
struct expression {
    expression_kind kind;
    const number_type *type;
    const char *symbol; /* an operator's or a function's */
    LIST(const expression *) operands;
    variable *variable;
    const definition *definition;
    const statement *loop; /* for a counter that is read in the body of its loop */
    int64_t integer;       /* for a member of an element, whose second operand is its offset: which member it is */
    double real;
    isl_pw_aff *value;      /* a MODELLED one is isl's: this value, */
    isl_set *truth, *known; /* or else a test for this set. It is evaluated only within `known` */
    size_t size;            /* in nodes, definitions included */
    unsigned line;
};

/* An OPEN_LOOP is not counted. It runs inside one thread while its condition holds, if it has one. */
typedef enum { ASSIGN, BRANCH, LOOP, OPEN_LOOP, BREAK, BLOCK, RETURN } statement_kind;

struct statement {
    statement_kind kind;
    const expression *target, *value; /* a loop's counter and its first value, which a loop from isl lacks */
    const expression *condition;
    const expression *first_value; /* of the counter of an open loop that was a `for` */
    const statement *around;       /* the loop or branch that holds it, as it was lowered */
    const char *symbol;            /* "=", "+=" and so on */
    int64_t step;
    statement *body, *otherwise; /* blocks */
    LIST(statement *) children;
    const node *origin;
    unsigned line, order;
    isl_set *outer, *domain; /* for a loop: where it is reached, and where its body runs */
    struct unit *unit;
};

typedef struct {
    statement *at[MOST_LOOPS];
    size_t depth;
} loop_path;

/* What cannot be taken apart: an assignment, or a branch on data with all that it holds. All sets here are over
 * parameters alone, and the counters of the loops around are parameters too. */
typedef struct unit {
    statement *code;
    loop_path loops;
    isl_set *domain;
    size_t index, full_depth, operations;
    struct kernel *kernel;
} unit;

typedef struct access {
    unit *unit;
    variable *variable;
    const expression *place;
    variable *source; /* for a write to an outlet, which follows the unit */
    loop_path loops;  /* those inside its unit too */
    bool writes, is_hidden;
    isl_set *domain;  /* where it may happen */
    isl_set *sure;    /* where its element is touched whatever the data */
    isl_set *must;    /* where it is written whatever the data */
    isl_set *exposed; /* where it may read what its own unit has not just written */
    isl_pw_aff *index[MOST_RANK];
    const struct access *unmoved; /* what it was before it got new loops, where its sets are simpler */
} access;

/* Entry d of each array is about the pairs that agree in their first d loops. */
typedef struct {
    const unit *from, *to;
    variable *variable;
    bool is_flow; /* of a value through a scalar; otherwise any two uses of one place, of which one writes */
    bool exists[MOST_LOOPS + 1];
    unsigned crosses[MOST_LOOPS + 1]; /* a bit for each loop in which they differ */
} dependence;

/* How the iterations of a kernel's tiled loop share an array: each moves `stride` along `dimension`. */
typedef struct {
    variable *array;
    size_t dimension;
    int64_t stride; /* 0: every tile gets the whole array */
    bool writes;
} footprint;

typedef struct kernel {
    LIST(unit *) units;
    loop_path loops;                           /* that all its units share */
    size_t host_depth;                         /* so many of them run on the host */
    unsigned parallel;                         /* a bit for each that carries no dependence */
    size_t axis_count, axes[AXES], tiled_axis; /* the loops along x, y and z */
    LIST(footprint) footprints;
    LIST(variable *) values; /* its scalar parameters */
    const char *name;
    bool is_streamed;
} kernel;

/* What the host does: launch a kernel, or run a loop around further steps. */
typedef struct step {
    kernel *kernel;
    loop_path loops;
    LIST(struct step *) body;
} step;

typedef struct {
    isl_set *broken; /* the parameters for which the model is not the C code */
    const char *cause;
} assumption;

/* Changes to a nest that cost something. Each is tried only if the nest is kept without it. Reductions over inner
 * loops come late, since they make the loops around them serial; once allowed, they stay so. */
typedef enum { AS_WRITTEN, REDUCE_OUTER, REDUCE_SECOND, REDUCE_INNER, GUESS_CONSTANTS, COPY_OLD_VALUES } rewrite;

/* The first `->` after a pointer. */
typedef struct {
    const char *path;
    const statement *around;
    unsigned line;
    bool is_conditional;
} followed_pointer;

/* A statement that accumulates into a scalar. */
typedef struct {
    const expression *term;  /* NULL if it is none */
    const number_type *type; /* of the term */
    const char *partial;     /* the class in fold.cuh */
    const char *clause;      /* its operator in OpenMP, or NULL */
    const char *when;        /* for a minimum or a maximum that takes no NaN: its cases in fold.cuh */
    bool rounds;             /* so the grouping of the terms matters */
    bool overwrites;         /* it is a plain assignment */
} update;

typedef struct region {
    arena *memory;
    const source *file;
    isl_ctx *isl;
    const node *first, *last, *function;
    const char *name, *refusal;

    LIST(variable *) variables;
    LIST(const number_type *) records;
    LIST(variable *) tables;    /* the look-ups, each after those that it scans */
    LIST(function *) functions; /* each after those that it calls */
    function *scope;            /* while lowering one of them */
    statement *body, *block;
    const statement *around; /* the loop or branch that is being lowered */
    LIST(followed_pointer) followed;
    text guard;          /* C tests that must hold before the call, each followed by && */
    bool is_conditional; /* the operand that is being lowered may be skipped */
    bool calls_math;
    unsigned statement_count, call_depth;
    rewrite rewrites, next_rewrites; /* the last that is allowed, and the first further one that would apply */
    bool reorders_sums;
    const variable *ordered_sum; /* a real one, which is left alone for lack of permission */

    const struct region *as_written; /* an earlier attempt, whose nests with too many launches get new loops */
    bool splits, is_reordered;       /* statements are split for that; some nest has new loops */

    size_t depth;     /* of its deepest loop */
    isl_set *context; /* what the parameters' types allow */
    LIST(assumption) assumptions;
    bool is_exploring; /* beyond the end of a loop, where nothing needs assuming */
    LIST(unit *) units;
    LIST(access *) accesses;
    LIST(dependence *) dependences;
    LIST(kernel *) kernels;
    step steps;
} region;

/* region.c */
__attribute__((format(printf, 2, 3))) void spli_keep(region *r, const char *format, ...);
span spli_extent_of(const region *r);
const char *spli_label_of(const variable *v); /* for messages */
/* The region owns the result, and frees it at its end. */
isl_set *spli_hold_set(region *r, isl_set *set);
isl_pw_aff *spli_hold_value(region *r, isl_pw_aff *value);
expression *spli_new_expression(region *r, expression_kind kind, const number_type *type, const char *symbol,
                                const expression *left, const expression *right);
const expression *spli_integer(region *r, const number_type *type, int64_t value);
const expression *spli_scalar(region *r, variable *v);
const expression *spli_converted(region *r, const expression *e, const number_type *type);
void spli_add_operand(region *r, expression *e, const expression *operand);
/* What a scalar's definition makes of it, or else `e` itself. */
const expression *spli_resolved(const expression *e);
/* Whether `e` follows from parameters and, if they are allowed, counters. */
bool spli_is_computable(const expression *e, bool with_counters);
bool spli_is(const expression *e, const char *symbol);
size_t spli_common_depth(const loop_path *a, const loop_path *b);
bool spli_lies_in(const unit *u, const statement *loop);

/* variables.c */
const number_type *spli_number_type(CXType type);
const number_type *spli_number_type_of_kind(enum CXTypeKind kind);
variable *spli_new_variable(region *r, const char *stem, const number_type *type);
/* The name of a declaration, for the generated C. Keeps the region if a macro would replace it there. */
const char *spli_checked_name(region *r, CXCursor cursor);
variable *spli_declare(region *r, const node *declaration);
variable *spli_variable_of(region *r, const node *reference);
/* Whether `at` is a member of an array's element, or a part of one. */
bool spli_lies_in_element(const region *r, const node *at);
variable *spli_presence_of(region *r, const variable *pointer); /* 1 unless it is null */

/* liveness.c */
bool spli_refers_to(const node *within, CXCursor declaration);
const node *spli_target_of(const node *at); /* what it assigns to or steps, or NULL */
bool spli_assigns(const node *within, CXCursor declaration);
bool spli_is_live_after(const node *last, CXCursor declaration);
bool spli_address_is_taken(const node *within, CXCursor declaration);
bool spli_mentions(const node *within, const char *function_name);

/* expressions.c, members.c and statements.c: from clang's tree to ours. */
const expression *spli_lower_expression(region *r, const node *at);
const expression *spli_lower_condition(region *r, const node *at); /* which may be a pointer */
bool spli_is_math_function(const char *name);
const expression *spli_lower_place(region *r, const node *at);
const expression *spli_lower_member(region *r, const node *at);
address spli_lower_dereference(region *r, const node *at);
address spli_lower_pointer(region *r, const node *at);
const function *spli_lower_function(region *r, CXCursor declaration, unsigned line);
void spli_lower(region *r);

/* definitions.c */
const statement *spli_loop_around(const statement *s); /* `s` itself, if it is one */
const expression *spli_read(region *r, variable *v, const definition *seen);
void spli_note_assignment(region *r, const statement *s);
void spli_end_definitions(region *r, const statement *loop);
/* Gives the current definitions, and puts `next` in their place unless it is NULL. */
definitions spli_exchange_definitions(region *r, const definitions *next);
/* After a branch, whose other side has left the current definitions. */
void spli_merge_definitions(region *r, const expression *condition, const definitions *if_true);

/* call_guards.c, open_loops.c, old_values.c and choices.c */
void spli_guard_pointers(region *r);
const expression *spli_guessed_value(region *r, const node *reference, const variable *v); /* or NULL */
void spli_open_loops(region *r, statement *body);
void spli_copy_old_values(region *r);
void spli_split_choices(region *r);

/* rewrite.c */
bool spli_may_rewrite(region *r, rewrite wanted); /* if not, it is noted for the next attempt */
bool spli_uses(const expression *e, const variable *v);
bool spli_is_same(region *r, const expression *a, const expression *b);
bool spli_holds(const number_type *wide, const number_type *narrow); /* each of its values */
const expression *spli_unwidened(const expression *e);               /* without conversions that keep its value */
/* The body of a function such as `int max(int a, int b) { return a > b ? a : b; }` in place of a call, or else `e`. */
const expression *spli_inlined(region *r, const expression *e);
bool spli_hangs_on_data(const statement *s);
void spli_visit_expressions(const statement *s, void (*visit)(const expression *, void *), void *data);
expression *spli_without_operands(region *r, const expression *e);
variable *spli_new_scratch(region *r, const char *label, const number_type *type);
expression *spli_element(region *r, variable *array, const expression *offset);
statement spli_assignment(const statement *like, const expression *target, const char *symbol, const expression *value);
void spli_insert(region *r, statement *block, size_t at, statement *s);
int spli_step_shift(const statement *loop); /* of the largest power of two within its step */

/* look_ups.c and row_pointers.c */
void spli_find_ranges(region *r);
void spli_print_look_ups(region *r, text *to);
const char *spli_print_pitch(region *r, const variable *v);
void spli_print_rows(region *r, const variable *v, text *to);

/* updates.c, reductions.c and measures.c */
update spli_update_of(region *r, const statement *s, const variable *v);
void spli_find_reductions(region *r);
/* The host joins partial results between launches, so no kernel may hold both the terms and the use of their total. */
void spli_check_folds(region *r);
void spli_print_measures(region *r, text *to);

/* affine.c. Functions keep their arguments unless they say that they take them. */
isl_id *spli_id_of(region *r, variable *v);
isl_pw_aff *spli_constant_value(region *r, int64_t value);
isl_pw_aff *spli_value_of(region *r, variable *v);
/* The value of `e` within `domain`, or NULL if it is not affine. */
isl_pw_aff *spli_affine(region *r, const expression *e, isl_set *domain);
bool spli_is_truth(const expression *e); /* it is 0 or 1 by its operator */
/* Where `e` may be true and may be false. The two overlap where that hangs on data. */
void spli_split(region *r, const expression *e, isl_set *domain, isl_set **yes, isl_set **no);
/* Has the original run wherever `broken`, which it takes, has a point. False if that is all of `domain`. */
bool spli_assume_none(region *r, isl_set *broken, isl_set *domain, const char *cause);
bool spli_assume_fits(region *r, isl_pw_aff *value, const number_type *type, isl_set *domain, unsigned line);
/* These take `set`. */
isl_set *spli_without_counters(region *r, isl_set *set, const loop_path *loops, size_t from);
isl_set *spli_counter_values(region *r, isl_set *set, const loop_path *loops, size_t loop, size_t from);
isl_set *spli_append_value(isl_set *set, isl_pw_aff *value); /* as a further dimension; takes both */
isl_set *spli_elements(const access *a, isl_set *where);
isl_set *spli_moment(region *r, const loop_path *loops, unsigned order, isl_set *where);
isl_set *spli_any_moment(region *r, const loop_path *loops, unsigned order);

/* model.c, subscripts.c, dependences.c, arrange.c and mapping.c */
void spli_build_model(region *r);
void spli_find_subscripts(region *r);
void spli_find_dependences(region *r);
void spli_spill(region *r, variable *v); /* moves a scalar from the threads to memory */
/* The loops around the uses of `v` in `loop`, as deep as each iteration writes all that it reads. */
loop_path spli_private_loops(region *r, const variable *v, const statement *loop);
isl_multi_id *spli_counters(region *r, const loop_path *loops, size_t depth);
/* Turns the first `depth` counters from parameters of `set`, which it takes, into a relation's domain. */
isl_map *spli_by_iteration(region *r, isl_set *set, const loop_path *loops, size_t depth);
typedef enum { MAY_TOUCH, MUST_TOUCH, MAY_WRITE, MUST_WRITE } certainty;
isl_set *spli_all_elements(region *r, const variable *v, certainty which); /* the region holds it */
void spli_arrange(region *r);
/* How many loops the host runs around a nest's launches, or SERIAL if one thread has its deepest work. */
enum { SERIAL = MOST_LOOPS + 1 };
size_t spli_launch_depth(const region *r, const node *nest);
void spli_map_kernel(region *r, kernel *k);
int64_t spli_thread_step(const kernel *k, size_t loop);

/* scratch.c and schedule.c */
void spli_privatize(region *r);
void spli_reschedule(region *r);

/* print.c. In host code and guards every integer is a `long long`. */
const char *spli_print_expression(region *r, const expression *e, bool on_host);
const char *spli_print_condition(region *r, isl_set *set, isl_set *known, bool on_host); /* NULL if it holds */
const char *spli_print_value(region *r, isl_pw_aff *value, isl_set *known);              /* takes `value` */

/* fingerprint.c: C that has the compiler say what it makes of the macros and types on which the region rests. */
typedef struct {
    const char *declaration, *argument;
} fingerprint;
extern const char spli_fingerprint_prelude[]; /* for the top of the C file */
/* Prints the CUDA file's `site`, which holds what the translator made of them. */
fingerprint spli_print_site(region *r, text *to);

/* inexact.c */
void spli_check_inexact_calls(region *r);
bool spli_is_square(const node *call); /* pow(x, 2), which compilers make x * x */

/* kernels.c and host.c: the CUDA file's text, and the C that calls it. */
isl_set *spli_thread_values(region *r, const kernel *k, size_t loop); /* the region holds it */
void spli_print_kernels(region *r, text *to);
const char *spli_print_host(region *r, text *to);

#endif
