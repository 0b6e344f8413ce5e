/** @file
 * The arguments of kernels, calls and host tasks. */
#ifndef STREAMPLAN_ARGUMENTS_H
#define STREAMPLAN_ARGUMENTS_H

#include <streamplan/buffers.h>

SPL_BEGIN_C

/** @defgroup spl_arguments Arguments
 * One list gives a task both its parameters, in order, and its dependencies. spl_prepare() checks the number and the
 * sizes of a kernel's parameters; their types it cannot see.
 *
 * A region is passed as a pointer to its first byte. In a tile of a loop, a region with spl_each() is passed as a
 * pointer to the tile's first own item, and its halo lies before and after that.
 *
 * Reach each region through its own pointer, because the planner may place two regions of one buffer apart. Regions
 * of a task that overlap keep their distance. A region keeps its offset modulo 256 and its pitches, unless the task
 * asks for those with spl_pitch().
 *
 * These functions only compute a value, on any thread. Misuse becomes an error of the task.
 * @{ */

/** One argument. Make it with the functions below; its fields are the library's. */
typedef struct spl_arg {
    uint32_t kind;        /**< Which function made it. */
    uint32_t size;        /**< Of the parameter, in bytes. */
    spl_region region;    /**< Of a region or a pitch. */
    const void *at;       /**< Of spl_value() and spl_value_at(). */
    uint64_t bits;        /**< Of a number. */
    int64_t field_offset; /**< Of spl_field(). */
} spl_arg;

/** A region that the task only reads. */
spl_arg spl_in(spl_region region);

/** A region that the task writes and does not read. In planned memory, what it leaves unwritten becomes undefined.
 * In a loop the region needs spl_each() or its kin. */
spl_arg spl_out(spl_region region);

/** A region that the task reads and writes. In a loop, without spl_each(), it makes the tiles run one by one. */
spl_arg spl_inout(spl_region region);

/** A region that the task updates by atomic operations alone, such as a histogram, so that the tiles of a loop may
 * share it while they overlap. Write it first, as with spl_fill(). A loop must not also read or write it. */
spl_arg spl_accum(spl_region region);

/** Makes @p arg, an spl_in() or its kin, a dependency that is no parameter. If the task is also passed a region of
 * that buffer, it may reach this one from that pointer, at the distance declared. */
spl_arg spl_depend(spl_arg arg);

/** Makes @p arg no parameter, but a member at @p offset of the struct that the nearest earlier spl_value() or
 * spl_value_at() passes. This is how a struct gets a region's address. Fields must not overlap. As fields,
 * spl_tile_first() and spl_tile_items() are `size_t`. */
spl_arg spl_field(spl_arg arg, int64_t offset);

/** The pitch, as `size_t` in bytes, of @p region where it is placed. The task must also use that region. Asking lets
 * the planner store the rows closer together; for a box, only if the task asks for spl_plane_pitch() too. */
spl_arg spl_pitch(spl_region region);

/** As spl_pitch(), for the distance between the planes of a box. */
spl_arg spl_plane_pitch(spl_region region);

/** An `int`. */
spl_arg spl_int(int value);

/** A `size_t`. */
spl_arg spl_size(size_t value);

/** A `float`. */
spl_arg spl_float(float value);

/** A `double`. */
spl_arg spl_double(double value);

/** Any value of @p size bytes. It is copied from @p value when the task is declared, not by this call. */
spl_arg spl_value(const void *value, size_t size);

/** Any value of @p size bytes. Each spl_launch() copies it from @p value before it returns, so it may change between
 * launches. That memory must be readable whenever the run is launched or measured. */
spl_arg spl_value_at(const void *value, size_t size);

/** In a loop, the number of the tile's first item. A kernel may take it as `int` or `size_t`; a tile whose number
 * does not fit is an error at spl_prepare(). */
spl_arg spl_tile_first(void);

/** In a loop, how many items the tile has; typed as spl_tile_first() is. A kernel needs it unless the loop's items
 * fill its last block. */
spl_arg spl_tile_items(void);
/** @} */

SPL_END_C

#endif
