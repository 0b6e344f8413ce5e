/* Plans and verifies graphs that reach all of the planner's passes, for mutate.py. The argument is the number of the
 * mutation to switch on, or 0. It exits with REJECTED at the first plan that the verifier rejects. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <streamplan/streamplan.h>

#include "graph/graph.h"
#include "support/boxes.h"

enum { REJECTED = 3, MIB = 1 << 20 };

#define CALL(...) SPL_DESC(spl_callback_desc, __VA_ARGS__)

long mutation;
static int refusals;

/* Destroys the graph. */
static void plan_on(const char *machine_name, spl_graph *g, spl_options options)
{
    spl_machine *machine = NULL;
    spl_plan *made = NULL;
    options.flags |= SPL_VERIFY;
    if (spl_machine_load(machine_name, &machine) != SPL_OK ||
        spl_plan_create(g, machine, &options, sizeof options, &made) != SPL_OK) {
        puts(spl_error());
        if (strstr(spl_error(), "the plan is wrong"))
            exit(REJECTED);
        refusals++;
    }
    spl_plan_destroy(made);
    spl_machine_destroy(machine);
    spl_graph_destroy(g);
}

static void plan(spl_graph *g, spl_options options)
{
    plan_on(NULL, g, options);
}

/* Two sweeps over a cube of 8 MiB, with items of bytes, rows or planes, which no count of tiles divides. */
static spl_graph *stencil(int axis, uint64_t flags)
{
    const int64_t row = 512, plane = 128 * row, bytes = 127 * plane;
    const int64_t items[] = {bytes / 4, bytes / row, bytes / plane};
    spl_graph *g = spl_graph_create();
    spl_region buffers[3], tiled[3];
    for (int b = 0; b < 3; b++) {
        const spl_region all = buffers[b] = spl_buffer(g, .bytes = (size_t)bytes, .flags = flags);
        const spl_region shapes[] = {spl_each(all, 4), spl_each_row(spl_rect(all, 0, row, items[1], row), 1),
                                     spl_each_plane(spl_box(spl_rect(all, 0, row, 128, row), 127, plane), 1)};
        tiled[b] = shapes[axis];
    }
    spl_h2d(g, buffers[0]);
    for (int b = 1; b < 3; b++)
        spl_call(g, CALL(.loop = spl_items(items[axis]), .cost.us = 300), spl_in(spl_halo(tiled[b - 1], 1, 2)),
                 spl_out(tiled[b]));
    spl_d2h(g, buffers[2]);
    return g;
}

/* Only the halo ties the last byte to the memory of the others. */
static spl_graph *byte_apart(void)
{
    const int64_t bytes = 65536;
    spl_graph *g = spl_graph_create();
    const spl_region x = spl_buffer(g, .bytes = (size_t)bytes + 1);
    spl_call(g, CALL(.cost.us = 1), spl_out(spl_range(x, bytes, 1)));
    spl_call(g, CALL(.cost.us = 1), spl_out(spl_range(x, 0, bytes)));
    spl_call(g, CALL(.loop = spl_items(bytes), .cost.us = 1), spl_in(spl_halo(spl_each(x, 1), 0, 1)));
    return g;
}

/* Sweeps between two buffers. Each is followed by a task that no band has to itself. */
static spl_graph *time_loop(void)
{
    const int64_t row = 4096, rows = 2048;
    spl_graph *g = spl_graph_create();
    const spl_region grids[] = {spl_buffer(g, .bytes = (size_t)(rows * row), .flags = SPL_PINNED),
                                spl_buffer(g, .bytes = (size_t)(rows * row))};
    spl_h2d(g, grids[0]);
    for (int s = 0; s < 6; s++) {
        spl_call(g, CALL(.loop = spl_items(rows), .cost.us = 100), spl_in(spl_halo(spl_each(grids[s % 2], row), 1, 1)),
                 spl_out(spl_each(grids[1 - s % 2], row)));
        spl_call(g, CALL(.cost.us = 1), spl_inout(spl_range(grids[1 - s % 2], 0, row)));
    }
    spl_d2h(g, grids[0]);
    return g;
}

