#include "cuda/steps/copies.h"

#include <string.h>

#include "base/streaming.h"
#include "cuda/steps/quanta.h"

enum { BATCH_MEMBERS = 1024, LEAST_STREAMED_ROW_BYTES = 1024, LEAST_STREAMED_MOVE_BYTES = 1 << 17 };

static CUdeviceptr row_of(const spli_bases *bases, const spli_place *place, int64_t plane, int64_t row)
{
    return (CUdeviceptr)(spli_address(bases, place) + plane * place->plane_pitch + row * place->pitch);
}

bool spli_as_one_range(const spl_plan *plan, const spli_step *step, spli_move *range)
{
    if (!spli_step_is_copy(step) || (step->count > 1 && step->method != SPLI_BY_SPAN))
        return false;
    const spli_move *moves = &plan->moves.at[step->first];
    *range = spli_simplest_move(moves[0], false);
    for (uint32_t m = 1; m < step->count; m++)
        range->bytes += moves[m].bytes * moves[m].rows * moves[m].planes;
    return range->rows == 1;
}

bool spli_pitches_fit(const spli_gpu *gpu, const spli_move *move)
{
    return move->rows > 1 && spli_max(move->from.pitch, move->to.pitch) <= gpu->device.max_pitch;
}

bool spli_planes_fit(const spli_move *move)
{
    return move->planes == 1 ||
           (move->from.plane_pitch % move->from.pitch == 0 && move->to.plane_pitch % move->to.pitch == 0);
}

CUDA_MEMCPY3D spli_describe_copy(const spli_move *move, const spli_bases *bases)
{
    const int64_t from_pitch = move->rows > 1 ? move->from.pitch : move->bytes;
    const int64_t to_pitch = move->rows > 1 ? move->to.pitch : move->bytes;
    return (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = row_of(bases, &move->from, 0, 0),
                           .srcPitch = (size_t)from_pitch,
                           .srcHeight = (size_t)(move->planes > 1 ? move->from.plane_pitch / from_pitch : move->rows),
                           .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .dstDevice = row_of(bases, &move->to, 0, 0),
                           .dstPitch = (size_t)to_pitch,
                           .dstHeight = (size_t)(move->planes > 1 ? move->to.plane_pitch / to_pitch : move->rows),
                           .WidthInBytes = (size_t)move->bytes,
                           .Height = (size_t)move->rows,
                           .Depth = (size_t)move->planes};
}

/* CUDA may refuse a pitch that cuMemAllocPitch did not choose. That is INVALID_VALUE, and nothing was issued. */
static spl_status copy_plane(const spli_gpu *gpu, const spli_move *move, int64_t plane, const spli_bases *bases,
                             CUstream stream)
{
    if (spli_pitches_fit(gpu, move)) {
        const CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                    .srcDevice = row_of(bases, &move->from, plane, 0),
                                    .srcPitch = (size_t)move->from.pitch,
                                    .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                                    .dstDevice = row_of(bases, &move->to, plane, 0),
                                    .dstPitch = (size_t)move->to.pitch,
                                    .WidthInBytes = (size_t)move->bytes,
                                    .Height = (size_t)move->rows};
        const CUresult result = spli_cu.Memcpy2DAsync(&copy, stream);
        if (result != CUDA_ERROR_INVALID_VALUE)
            return spli_cuda_check(result, "cuMemcpy2DAsync");
    }
    spl_status status = SPL_OK;
    for (int64_t row = 0; status == SPL_OK && row < move->rows; row++)
        status = SPLI_CU(MemcpyAsync, row_of(bases, &move->to, plane, row), row_of(bases, &move->from, plane, row),
                         (size_t)move->bytes, stream);
    return status;
}

static spl_status copy_box(const spli_gpu *gpu, const spli_move *move, const spli_bases *bases, CUstream stream)
{
    if (move->planes > 1 && spli_pitches_fit(gpu, move) && spli_planes_fit(move)) {
        const CUDA_MEMCPY3D box = spli_describe_copy(move, bases);
        const CUresult result = spli_cu.Memcpy3DAsync(&box, stream);
        if (result != CUDA_ERROR_INVALID_VALUE)
            return spli_cuda_check(result, "cuMemcpy3DAsync");
    }
    spl_status status = SPL_OK;
    for (int64_t plane = 0; status == SPL_OK && plane < move->planes; plane++)
        status = copy_plane(gpu, move, plane, bases, stream);
    return status;
}

