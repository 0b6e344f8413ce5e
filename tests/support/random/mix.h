/* What every computing task of a random graph does, on the GPU, on the host and in the serial interpreter.
 * Each item hashes all that it may read and spreads the hash over all that it may write, so a wrong byte stays wrong.
 */
#ifndef TESTS_SUPPORT_RANDOM_MIX_H
#define TESTS_SUPPORT_RANDOM_MIX_H

#include <assert.h>

#include "support/kernel.h"

enum { MIX_OPERANDS = 4, MIX_MARKS = 3, MIX_WITNESSES = 2 };
enum { MIX_IN, MIX_OUT, MIX_INOUT, MIX_ACCUM };

typedef struct {
    uint8_t *at; /* of the tile's first own item */
    size_t pitch, plane_pitch;
    int32_t extent[3]; /* bytes, rows, planes */
    int32_t mode, axis, each, halo[2];
    int32_t via, distance; /* unless `via` is -1, it lies this far from that operand, and is no parameter */
} mix_operand;

typedef struct {
    mix_operand operands[MIX_OPERANDS];
    /* Memory that the library is not told of, or NULL. It shows whether spl_after() and queues were obeyed: the task
     * writes its own row, and reads those of its witnesses. */
    uint32_t (*marks)[MIX_MARKS];
    size_t first, items;                       /* of the tile */
    int32_t own_row, witnesses[MIX_WITNESSES]; /* a witness of -1 is none */
    int32_t count, total_items, grain, grid_axis, items_per_block;
    int32_t in_order; /* its items update one region, so one thread runs them all */
    uint32_t salt, delay_ns;
    uint32_t attributes; /* see mix_attributes(); a kernel puts in those that it really has */
} mix;
static_assert(offsetof(mix, attributes) + sizeof(uint32_t) == sizeof(mix), "the library would hash the padding too");

typedef struct {
    uint8_t *origin; /* of what the item touches */
    int32_t extent[3];
} mix_part;

DEVICE_FUNCTION uint32_t mix_hash(uint32_t hash, uint32_t value)
{
    hash = (hash ^ value) * 0x9e3779b1U;
    return hash ^ hash >> 15;
}

DEVICE_FUNCTION uint32_t mix_attributes(uint32_t cluster_x, uint32_t cluster_y, uint32_t cluster_z,
                                        uint32_t shared_bytes)
{
    return mix_hash(mix_hash(cluster_x << 16 | cluster_y << 8 | cluster_z, 0), shared_bytes);
}

DEVICE_FUNCTION mix_part mix_part_of(const mix *task, const mix_operand *operand, int32_t item)
{
    mix_part part = {operand->via < 0 ? operand->at : task->operands[operand->via].at + operand->distance,
                     {operand->extent[0], operand->extent[1], operand->extent[2]}};
    if (!operand->each)
        return part;
    const size_t stride = operand->axis == 0 ? 1 : operand->axis == 1 ? operand->pitch : operand->plane_pitch;
    const int32_t low = item > operand->halo[0] ? (item - operand->halo[0]) * operand->each : 0;
    const int32_t high = (item + 1 + operand->halo[1]) * operand->each;
    part.origin += (low - (ptrdiff_t)task->first * operand->each) * (ptrdiff_t)stride;
    part.extent[operand->axis] = (high < part.extent[operand->axis] ? high : part.extent[operand->axis]) - low;
    return part;
}

DEVICE_FUNCTION uint8_t *mix_byte(const mix_operand *operand, const mix_part *part, int32_t x, int32_t row)
{
    return part->origin + (size_t)(row / part->extent[1]) * operand->plane_pitch +
           (size_t)(row % part->extent[1]) * operand->pitch + x;
}

/* The items share out a region that all of them have. */
DEVICE_FUNCTION uint32_t mix_read(const mix *task, const mix_operand *operand, int32_t item, uint32_t hash)
{
    const mix_part part = mix_part_of(task, operand, item);
    const int32_t bytes = part.extent[0], rows = part.extent[1] * part.extent[2];
    if (!operand->each && task->total_items > 1) {
        for (int32_t i = bytes * rows > 0 ? item % (bytes * rows) : 0; i < bytes * rows; i += task->total_items)
            hash = mix_hash(hash, *mix_byte(operand, &part, i % bytes, i / bytes));
        return hash;
    }
    for (int32_t row = 0; row < rows && bytes; row++) {
        const uint8_t *at = mix_byte(operand, &part, 0, row);
        for (int32_t x = 0; x < bytes; x++)
            hash = mix_hash(hash, at[x]);
    }
    return hash;
}

/* A GPU has no atomics on bytes, and one on the whole word could reach past the end of an allocation. */
DEVICE_FUNCTION void mix_flip(uint8_t *at, uint8_t bits)
{
#ifdef __CUDACC__
    static unsigned locks[1 << 16];
    unsigned *const lock = &locks[(uint16_t)(size_t)at];
    while (atomicCAS(lock, 0, 1)) {
    }
    __threadfence();
    *(volatile uint8_t *)at = *(volatile uint8_t *)at ^ bits;
    __threadfence();
    atomicExch(lock, 0);
#else
    __atomic_fetch_xor(at, bits, __ATOMIC_RELAXED);
#endif
}

DEVICE_FUNCTION void mix_write(const mix *task, const mix_operand *operand, int32_t item, uint32_t hash)
{
    const mix_part part = mix_part_of(task, operand, item);
    const int32_t bytes = part.extent[0], rows = part.extent[1] * part.extent[2];
    if (!bytes || !rows)
        return;
    if (operand->mode == MIX_ACCUM) {
        const int32_t i = (int32_t)(hash % (uint32_t)(bytes * rows));
        mix_flip(mix_byte(operand, &part, i % bytes, i / bytes), (uint8_t)(hash >> 24));
        return;
    }
    for (int32_t row = 0; row < rows; row++) {
        uint8_t *at = mix_byte(operand, &part, 0, row);
        hash = mix_hash(hash, 1);
        for (int32_t x = 0; x < bytes; x++)
            at[x] = (uint8_t)((hash + (uint32_t)x * (hash >> 11 | 1)) >> 5);
    }
}

DEVICE_FUNCTION void mix_item(const mix *task, int32_t item)
{
    uint32_t hash = mix_hash(task->salt + (uint32_t)(task->first % (size_t)task->grain), (uint32_t)item);
    hash = mix_hash(hash, task->attributes);
    for (int w = 0; w < MIX_WITNESSES; w++)
        for (int m = 0; m < MIX_MARKS && task->marks && task->witnesses[w] >= 0; m++)
            hash = mix_hash(hash, task->marks[task->witnesses[w]][m]);
    for (int32_t i = 0; i < task->count; i++)
        if (task->operands[i].mode == MIX_IN || task->operands[i].mode == MIX_INOUT)
            hash = mix_read(task, &task->operands[i], item, hash);
    for (int32_t i = 0; i < task->count; i++)
        if (task->operands[i].mode != MIX_IN)
            mix_write(task, &task->operands[i], item, mix_hash(hash, (uint32_t)i));
    for (int m = 0; m < MIX_MARKS && task->marks; m++)
        if (item == (task->total_items - 1) * m / (MIX_MARKS - 1))
            task->marks[task->own_row][m] = mix_hash(task->marks[task->own_row][m], hash);
}

DEVICE_FUNCTION void mix_tile(const mix *task)
{
    for (size_t i = 0; i < task->items; i++)
        mix_item(task, (int32_t)(task->first + i));
}

#endif