/* Blocks of a cube go up, are updated within a rim, and come down. The planner may pack them. */
static spl_graph *blocks(uint64_t flags)
{
    const int64_t row = 4096, plane = 256 * row;
    spl_graph *g = spl_graph_create();
    const spl_region cube = spl_buffer(g, .bytes = (size_t)(16 * plane), .flags = flags);
    const spl_region flat = spl_buffer(g, .bytes = (size_t)(16 * plane), .flags = flags);
    for (int64_t b = 0; b < 4; b++) {
        const spl_region block = spl_box(spl_rect(cube, b * 1024, 1024, 200, row), 16, plane);
        const spl_region inner = spl_box(spl_rect(block, plane + row + 8, 1008, 198, row), 14, plane);
        spl_h2d(g, block);
        spl_call(g, CALL(.cost.us = 100), spl_inout(inner), spl_pitch(inner), spl_plane_pitch(inner));
        spl_d2h(g, block);
        spl_download(g, spl_range(flat, b * 4 * plane, 16 * 200 * 1024), block);
    }
    return g;
}

/* Many small copies, which merge. With a stride above 64 they have gaps. */
static spl_graph *small_copies(int64_t stride, uint64_t flags)
{
    spl_graph *g = spl_graph_create();
    const spl_region table = spl_buffer(g, .bytes = MIB, .flags = flags | SPL_FIXED);
    for (int64_t i = 0; i < 50; i++)
        spl_h2d(g, spl_range(table, i * stride, 64));
    for (int64_t i = 0; i < 50; i++)
        spl_call(g, CALL(.cost.us = 1), spl_inout(spl_range(table, i * stride, 64)));
    for (int64_t i = 0; i < 50; i++)
        spl_d2h(g, spl_range(table, i * stride, 64));
    return g;
}

/* Independent jobs, whose memory is reused. */
static spl_graph *jobs(uint64_t flags)
{
    spl_graph *g = spl_graph_create();
    for (int64_t i = 0; i < 24; i++) {
        const spl_region x = spl_buffer(g, .bytes = (size_t)(8 * MIB + i % 3 * 1000), .flags = flags);
        const spl_region y = spl_buffer(g, .bytes = (size_t)8 * MIB, .flags = flags);
        spl_h2d(g, x);
        spl_call(g, CALL(.cost.us = 100), spl_in(x), spl_out(y));
        spl_d2h(g, y);
    }
    return g;
}

/* What orders tasks beside their bytes: spl_after(), a queue, and a sum that tiles share. */
static spl_graph *ordered(void)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = spl_buffer(g, .bytes = MIB, .flags = SPL_PINNED);
    const spl_region sums = spl_buffer(g, .bytes = 256, .flags = SPL_PINNED);
    spl_h2d(g, x);
    spl_fill(g, sums, 0);
    spl_call(g, CALL(.loop = spl_items(MIB), .grain = 1024, .cost.us = 100), spl_in(spl_each(x, 1)), spl_accum(sums));
    const spl_task down = spl_d2h(g, sums);
    spl_after(g, spl_host(g, CALL(.cost.us = 10)), down);
    spl_host(g, CALL(.cost.us = 10, .queue = 1), spl_in(sums));
    spl_call(g, CALL(.cost.us = 10, .queue = 1));
    return g;
}

static spl_region draw_region(uint64_t *state, const spl_region *buffers)
{
    const spli_box box = draw_box(state);
    const spl_region rect = spl_rect(buffers[draw_below(state, 2)], box.offset, box.bytes, box.rows, box.pitch);
    return box.planes > 1 ? spl_box(rect, box.planes, box.plane_pitch) : rect;
}

/* Boxes that overlap at random, for each kind of hazard. */
static spl_graph *hazards(uint64_t seed)
{
    spl_graph *g = spl_graph_create();
    const spl_region buffers[] = {spl_buffer(g, .bytes = BOX_SPACE, .flags = SPL_PINNED | SPL_EXTERNAL),
                                  spl_buffer(g, .bytes = BOX_SPACE, .flags = seed % 2 ? SPL_PINNED : SPL_PAGEABLE)};
    spl_h2d(g, buffers[1]);
    for (int t = 0; t < 16; t++) {
        const spl_region a = draw_region(&seed, buffers);
        const spl_region b = draw_region(&seed, buffers);
        const int64_t kind = draw_below(&seed, 5);
        if (kind < 2)
            (kind ? spl_h2d : spl_d2h)(g, a);
        else if (kind == 2)
            spl_host(g, CALL(.cost.us = 20), spl_in(a), spl_out(b));
        else
            spl_call(g, CALL(.cost.us = 50), spl_in(a), spl_out(b));
    }
    return g;
}

