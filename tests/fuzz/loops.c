/* The translator on any text. It may refuse, but must not crash, leak or hang, and its C output must compile again. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "loops/translate.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char opening[] =
    "typedef unsigned long size_t;\ndouble f(int n, int m, float *a, float *b, float *c, int *k) {\n";

static translation translated(arena *memory, const text *source, bool *compiles)
{
    static const char *const flags[] = {"-w", "-nostdinc"};
    translation t = {memory, "fuzz.c", source->at, source->length, flags, sizeof flags / sizeof *flags, .stem = "out"};
    *compiles = spli_translate(&t);
    return t;
}

/* The input is a function's body, so that more mutations compile. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (memchr(data, '#', size) || memmem(data, size, "%:", 2) || memmem(data, size, "_Pragma", strlen("_Pragma")))
        return -1; /* directives read files, and can tell clang to crash */
    arena memory = {0};
    text source = {.memory = &memory};
    spli_append_bytes(&source, opening, strlen(opening));
    spli_append_bytes(&source, (const char *)data, size);
    spli_append(&source, "\n}\n");
    bool compiles;
    const translation first = translated(&memory, &source, &compiles);
    if (compiles && strstr(first.cuda.at, "__global__")) {
        translated(&memory, &first.c, &compiles);
        if (!compiles)
            abort();
    }
    spli_arena_free(&memory);
    return 0;
}
