/* The kernels that copy. The gathering kernel makes many small moves between pinned and device memory in one
 * launch. It stands in for copies only while their host memory is pinned at its own address: see
 * spli_run_memory_check(). Its table of pieces belongs to the bindings, so it always has their addresses. */
#ifndef SPLI_CUDA_DEVICE_GATHER_H
#define SPLI_CUDA_DEVICE_GATHER_H

#include <stdint.h>

#define SPLI_GATHER_NAME "spli_gather"
enum { SPLI_GATHER_THREADS = 128, SPLI_PIECE_BYTES = 8192 };

/* What an address in a piece counts from, so that one table serves every arena and staging block. */
typedef enum { SPLI_FROM_ZERO, SPLI_FROM_ARENA, SPLI_FROM_STAGING } spli_origin;

/* The work of one block: at most SPLI_PIECE_BYTES in all. The PTX knows this layout. */
typedef struct {
    uint64_t from, to, from_pitch, to_pitch;
    uint32_t bytes, rows;
    uint32_t from_origin, to_origin;
} spli_gather_piece;

/* spli_gather(const spli_gather_piece *pieces, uint64_t count, uint64_t arena, uint64_t staging), on any 1-D grid.
 * `pieces` is aligned to 16 bytes, in pinned or device memory. With a count of 0 it is an empty kernel. */

/* spli_copy(void *to, const void *from, uint64_t bytes) moves one range: see steps/brief_copies.h. Each block of its
 * 1-D grid takes SPLI_COPY_THREAD_BYTES for each of its threads. */
#define SPLI_COPY_NAME "spli_copy"
enum { SPLI_COPY_THREADS = 256, SPLI_COPY_THREAD_BYTES = 16 };

extern const char spli_gather_ptx[];

#endif