/* The same without transfers. Tall rectangles of two pitches are more than the planner follows byte for byte. */
static spl_graph *automatic_hazards(uint64_t seed)
{
    spl_graph *g = spl_graph_create();
    const spl_region buffers[] = {spl_buffer(g, .bytes = BOX_SPACE, .flags = SPL_AUTO | SPL_PINNED),
                                  spl_buffer(g, .bytes = BOX_SPACE, .flags = SPL_AUTO | SPL_PAGEABLE)};
    for (int t = 0; t < 16; t++) {
        const spl_region tall = spl_rect(buffers[0], t, 3, 100 + t % 2, 7 + t % 2);
        const spl_region a = draw_region(&seed, buffers);
        const spl_region b = draw_below(&seed, 4) ? draw_region(&seed, buffers) : tall;
        const spl_task task = draw_below(&seed, 3)
                                  ? spl_call(g, CALL(.cost.us = 50), spl_in(a), t % 3 ? spl_out(b) : spl_inout(b))
                                  : spl_host(g, CALL(.cost.us = 20), spl_in(a), spl_out(b));
        if (t % 4 == 3)
            spl_after(g, spl_host(g, CALL(.cost.us = 1)), task);
    }
    return g;
}

/* Two passes over weights that are updated, and do not all fit. */
static spl_graph *automatic_layers(void)
{
    spl_graph *g = spl_graph_create();
    const spl_region weights = spl_buffer(g, .bytes = (size_t)8 * MIB, .flags = SPL_AUTO | SPL_PINNED);
    const spl_region x = spl_buffer(g, .bytes = MIB, .flags = SPL_AUTO | SPL_PINNED);
    const spl_region table = spl_buffer(g, .bytes = MIB, .flags = SPL_AUTO | SPL_PINNED);
    for (int64_t t = 0; t < 16; t++)
        spl_call(g, CALL(.cost.us = 50), spl_inout(spl_range(weights, t % 8 * MIB, MIB)), spl_inout(x));
    spl_call(g, CALL(.cost.us = 50), spl_in(table));
    spl_call(g, CALL(.loop = spl_items(1000), .cost.us = 50), spl_out(spl_each(table, 64)));
    return g;
}

/* A tiled product, which gets blocked. A few tasks must not be passed: they overwrite an input, or have an order. */
static spl_graph *automatic_product(void)
{
    spl_graph *g = spl_graph_create();
    spl_region tiles[3][6][6];
    for (int t = 0; t < 3 * 36; t++)
        tiles[t / 36][t / 6 % 6][t % 6] = spl_buffer(g, .bytes = MIB, .flags = SPL_AUTO | SPL_PINNED);
    spl_task last = {0};
    for (int t = 0; t < 216; t++) {
        const int i = t / 36, j = t / 6 % 6, k = t % 6;
        const spl_task task =
            spl_call(g, CALL(.cost.us = 5), spl_in(tiles[0][i][k]), spl_in(tiles[1][k][j]), spl_inout(tiles[2][i][j]));
        if (t == 150)
            spl_after(g, task, last);
        if (t == 35)
            spl_fill(g, tiles[1][5][0], 0);
        last = task;
    }
    spl_call(g, CALL(.cost.us = 5), spl_in(tiles[0][5][5]), spl_inout(tiles[2][0][0]));
    spl_fill(g, tiles[0][5][5], 0);
    spl_call(g, CALL(.cost.us = 5), spl_out(tiles[2][0][1]), spl_out(tiles[1][5][5]));
    return g;
}

/* Makes the buffers with a host side kept data, as "keep" does in a file. */
static spl_graph *kept(spl_graph *g)
{
    const spli_program *program = NULL;
    if (spli_graph_program(g, &program) != SPL_OK)
        exit(EXIT_FAILURE);
    for (size_t b = 0; b < program->buffers.count; b++)
        program->buffers.at[b].kept = spli_lives_on_host(&program->buffers.at[b]);
    spli_program_release(program);
    return g;
}

