#include "loops/arena.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INDENT = 4, LINE_COLUMNS = 116 };

struct arena_block {
    struct arena_block *older;
    void *object;
    void (*release)(void *);
    max_align_t bytes[];
};

static _Noreturn void run_out(void)
{
    fputs("streamplan-loops: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

void *spli_arena_zeroed(arena *memory, size_t bytes)
{
    struct arena_block *block = calloc(1, sizeof *block + bytes);
    if (!block)
        run_out();
    block->older = memory->newest;
    memory->newest = block;
    return block->bytes;
}

void *spli_arena_own(arena *memory, void *object, void (*release)(void *))
{
    spli_arena_zeroed(memory, 0);
    memory->newest->object = object;
    memory->newest->release = release;
    return object;
}

void spli_arena_free(arena *memory)
{
    while (memory->newest) {
        struct arena_block *block = memory->newest;
        memory->newest = block->older;
        if (block->object)
            block->release(block->object);
        free(block);
    }
}

void *spli_arena_grow(arena *memory, void *items, size_t count, size_t item_bytes)
{
    if (count & (count - 1))
        return items;
    void *larger = spli_arena_zeroed(memory, (count ? 2 * count : 1) * item_bytes);
    return count ? memcpy(larger, items, count * item_bytes) : larger;
}

static char *extend(text *to, size_t count)
{
    if (!to->at || to->length + count >= to->room) {
        to->room = 2 * to->length + count + 1;
        char *larger = spli_arena_zeroed(to->memory, to->room);
        to->at = to->at ? memcpy(larger, to->at, to->length) : larger;
    }
    to->length += count;
    return to->at + to->length - count;
}

void spli_append_bytes(text *to, const char *bytes, size_t count)
{
    memcpy(extend(to, count), bytes, count);
}

void spli_append_list(text *to, const char *format, va_list arguments)
{
    char *formatted;
    const int length = vasprintf(&formatted, format, arguments);
    if (length < 0)
        run_out();
    spli_append_bytes(to, formatted, (size_t)length);
    free(formatted);
}

void spli_append(text *to, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    spli_append_list(to, format, arguments);
    va_end(arguments);
}

const char *spli_format(arena *memory, const char *format, ...)
{
    text result = {.memory = memory};
    va_list arguments;
    va_start(arguments, format);
    spli_append_list(&result, format, arguments);
    va_end(arguments);
    return result.at;
}

void spli_append_item(text *to, const char *item)
{
    spli_append(to, "%s%s", to->length ? ", " : "", item);
}

/* The last good place to break `line` within `columns`, outside all strings; 0 if there is none. */
static size_t break_within(const char *line, size_t columns)
{
    size_t best = 0;
    bool in_string = false;
    for (size_t i = 0; i < columns; i++) {
        if (in_string && line[i] == '\\')
            i++;
        else if (line[i] == '"')
            in_string = !in_string;
        else if (!in_string && i && line[i] == ' ' && strchr(",+-&|?:", line[i - 1]))
            best = i;
    }
    return best;
}

void spli_append_line(text *to, unsigned depth, const char *format, ...)
{
    text line = {.memory = to->memory};
    va_list arguments;
    va_start(arguments, format);
    spli_append_list(&line, format, arguments);
    va_end(arguments);
    const char *rest = line.at;
    for (size_t indent = (size_t)depth * INDENT, left = line.length; left; indent = (size_t)(depth + 2) * INDENT) {
        const size_t columns = indent < LINE_COLUMNS / 2 ? LINE_COLUMNS - indent : LINE_COLUMNS / 2;
        const size_t cut = left > columns ? break_within(rest, columns) : 0;
        spli_append(to, "%*s%.*s\n", (int)indent, "", (int)(cut ? cut : left), rest);
        left = cut ? left - cut - 1 : 0;
        rest += cut + 1;
    }
}

const char *spli_string(const text *from)
{
    return from->at ? from->at : "";
}

const char *spli_quoted(arena *memory, const char *string)
{
    text quoted = {.memory = memory};
    for (const unsigned char *c = (const unsigned char *)string; *c; c++)
        spli_append(&quoted, *c < ' ' || *c > '~' || strchr("\"\\?", *c) ? "\\%03o" : "%c", *c);
    return spli_format(memory, "\"%s\"", spli_string(&quoted));
}
