/* The memory that a script runs in, and a model of it in which the serial interpreter runs.
 * Buffers lie side by side in one slab of each kind, and all of it is compared, so a stray write shows anywhere. */
#ifndef TESTS_SUPPORT_RANDOM_WORLD_H
#define TESTS_SUPPORT_RANDOM_WORLD_H

#include "support/gpu.h"
#include "support/random/script.h"

enum { HOST_SIDE, DEVICE_SIDE };

typedef struct {
    uint8_t *real, *model;
    size_t used;
} slab;

typedef struct {
    script script;
    slab slabs[MEMORY_KINDS];
    uint8_t *planned[SCRIPT_BUFFERS]; /* the model's */
    uint8_t *scratch;
    struct {
        size_t offsets[2]; /* two homes in its slab, for spl_rebind() */
        int home;
    } sides[SCRIPT_BUFFERS][2];
    bool has_marks;
    mix values[SCRIPT_TASKS]; /* what the library was given, or reads at each launch */
    spl_region regions[SCRIPT_BUFFERS];
    char complaint[1200];
} world;

world *world_create(void);
void world_destroy(world *w);

/* Makes a script, and fills its memory and the model alike. `has_marks`: see mix.marks. */
void world_start(world *w, uint64_t seed, bool has_marks);
spl_graph *world_declare(world *w);
void world_interpret(world *w); /* one launch */
void world_change_values(world *w, dice *d);
spl_status world_rebind(world *w, spl_run *run, int buffer, dice *d); /* without dice, to where it is */

/* These give NULL, or say what is wrong. */
const char *world_compare(world *w);
const char *world_compare_unwritten(world *w); /* only the bytes that no task writes */

/* NULL where the buffer has no such side of the application's. */
uint8_t *world_side(const world *w, int buffer, int side, bool of_model);
mix world_work(const world *w, int task, bool of_model); /* with its marks, and as one tile */

#endif