/* Layers that are read once. Each takes about 20 us to upload. */
static spl_graph *one_pass(double cost_us)
{
    spl_graph *g = spl_graph_create();
    const spl_region weights = spl_buffer(g, .bytes = (size_t)8 * MIB, .flags = SPL_AUTO | SPL_PINNED);
    const spl_region x = spl_buffer(g, .bytes = 256, .flags = SPL_AUTO | SPL_PINNED);
    for (int64_t layer = 0; layer < 8; layer++)
        spl_call(g, CALL(.cost.us = cost_us), spl_in(spl_range(weights, layer * MIB, MIB)), spl_inout(x));
    return g;
}

/* Parts of a buffer, at odd offsets: one overwritten, one updated, one that the host writes, and one that it reads. */
static spl_graph *shared_with_host(void)
{
    spl_graph *g = spl_graph_create();
    const spl_region all = spl_buffer(g, .bytes = (size_t)8 * MIB, .flags = SPL_AUTO | SPL_PINNED);
    spl_region parts[4];
    for (int64_t p = 0; p < 4; p++)
        parts[p] = spl_range(all, p * 2 * MIB + 8, MIB);
    spl_host(g, CALL(.cost.us = 1), spl_in(parts[3]), spl_out(spl_range(parts[2], 0, 1000)));
    spl_call(g, CALL(.cost.us = 50), spl_out(parts[0]), spl_inout(parts[1]), spl_in(parts[2]), spl_inout(parts[3]));
    return g;
}

/* Results that are needed again on the way back, twice over, so that their homes in the spill area are reused. */
static spl_graph *training(void)
{
    spl_graph *g = spl_graph_create();
    const spl_region sum = spl_buffer(g, .bytes = 256, .flags = SPL_AUTO | SPL_PINNED);
    spl_region results[6];
    for (int r = 0; r < 6; r++)
        results[r] = spl_buffer(g, .bytes = MIB, .flags = SPL_AUTO);
    for (int round = 0; round < 2; round++) {
        for (int r = 0; r < 6; r++)
            spl_call(g, CALL(.cost.us = 50), spl_out(results[r]), spl_inout(sum));
        for (int r = 6; r-- > 0;)
            spl_call(g, CALL(.cost.us = 50), spl_in(results[r]), spl_inout(sum));
    }
    return g;
}

/* Three GPUs and the host take turns with parts of one buffer. */
static spl_graph *turns(uint64_t flags)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = spl_buffer(g, .bytes = 4096, .flags = flags | SPL_PINNED);
    spl_h2d(g, x);
    spl_call(g, CALL(.cost.us = 10), spl_inout(x));
    for (int64_t t = 0; t < 6; t++)
        spl_call(g, CALL(.cost.us = 10, .gpu = spl_on_gpu(t % 3)), spl_in(spl_range(x, t % 2 * 1024, 2048)),
                 spl_inout(spl_range(x, 3072 - t % 3 * 256, 1024)));
    spl_host(g, CALL(.cost.us = 1), spl_out(spl_range(x, 3072, 8)));
    spl_call(g, CALL(.cost.us = 10, .gpu = spl_on_gpu(1)), spl_inout(x));
    spl_call(g, CALL(.cost.us = 10, .gpu = spl_on_gpu(2)), spl_out(spl_range(x, 0, 8)));
    spl_d2h(g, x);
    return g;
}

/* Each GPU has a reason for a task that would rather be elsewhere: an external buffer, a fixed one, or a queue. */
static spl_graph *anchored(void)
{
    spl_graph *g = spl_graph_create();
    const spl_region near = spl_buffer(g, .bytes = MIB, .flags = SPL_EXTERNAL);
    const spl_region far = spl_buffer(g, .bytes = MIB, .flags = SPL_EXTERNAL, .gpu = spl_on_gpu(2));
    const spl_region fixed = spl_buffer(g, .bytes = 256, .flags = SPL_FIXED);
    spl_call(g, CALL(.cost.us = 500, .queue = 1, .flags = SPL_MOVABLE), spl_inout(far));
    const spl_task copy = spl_d2d(g, near, far);
    spl_after(g, spl_call(g, CALL(.cost.us = 10, .queue = 1, .gpu = spl_on_gpu(1)), spl_out(fixed)), copy);
    for (int t = 0; t < 3; t++)
        spl_call(g, CALL(.cost.us = 500, .flags = SPL_MOVABLE), spl_in(fixed));
    return g;
}

