/** @file
 * Buffers, and the regions of them that tasks use. */
#ifndef STREAMPLAN_BUFFERS_H
#define STREAMPLAN_BUFFERS_H

#include <streamplan/data.h>
#include <streamplan/graph.h>

SPL_BEGIN_C

/** @defgroup spl_buffers Buffers
 * A buffer has a device side, and may have a host side. Kernels, calls and fills use the first, host tasks the
 * second, and only a transfer carries bytes between them. With ::SPL_AUTO, the planner adds the transfers.
 *
 * The device side is planned unless the application supplies it. Planned memory is undefined at the start of each
 * launch, and reading a byte of it that no task wrote is an error at planning. Keep data that must outlast a
 * launch in your own device memory. There, and on the host, bytes that no task writes stay as they are.
 *
 * Two buffers may share memory only where no task writes it. For this rule a rectangle counts from its first byte
 * to its last: declare a matrix as one buffer, and its blocks as regions.
 * @{ */

/** Some bytes of one buffer: a range, a rectangle or a box. It is a plain value that needs no freeing, and is good
 * in its own graph only. Make it with the functions below, and treat its fields as read-only. */
typedef struct spl_region {
    uint32_t graph;      /**< Tells graphs apart; 0 if the declaration failed. */
    uint32_t buffer;     /**< The buffer, counted from 0 in the order declared. */
    uint32_t axis;       /**< What `each` counts: 0 bytes, 1 rows, 2 planes. */
    uint32_t flags;      /**< The library's. */
    int64_t offset;      /**< Of the first byte, in the buffer. */
    int64_t bytes;       /**< In one row. */
    int64_t rows;        /**< In one plane; 1 for a range. */
    int64_t pitch;       /**< Bytes from one row's start to the next; 0 for a range. */
    int64_t planes;      /**< 1 for a range or a rectangle. */
    int64_t plane_pitch; /**< Bytes from one plane's start to the next; 0 for a range or a rectangle. */
    int64_t each;        /**< What one item of a loop has; 0 if every item has the whole region. */
    int64_t halo[2];     /**< The neighbours that an item reads too: so many before it, and so many after. */
    int64_t spare;       /**< The library's. */
} spl_region;

/** Flags for spl_buffer_desc::flags. With any of the first three, the address may be left to spl_rebind(). */
enum spl_buffer_flags {
    /** It has a host side, in page-locked memory. Without this flag or the next, spl_prepare() asks the driver
     * about spl_buffer_desc::host, and a dry run assumes that it is pinned. */
    SPL_PINNED = 1,
    /** It has a host side in ordinary memory, which moves through the context's pinned staging pool. */
    SPL_PAGEABLE = 2,
    /** Its device side is the application's: valid from the start, and outside the memory budget. */
    SPL_EXTERNAL = 4,
    /** Its device side is planned, but stays whole and at one address: for data that holds pointers into it. In a run
     * with kept data, or under spl_context_desc::memory_bytes, that address may differ from launch to launch. */
    SPL_FIXED = 8,
    /** It is automatic: it has one value in place of two sides, which every kind of task reads and writes. The planner
     * uploads just the regions that the GPU reads, and by the end of a launch the host has every byte that was written.
     * No other host byte is written. Under a budget, parts leave the GPU and come back as needed, so an address that a
     * task is given holds only for that task, unless the buffer is ::SPL_FIXED too.
     *
     * - A task must write all of an spl_out() region. If it may leave some bytes as they are, use spl_inout().
     * - spl_h2d() and spl_d2h() of it move nothing: they only pass order on. Other copies read or write its value.
     * - During a launch, the host memory is the library's. A host task may use the regions that it declares.
     * - With no host side it is scratch, which is undefined at the start of each launch. It may spill to pinned memory:
     *   see spl_options::spill_bytes.
     * - Its device side is always planned: it cannot be ::SPL_EXTERNAL, or have spl_buffer_desc::device. */
    SPL_AUTO = 16
};

/** One of a context's [GPUs](@ref spl_gpus). Make it with spl_on_gpu(), so that the first differs from none. */
typedef struct spl_gpu {
    int64_t given; /**< The library's; 0 if no GPU is named. */
    int64_t index; /**< Its place in spl_context_desc::devices. */
} spl_gpu;

/** The GPU at @p index in the context's list, from 0 to 7. */
spl_gpu spl_on_gpu(int64_t index);

/** Describes a buffer. The memory behind `host` and `device` stays yours. It must live from each launch until a wait
 * for that launch returns or the run is destroyed; destroying the graph does not end that time. */