/* The context that owns the device memory of a place. NULL for any other memory, such as managed memory. */
static CUcontext owner_of(spli_gpu *gpus, const spli_bases *bases, const spli_place *place)
{
    const spli_memory *memory = &bases->memories->at[place->memory];
    const spli_gpu *gpu = &gpus[memory->gpu];
    if (memory->kind != SPLI_EXTERNAL_BUFFERS)
        return memory->kind == SPLI_ARENA || memory->kind == SPLI_RESIDENT_DATA ? gpu->cuda : NULL;
    const spli_allocation *allocation = &bases->bindings->allocations[spli_device_side(place->buffer)];
    const bool is_own =
        allocation->type == CU_MEMORYTYPE_DEVICE && !allocation->managed && allocation->device == gpu->ordinal;
    return is_own ? gpu->cuda : NULL;
}

typedef struct {
    CUcontext from, to;
} peers;

static CUresult copy_box_to_peer(const spli_move *move, peers ends, const spli_bases *bases, CUstream stream)
{
    const CUDA_MEMCPY3D box = spli_describe_copy(move, bases);
    const CUDA_MEMCPY3D_PEER copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                     .srcDevice = box.srcDevice,
                                     .srcContext = ends.from,
                                     .srcPitch = box.srcPitch,
                                     .srcHeight = box.srcHeight,
                                     .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                     .dstDevice = box.dstDevice,
                                     .dstContext = ends.to,
                                     .dstPitch = box.dstPitch,
                                     .dstHeight = box.dstHeight,
                                     .WidthInBytes = box.WidthInBytes,
                                     .Height = box.Height,
                                     .Depth = box.Depth};
    return spli_cu.Memcpy3DPeerAsync(&copy, stream);
}

/* Peer access does not cover memory from a pool or a mapping, which only these calls copy without it. The move is one
 * plane, or its planes fit. */
static spl_status copy_to_peer(const spli_gpu *gpu, const spli_move *move, peers ends, const spli_bases *bases,
                               CUstream stream)
{
    const CUresult result =
        spli_pitches_fit(gpu, move) ? copy_box_to_peer(move, ends, bases, stream) : CUDA_ERROR_INVALID_VALUE;
    if (result != CUDA_ERROR_INVALID_VALUE)
        return spli_cuda_check(result, "cuMemcpy3DPeerAsync");
    spl_status status = SPL_OK;
    for (int64_t plane = 0; plane < move->planes; plane++)
        for (int64_t row = 0; status == SPL_OK && row < move->rows; row++)
            status = SPLI_CU(MemcpyPeerAsync, row_of(bases, &move->to, plane, row), ends.to,
                             row_of(bases, &move->from, plane, row), ends.from, (size_t)move->bytes, stream);
    return status;
}

static spl_status copy_between_gpus(spli_gpu *gpu, spli_move move, const spli_bases *bases, CUstream stream)
{
    const peers ends = {owner_of(spli_first_gpu(gpu), bases, &move.from),
                        owner_of(spli_first_gpu(gpu), bases, &move.to)};
    if (!ends.from || !ends.to)
        return copy_box(gpu, &move, bases, stream);
    const int64_t parts = spli_pitches_fit(gpu, &move) && !spli_planes_fit(&move) ? move.planes : 1;
    move.planes /= parts;
    spl_status status = SPL_OK;
    for (int64_t part = 0; status == SPL_OK && part < parts; part++) {
        status = copy_to_peer(gpu, &move, ends, bases, stream);
        move.from.at += move.from.plane_pitch;
        move.to.at += move.to.plane_pitch;
    }
    return status;
}

/* How many bytes from `offset` of the move on lie in one piece of the staging pool; all, if it is not staged. */
static int64_t bytes_in_one_piece(const spli_move *move, const spli_bases *bases, int64_t offset)
{
    const spli_place *staged = bases->staging_piece_bytes ? spli_staged_end(move) : NULL;
    if (!staged)
        return INT64_MAX;
    const uint64_t address = row_of(bases, staged, 0, 0) + (uint64_t)offset;
    return bases->staging_piece_bytes - (int64_t)(address % (uint64_t)bases->staging_piece_bytes);
}