/* Long sweeps with halos, which the GPUs share, and a task that must follow all portions of the last. */
static spl_graph *shared_sweeps(void)
{
    const int64_t row = 1024, rows = 1000;
    spl_graph *g = spl_graph_create();
    const spl_region grids[] = {spl_buffer(g, .bytes = (size_t)(rows * row), .flags = SPL_PINNED),
                                spl_buffer(g, .bytes = (size_t)(rows * row))};
    spl_task sweep = spl_h2d(g, grids[0]);
    for (int s = 0; s < 2; s++)
        sweep = spl_call(g, CALL(.loop = spl_items(rows), .cost.us = 5000, .flags = SPL_MOVABLE),
                         spl_in(spl_halo(spl_each(grids[s], row), 1, 2)), spl_out(spl_each(grids[1 - s], row)));
    spl_after(g, spl_host(g, CALL(.cost.us = 1)), sweep);
    spl_d2h(g, grids[0]);
    return g;
}

/* The L4 has no peer link. */
static void plan_on_several_gpus(void)
{
    static const char *const machines[] = {"h200", "l4"};
    for (int m = 0; m < 2; m++) {
        plan_on(machines[m], turns(0), (spl_options){.gpus = 3});
        plan_on(machines[m], turns(SPL_AUTO), (spl_options){.gpus = 3});
        plan_on(machines[m], kept(turns(SPL_AUTO)), (spl_options){.gpus = 3});
        plan_on(machines[m], anchored(), (spl_options){.gpus = 3});
        plan_on(machines[m], shared_sweeps(), (spl_options){.gpus = 3, .tiles = 6});
    }
}

int main(int argc, char **argv)
{
    mutation = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    for (uint64_t flags = SPL_PINNED; flags <= SPL_PAGEABLE; flags++) {
        for (int axis = 0; axis < 3; axis++) {
            plan(stencil(axis, flags), (spl_options){.tiles = 5});
            plan(stencil(axis, flags | SPL_EXTERNAL), (spl_options){.tiles = 5});
            plan(stencil(axis, flags), (spl_options){.memory_bytes = (size_t)6 * MIB});
        }
        plan(blocks(flags), (spl_options){.memory_bytes = (size_t)8 * MIB});
        plan(small_copies(64, flags), (spl_options){0});
        plan(small_copies(100, flags), (spl_options){0});
        plan(jobs(flags), (spl_options){0});
        plan(jobs(flags), (spl_options){.memory_bytes = (size_t)80 * MIB, .depth = 2});
    }
    plan(time_loop(), (spl_options){.memory_bytes = (size_t)4 * MIB});
    plan(byte_apart(), (spl_options){0});
    plan(ordered(), (spl_options){.tiles = 3});
    for (uint64_t seed = 0; seed < 30; seed++)
        plan(hazards(seed), (spl_options){0});
    for (uint64_t seed = 0; seed < 30; seed++)
        plan(automatic_hazards(seed), (spl_options){0});
    plan(automatic_layers(), (spl_options){.memory_bytes = (size_t)4 * MIB});
    plan(automatic_product(), (spl_options){.memory_bytes = (size_t)16 * MIB});
    plan(kept(automatic_layers()), (spl_options){.memory_bytes = (size_t)6 * MIB});
    plan(kept(automatic_layers()), (spl_options){.memory_bytes = (size_t)9 * MIB, .depth = 2});
    plan(kept(one_pass(12)), (spl_options){.memory_bytes = (size_t)7 * MIB / 2});
    plan(kept(one_pass(22)), (spl_options){.memory_bytes = (size_t)2 * MIB + 256});
    plan(kept(shared_with_host()), (spl_options){0});
    plan(training(), (spl_options){.memory_bytes = (size_t)3 * MIB + 256});
    plan(training(), (spl_options){.memory_bytes = (size_t)3 * MIB + 256, .spill_bytes = (size_t)3 * MIB});
    plan_on_several_gpus();
    return refusals != 0;
}