typedef struct spl_buffer_desc {
    const char *name SPL_DEFAULT; /**< For messages and reports; UTF-8, up to 4,096 bytes. */
    spl_count bytes SPL_DEFAULT;  /**< From 0 to 2^48. */
    /** The host side: pinned, registered, managed or ordinary memory. Only downloads and host tasks write it, or
     * with ::SPL_AUTO any task that writes the buffer. It may be read-only where none does. Default: no host side. */
    const void *host SPL_DEFAULT;
    /** The device side, if it is your own memory, such as a tensor's or a `__constant__` symbol's address.
     * Default: planned. */
    void *device SPL_DEFAULT;
    uint64_t flags SPL_DEFAULT; /**< Of ::spl_buffer_flags. */
    /** Makes it [kept data](@ref spl_kept). This implies ::SPL_AUTO, `bytes` and `host`, which may be left out. A graph
     * may name a handle once. It cannot be ::SPL_FIXED, or be given to spl_rebind(). Default: none. */
    spl_data *data SPL_DEFAULT;
    /** Where a device side of your own lies. Default: spl_prepare() asks the driver, and else it is the first GPU. */
    spl_gpu gpu SPL_DEFAULT;
} spl_buffer_desc;

/** Declares a buffer, and returns the range that is all of it. @p desc_size is `sizeof *desc`.
 * A failure stays in @p graph. spl_buffer() is the short spelling. */
spl_region spl_buffer_add(spl_graph *graph, const spl_buffer_desc *desc, size_t desc_size);

/** spl_buffer_add() with the descriptor by value. */
static inline spl_region spl_buffer_of(spl_graph *graph, spl_buffer_desc desc)
{
    return spl_buffer_add(graph, &desc, sizeof desc);
}

/** Declares a buffer from the fields of an ::spl_buffer_desc: `spl_buffer(g, .name = "x", .bytes = n, .host = x)`. */
#define spl_buffer(graph, ...) spl_buffer_of(graph, SPL_DESC(spl_buffer_desc, __VA_ARGS__))

/** Pinned host memory, or NULL on failure. Free it with spl_host_free(). Pinning is slow, so allocate early. Without
 * a GPU this is ordinary memory, which a dry run counts as pinned. Any thread may call it. */
void *spl_host_alloc(size_t bytes);

/** Frees what spl_host_alloc() gave, or nothing for NULL. No launch may still use it. It may wait for the GPU. */
void spl_host_free(void *memory);

/** A memcpy() that bypasses the CPU's caches where it can, as staging does. Use it in a host task that fills megabytes
 * for the GPU to read. The ranges must not overlap. Any thread may call it, and it needs no GPU. */
void spl_host_copy(void *to, const void *from, size_t bytes);
/** @} */

/** @defgroup spl_regions Regions
 * These functions only compute a value, on any thread. A faulty region, such as one out of bounds, becomes an error
 * of the task that uses it. All offsets, sizes and pitches are in bytes.
 *
 * Dependencies are exact for ranges and for rectangles of one pitch: two column blocks of a matrix are independent.
 * Tasks that use one buffer with different pitches may be ordered more than they need be.
 * @{ */

/** The @p bytes bytes that start @p offset past the first byte of @p region. They must end by its last byte. */
spl_region spl_range(spl_region region, int64_t offset, int64_t bytes);

/** @p rows rows of @p row_bytes bytes, @p pitch apart, that start @p offset past the first byte of @p region. They
 * must end by its last byte, and must not overlap. In a column-major matrix, these rows are the columns. */
spl_region spl_rect(spl_region region, int64_t offset, int64_t row_bytes, int64_t rows, int64_t pitch);

/** @p planes planes, @p plane_pitch apart, of which @p rect is the first. Each must start after the one before
 * ends, and the last must end within the buffer. */
spl_region spl_box(spl_region rect, int64_t planes, int64_t plane_pitch);

/** For a loop: item i has @p bytes_per_item bytes of each row, starting at byte i * @p bytes_per_item of the row.
 * The loop's items must fit in the region. Give a region its shape first, and this last. */
spl_region spl_each(spl_region region, int64_t bytes_per_item);

/** As spl_each(), but each item has @p rows_per_item whole rows of a rectangle, or of each plane of a box. */
spl_region spl_each_row(spl_region region, int64_t rows_per_item);

/** As spl_each(), but each item has @p planes_per_item whole planes of a box. */
spl_region spl_each_plane(spl_region region, int64_t planes_per_item);

/** For spl_in() of a region that has spl_each() or its kin: each item also reads what the @p before items before it
 * and the @p after items after it have, as far as the region reaches. The loop must not write those bytes. */
spl_region spl_halo(spl_region region, int64_t before, int64_t after);
/** @} */

SPL_END_C

#endif