/* The largest box of the move that starts `offset` bytes into it, and has at most `most_bytes`. */
static spli_move part_of(const spli_move *move, int64_t offset, int64_t most_bytes)
{
    const int64_t plane_bytes = move->bytes * move->rows;
    const int64_t plane = offset / plane_bytes;
    const int64_t row = offset % plane_bytes / move->bytes;
    const int64_t byte = offset % move->bytes;
    spli_move part = *move;
    part.from.at += plane * move->from.plane_pitch + row * move->from.pitch + byte;
    part.to.at += plane * move->to.plane_pitch + row * move->to.pitch + byte;
    part.bytes = spli_min(move->bytes - byte, most_bytes);
    part.rows = part.bytes < move->bytes ? 1 : spli_min(move->rows - row, most_bytes / move->bytes);
    part.planes = part.bytes * part.rows < plane_bytes ? 1 : spli_min(move->planes - plane, most_bytes / plane_bytes);
    return part;
}

/* The most bytes from `offset` of the move on that may go as one copy. */
static int64_t bytes_in_one_copy(const spli_move *move, const spli_bases *bases, const spli_route *route,
                                 int64_t offset)
{
    return spli_min(bytes_in_one_piece(move, bases, offset), route->quantum_bytes);
}

/* A copy is cut where a quantum of the link ends, or a piece of the staging pool: CUDA refuses one that spans two
 * registrations. Ten rows of 100 bytes, with 250 left in the piece, go as 2 rows, 50 bytes, 50 bytes and 7 rows. */
static spl_status copy_move(const spli_move *move, const spli_bases *bases, spli_route *route)
{
    const int64_t volume = spli_move_volume(move);
    spl_status status = SPL_OK;
    for (int64_t done = 0; status == SPL_OK && done < volume;) {
        const int64_t most_bytes = bytes_in_one_copy(move, bases, route, done);
        const spli_move part = !done && most_bytes >= volume ? *move : part_of(move, done, most_bytes);
        status = spli_route_admit(route, spli_move_volume(&part));
        if (status == SPL_OK)
            status = copy_box(route->lane->gpu, &part, bases, route->stream);
        done += spli_move_volume(&part);
    }
    return status;
}

static spl_status fill_plane(const spli_gpu *gpu, const spli_move *move, int64_t plane, uint8_t byte,
                             const spli_bases *bases, CUstream stream)
{
    if (spli_pitches_fit(gpu, move)) {
        const CUresult result = spli_cu.MemsetD2D8Async(row_of(bases, &move->to, plane, 0), (size_t)move->to.pitch,
                                                        byte, (size_t)move->bytes, (size_t)move->rows, stream);
        if (result != CUDA_ERROR_INVALID_VALUE)
            return spli_cuda_check(result, "cuMemsetD2D8Async");
    }
    spl_status status = SPL_OK;
    for (int64_t row = 0; status == SPL_OK && row < move->rows; row++)
        status = SPLI_CU(MemsetD8Async, row_of(bases, &move->to, plane, row), byte, (size_t)move->bytes, stream);
    return status;
}

static spl_status issue_peer_moves(const spl_plan *plan, const spli_step *step, const spli_bases *bases,
                                   const spli_lane *lane)
{
    spl_status status = SPL_OK;
    for (uint32_t m = step->first; status == SPL_OK && m < step->first + step->count; m++)
        status = copy_between_gpus(lane->gpu, spli_simplest_move(plan->moves.at[m], false), bases, lane->stream);
    return status;
}

spl_status spli_issue_moves(const spl_plan *plan, const spli_step *step, const spli_bases *bases, spli_lane *lane)
{
    if (step->kind == SPLI_STEP_PEER)
        return issue_peer_moves(plan, step, bases, lane);
    spli_route route = spli_route_begin(lane, &plan->machine, step);
    spli_move range;
    if (spli_as_one_range(plan, step, &range))
        return spli_route_end(&route, copy_move(&range, bases, &route));
    const bool is_fill = step->kind == SPLI_STEP_FILL;
    spl_status status = SPL_OK;
    for (uint32_t m = 0; status == SPL_OK && m < step->count; m++) {
        const spli_move move = spli_simplest_move(plan->moves.at[step->first + m], is_fill);
        if (!is_fill)
            status = copy_move(&move, bases, &route);
        for (int64_t plane = 0; is_fill && status == SPL_OK && plane < move.planes; plane++)
            status =
                fill_plane(lane->gpu, &move, plane, plan->program->tasks.at[move.task].fill_byte, bases, lane->stream);
    }
    return spli_route_end(&route, status);
}

