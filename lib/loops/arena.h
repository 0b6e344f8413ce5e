/* Memory that is freed all at once, and the lists and texts that live in it. When it runs out, the command ends. */
#ifndef SPLI_LOOPS_ARENA_H
#define SPLI_LOOPS_ARENA_H

#include <stdarg.h>
#include <stddef.h>

typedef struct {
    struct arena_block *newest;
} arena;

void *spli_arena_zeroed(arena *memory, size_t bytes);
/* Has `release` called on `object` when the arena is freed, and gives the object back. */
void *spli_arena_own(arena *memory, void *object, void (*release)(void *));
void spli_arena_free(arena *memory);
/* Room for one more in an array of `count` items that only this function has grown. */
void *spli_arena_grow(arena *memory, void *items, size_t count, size_t item_bytes);

#define NEW(memory, type) ((type *)spli_arena_zeroed(memory, sizeof(type)))
#define LIST(type)    \
    struct {          \
        type *at;     \
        size_t count; \
    }
#define PUSH(memory, list, item)                                                      \
    ((list).at = spli_arena_grow(memory, (list).at, (list).count, sizeof *(list).at), \
     (void)((list).at[(list).count] = (item)), (void)(list).count++)
/* For a list of pointers. `item` is declared as a pointer to `type`. */
// NOLINTBEGIN(bugprone-macro-parentheses): its arguments are a type and a name
#define FOR_EACH(type, item, list)                   \
    for (type * item, *const *item##_at = (list).at; \
         item##_at && item##_at < (list).at + (list).count && (item = *item##_at, 1); item##_at++)
// NOLINTEND(bugprone-macro-parentheses)

typedef struct {
    arena *memory;
    char *at; /* NULL while it is empty */
    size_t length, room;
} text;

__attribute__((format(printf, 2, 3))) const char *spli_format(arena *memory, const char *format, ...);
__attribute__((format(printf, 2, 3))) void spli_append(text *to, const char *format, ...);
__attribute__((format(printf, 2, 0))) void spli_append_list(text *to, const char *format, va_list arguments);
void spli_append_bytes(text *to, const char *bytes, size_t count);
/* Appends to a list whose items commas part. */
void spli_append_item(text *to, const char *item);
/* A line of code, indented by `depth` levels, and broken after commas and operators if it is long. */
__attribute__((format(printf, 3, 4))) void spli_append_line(text *to, unsigned depth, const char *format, ...);
const char *spli_string(const text *from);
/* As a C string literal. */
const char *spli_quoted(arena *memory, const char *string);

#endif
