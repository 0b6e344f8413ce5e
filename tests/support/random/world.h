/* The memory that a script runs in, and a model of it in which the serial interpreter runs.
 * Buffers lie side by side in one slab of each kind, and all of it is compared, so a stray write shows anywhere. */
#ifndef TESTS_SUPPORT_RANDOM_WORLD_H
#define TESTS_SUPPORT_RANDOM_WORLD_H

#include "support/gpu.h"
#include "support/random/attributes.h"
#include "support/random/slab.h"
#include "support/random/ties.h"

enum { HOST_SIDE, DEVICE_SIDE };

/* How often trials have met what is hard to reach. Graph launches are counted on the simulator only. */
typedef struct {
    int bundles_of_mixed_clusters, waits_beside_a_capture, changes_of_kind, skewed, evicted;
    int recorded, looped_on_the_gpu;
    int spread, spread_with_no_tie, with_peer_copies; /* plans on several GPUs */
    /* Memory that a replay had used was allocated again: elsewhere, or at its address with or without spl_rebind(). */
    int moved, rebound_in_place, not_rebound;
    int in_place[MEMORY_KINDS]; /* the last two by kind; pageable memory, which never replays, counts anyway */
} reached_counts;

typedef struct {
    script script;
    attribute_limits limits;
    gpu_list gpus;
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
    spl_data *data[SCRIPT_BUFFERS]; /* of those that are kept */
    const bool *skips;              /* NULL, or for each task whether it is left out */
    bool has_automatic;             /* its scripts have automatic buffers */
    bool is_model;                  /* its next script is a layered model */
    bool keeps_memory;              /* trials free none of it: for a test that may leave work in flight */
    reached_counts reached;
    char complaint[1200];
} world;

world *world_create(void);
void world_destroy(world *w);
/* Its next scripts are for several GPUs, which the seed picks: see ties_choose_gpus(). */
void world_choose_gpus(world *w, uint64_t seed);
/* Gives a context the world's GPUs. */
void world_list_gpus(const world *w, spl_context_desc *desc);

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