typedef struct {
    CUdeviceptr to[BATCH_MEMBERS], from[BATCH_MEMBERS];
    size_t bytes[BATCH_MEMBERS];
    size_t count;
    int64_t volume;
} batch;

/* A driver may have the call, and yet not offer it on this system. */
static spl_status copy_batch(batch *members, CUstream stream)
{
    spli_batch_attributes attributes = {.source_access_order = SPLI_BATCH_IN_STREAM_ORDER};
    size_t first = 0;
    size_t failed = 0;
    const CUresult result = spli_cu.MemcpyBatchAsync(members->to, members->from, members->bytes, members->count,
                                                     &attributes, &first, 1, &failed, stream);
    if (result != CUDA_ERROR_NOT_SUPPORTED)
        return spli_cuda_check(result, "cuMemcpyBatchAsync");
    spl_status status = SPL_OK;
    for (size_t i = 0; status == SPL_OK && i < members->count; i++)
        status = SPLI_CU(MemcpyAsync, members->to[i], members->from[i], members->bytes[i], stream);
    return status;
}

static spl_status flush_batch(batch *members, spli_route *route)
{
    spl_status status = members->count ? spli_route_admit(route, members->volume) : SPL_OK;
    if (status == SPL_OK && members->count)
        status = copy_batch(members, route->stream);
    members->count = 0;
    members->volume = 0;
    return status;
}

static spl_status add_to_batch(batch *members, const spli_move *move, const spli_bases *bases, spli_route *route)
{
    const bool is_full = members->count == BATCH_MEMBERS || members->volume + move->bytes > route->quantum_bytes;
    const spl_status status = is_full ? flush_batch(members, route) : SPL_OK;
    members->to[members->count] = row_of(bases, &move->to, 0, 0);
    members->from[members->count] = row_of(bases, &move->from, 0, 0);
    members->bytes[members->count++] = (size_t)move->bytes;
    members->volume += move->bytes;
    return status;
}

spl_status spli_issue_batch(const spl_plan *plan, const spli_step *step, const spli_bases *bases, spli_lane *lane)
{
    spli_route route = spli_route_begin(lane, &plan->machine, step);
    batch members; /* its arrays are too large to clear for each step */
    members.count = 0;
    members.volume = 0;
    spl_status status = SPL_OK;
    for (uint32_t m = 0; status == SPL_OK && m < step->count; m++) {
        const spli_move move = spli_simplest_move(plan->moves.at[step->first + m], false);
        const bool is_member = move.rows == 1 && move.bytes <= bytes_in_one_copy(&move, bases, &route, 0);
        status = is_member ? add_to_batch(&members, &move, bases, &route) : copy_move(&move, bases, &route);
    }
    return spli_route_end(&route, status == SPL_OK ? flush_batch(&members, &route) : status);
}

void spli_stage_moves(const spl_plan *plan, const spli_step *step, const spli_bases *bases)
{
    for (uint32_t m = 0; m < step->count; m++) {
        const spli_move move = spli_simplest_move(plan->moves.at[step->first + m], false);
        /* A line's few bytes are in its caller's cache, and better stay there. */
        const bool streams = !plan->recipe.one_stream && move.bytes >= LEAST_STREAMED_ROW_BYTES &&
                             spli_move_volume(&move) >= LEAST_STREAMED_MOVE_BYTES;
        for (int64_t plane = 0; plane < move.planes; plane++) {
            for (int64_t row = 0; row < move.rows; row++) {
                char *to = spli_pointer(row_of(bases, &move.to, plane, row));
                const char *from = spli_pointer(row_of(bases, &move.from, plane, row));
                if (streams)
                    spli_stream_bytes(to, from, (size_t)move.bytes);
                else
                    memcpy(to, from, (size_t)move.bytes);
            }
        }
    }
    spli_fence_streamed_bytes();
}
