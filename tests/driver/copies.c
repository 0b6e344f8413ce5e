/* Copies and fills of one to three dimensions. Their ends are checked when issued, and again when they run. */
#include "driver/state.h"
#include "driver/watch.h"

enum { LINK_BYTES_PER_NS = 50, DEVICE_BYTES_PER_NS = 2000 };

typedef struct {
    char *at;
    size_t pitch, plane_pitch;
    uint64_t allocation_id; /* 0: pageable */
    int owner;              /* the device of that allocation */
    bool on_device;
} side;

typedef struct {
    side to, from; /* a fill has no `from` */
    size_t bytes, rows, planes;
    unsigned char byte;
} transfer;

static size_t span(const transfer *move, const side *end)
{
    return (move->planes - 1) * end->plane_pitch + (move->rows - 1) * end->pitch + move->bytes;
}

static bool still_there(const side *end)
{
    const allocation *holder = find_allocation(end->at, 1);
    if (!end->allocation_id)
        return true;
    if (holder && holder->id == end->allocation_id) {
        note_use(holder);
        return true;
    }
    note_misuse("memory was freed before a copy or fill that uses it had run");
    fault_running_context(CUDA_ERROR_ILLEGAL_ADDRESS);
    return false;
}

static void move_row(const transfer *move, size_t plane, size_t row)
{
    char *to = move->to.at + plane * move->to.plane_pitch + row * move->to.pitch;
    if (!move->to.on_device)
        WATCH_WRITE(to, move->bytes);
    if (!move->from.at) {
        UNWATCHED(memset(to, move->byte, move->bytes));
        return;
    }
    const char *from = move->from.at + plane * move->from.plane_pitch + row * move->from.pitch;
    if (!move->from.on_device)
        WATCH_READ(from, move->bytes);
    if ((uintptr_t)to < (uintptr_t)from + move->bytes && (uintptr_t)from < (uintptr_t)to + move->bytes)
        note_misuse("the ends of a copy overlap");
    else
        UNWATCHED(memcpy(to, from, move->bytes)); /* AddressSanitizer's memmove() goes byte by byte */
}

static bool is_on(const side *end, int device)
{
    return end->on_device && end->owner == device;
}

static void run_transfer(void *data)
{
    const transfer *move = data;
    if (!still_there(&move->to) || !still_there(&move->from))
        return;
    const int device = running_device();
    const bool is_foreign =
        (move->to.on_device || move->from.on_device) && !is_on(&move->to, device) && !is_on(&move->from, device);
    if (move->from.at) {
        count_move(move->to.at, move->from.at, move->bytes * move->rows * move->planes);
        sim.counts.foreign_copies += is_foreign;
    } else if (is_foreign && !sim_reaches(move->to.at, span(move, &move->to))) {
        return; /* a fill is a kernel */
    }
    for (size_t plane = 0; plane < move->planes; plane++)
        for (size_t row = 0; row < move->rows; row++)
            move_row(move, plane, row);
}

/* An end lies wholly inside one allocation or, on the host, wholly outside all. */
static bool locate(const transfer *move, side *end, CUmemorytype type)
{
    const size_t most_pitch = (size_t)device_attribute(current_context()->device, CU_DEVICE_ATTRIBUTE_MAX_PITCH);
    if (!end->at || (move->rows * move->planes > 1 && (end->pitch < move->bytes || end->pitch > most_pitch)) ||
        (move->planes > 1 && end->plane_pitch < move->rows * end->pitch))
        return false;
    const allocation *holder = find_allocation(end->at, span(move, end));
    if (!holder)
        return type != CU_MEMORYTYPE_DEVICE;
    end->allocation_id = holder->id;
    end->owner = holder->device;
    end->on_device = holder->kind == MEMORY_DEVICE;
    if (type == CU_MEMORYTYPE_HOST && end->on_device)
        note_misuse("the host side of a copy is device memory");
    return allocation_holds(holder, end->at, span(move, end), holder->device);
}

static work *transfer_work(const transfer *move)
{
    work *job = work_create(move->from.at ? WORK_COPY : WORK_FILL, run_transfer, sizeof *move);
    const bool crosses_link = !move->to.on_device || (move->from.at && !is_on(&move->from, move->to.owner));
    job->duration_ns +=
        (int64_t)(move->bytes * move->rows * move->planes / (crosses_link ? LINK_BYTES_PER_NS : DEVICE_BYTES_PER_NS));
    memcpy(job->data, move, sizeof *move);
    return job;
}

static side side_at(const void *base, size_t x, size_t y, size_t z, size_t pitch, size_t height)
{
    return (side){
        base ? (char *)base + x + (y + z * height) * pitch : NULL, pitch, pitch * height, 0, NO_DEVICE, false};
}

static CUresult make_copy(const CUDA_MEMCPY3D *copy, work **made)
{
    const void *to = copy->dstMemoryType == CU_MEMORYTYPE_HOST ? copy->dstHost : pointer(copy->dstDevice);
    const void *from = copy->srcMemoryType == CU_MEMORYTYPE_HOST ? copy->srcHost : pointer(copy->srcDevice);
    transfer move = {side_at(to, copy->dstXInBytes, copy->dstY, copy->dstZ, copy->dstPitch, copy->dstHeight),
                     side_at(from, copy->srcXInBytes, copy->srcY, copy->srcZ, copy->srcPitch, copy->srcHeight),
                     copy->WidthInBytes,
                     copy->Height,
                     copy->Depth,
                     0};
    *made = NULL;
    if (!move.bytes || !move.rows || !move.planes)
        return CUDA_SUCCESS;
    if (!copy->dstMemoryType || !copy->srcMemoryType || !locate(&move, &move.to, copy->dstMemoryType) ||
        !locate(&move, &move.from, copy->srcMemoryType))
        return CUDA_ERROR_INVALID_VALUE;
    *made = transfer_work(&move);
    return CUDA_SUCCESS;
}

/* Pageable memory is in reach of every copy. */
static bool reaches(int device, const side *end)
{
    const allocation *holder = end->allocation_id ? find_allocation(end->at, 1) : NULL;
    return !holder || access_from(holder, device);
}

/* Without access, the driver finds its way only to memory that belongs to a context. */
static bool can_route(int device, const side *end)
{
    return reaches(device, end) || belongs_to_context(find_allocation(end->at, 1));
}

CUresult copy_work(const CUDA_MEMCPY3D *copy, int device, work **made)
{
    const CUresult result = make_copy(copy, made);
    if (!*made)
        return result;
    const transfer *move = (const transfer *)(*made)->data;
    (*made)->device = device;
    if (can_route(device, &move->to) && can_route(device, &move->from))
        return CUDA_SUCCESS;
    work_release(*made);
    *made = NULL;
    return CUDA_ERROR_INVALID_VALUE;
}

bool transfer_is_in_reach(const work *copy_or_fill)
{
    const transfer *move = (const transfer *)copy_or_fill->data;
    return reaches(copy_or_fill->device, &move->to) && reaches(copy_or_fill->device, &move->from);
}

static bool same_context(const side *a, const side *b)
{
    return !a->allocation_id || !b->allocation_id || a->owner == b->owner;
}

bool copy_may_replace(const work *copy, const work *replaced)
{
    const transfer *fresh = (const transfer *)copy->data;
    const transfer *old = (const transfer *)replaced->data;
    return fresh->rows * fresh->planes == 1 && old->rows * old->planes == 1 && copy->device == replaced->device &&
           same_context(&fresh->to, &old->to) && same_context(&fresh->from, &old->from);
}

CUresult fill_work(CUdeviceptr to, size_t pitch, unsigned char byte, size_t bytes, size_t rows, work **made)
{
    transfer move = {
        .to = {.at = pointer(to), .pitch = pitch}, .bytes = bytes, .rows = rows, .planes = 1, .byte = byte};
    *made = NULL;
    if (!bytes || !rows)
        return CUDA_SUCCESS;
    if (!locate(&move, &move.to, CU_MEMORYTYPE_DEVICE))
        return CUDA_ERROR_INVALID_VALUE;
    *made = transfer_work(&move);
    return CUDA_SUCCESS;
}

static bool is_pageable(int device, const side *end)
{
    return !end->allocation_id || (!end->on_device && !reaches(device, end));
}

/* CUDA lets a copy block its caller if an end is pageable. Here it always does. */
static CUresult submit(work *job, CUstream stream)
{
    const transfer *move = (const transfer *)job->data;
    const int device = context_of(stream, NULL)->device;
    const bool pageable = is_pageable(device, &move->to) || is_pageable(device, &move->from);
    sim.counts.pageable_copies += pageable;
    const CUresult result = stream_submit(stream, job);
    if (!result && pageable && !find_stream(&stream) && !stream->capture)
        operation_finish(stream->last);
    return result;
}

static CUresult issue(const CUDA_MEMCPY3D *copy, CUstream stream)
{
    work *job;
    const CUresult result = copy_work(copy, context_of(stream, NULL)->device, &job);
    return job ? submit(job, stream) : result;
}

static bool lies_in(const side *end, CUcontext context)
{
    return !end->on_device || end->owner == context->device;
}

static CUresult issue_between(const CUDA_MEMCPY3D *copy, CUcontext to, CUcontext from, CUstream stream)
{
    if (!has_tag(to, TAG_CONTEXT) || !has_tag(from, TAG_CONTEXT))
        return CUDA_ERROR_INVALID_CONTEXT;
    work *job = NULL;
    CUresult result = find_stream(&stream);
    if (!result)
        result = capture_refuse(stream);
    if (!result)
        result = make_copy(copy, &job);
    if (!job)
        return result;
    const transfer *move = (const transfer *)job->data;
    if (lies_in(&move->to, to) && lies_in(&move->from, from))
        return submit(job, stream);
    note_misuse("a peer copy names a context that does not own that end");
    work_release(job);
    return CUDA_ERROR_INVALID_VALUE;
}

static CUDA_MEMCPY3D linear(CUmemorytype to_type, void *to, CUmemorytype from_type, const void *from, size_t bytes)
{
    return (CUDA_MEMCPY3D){.srcMemoryType = from_type,
                           .srcHost = from,
                           .srcDevice = (CUdeviceptr)from,
                           .dstMemoryType = to_type,
                           .dstHost = to,
                           .dstDevice = (CUdeviceptr)to,
                           .WidthInBytes = bytes,
                           .Height = 1,
                           .Depth = 1};
}

CUresult do_cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    const CUDA_MEMCPY3D copy = linear(CU_MEMORYTYPE_UNIFIED, pointer(to), CU_MEMORYTYPE_UNIFIED, pointer(from), bytes);
    return issue(&copy, stream);
}

CUresult do_cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    const CUDA_MEMCPY3D copy = linear(CU_MEMORYTYPE_DEVICE, pointer(to), CU_MEMORYTYPE_HOST, from, bytes);
    return issue(&copy, stream);
}

CUresult do_cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    const CUDA_MEMCPY3D copy = linear(CU_MEMORYTYPE_HOST, to, CU_MEMORYTYPE_DEVICE, pointer(from), bytes);
    return issue(&copy, stream);
}

CUresult do_cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    const CUDA_MEMCPY3D copy = linear(CU_MEMORYTYPE_DEVICE, pointer(to), CU_MEMORYTYPE_DEVICE, pointer(from), bytes);
    return issue(&copy, stream);
}

CUresult do_cuMemcpy2DAsync(const CUDA_MEMCPY2D *flat, CUstream stream)
{
    const CUDA_MEMCPY3D copy = {.srcXInBytes = flat->srcXInBytes,
                                .srcY = flat->srcY,
                                .srcMemoryType = flat->srcMemoryType,
                                .srcHost = flat->srcHost,
                                .srcDevice = flat->srcDevice,
                                .srcPitch = flat->srcPitch,
                                .dstXInBytes = flat->dstXInBytes,
                                .dstY = flat->dstY,
                                .dstMemoryType = flat->dstMemoryType,
                                .dstHost = flat->dstHost,
                                .dstDevice = flat->dstDevice,
                                .dstPitch = flat->dstPitch,
                                .WidthInBytes = flat->WidthInBytes,
                                .Height = flat->Height,
                                .Depth = 1};
    return issue(&copy, stream);
}

CUresult do_cuMemcpy3DAsync(const CUDA_MEMCPY3D *copy, CUstream stream)
{
    return issue(copy, stream);
}

CUresult do_cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                              size_t bytes, CUstream stream)
{
    const CUDA_MEMCPY3D copy = linear(CU_MEMORYTYPE_DEVICE, pointer(to), CU_MEMORYTYPE_DEVICE, pointer(from), bytes);
    return issue_between(&copy, to_context, from_context, stream);
}

CUresult do_cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER *peer, CUstream stream)
{
    const CUDA_MEMCPY3D copy = {.srcXInBytes = peer->srcXInBytes,
                                .srcY = peer->srcY,
                                .srcZ = peer->srcZ,
                                .srcMemoryType = peer->srcMemoryType,
                                .srcHost = peer->srcHost,
                                .srcDevice = peer->srcDevice,
                                .srcPitch = peer->srcPitch,
                                .srcHeight = peer->srcHeight,
                                .dstXInBytes = peer->dstXInBytes,
                                .dstY = peer->dstY,
                                .dstZ = peer->dstZ,
                                .dstMemoryType = peer->dstMemoryType,
                                .dstHost = peer->dstHost,
                                .dstDevice = peer->dstDevice,
                                .dstPitch = peer->dstPitch,
                                .dstHeight = peer->dstHeight,
                                .WidthInBytes = peer->WidthInBytes,
                                .Height = peer->Height,
                                .Depth = peer->Depth};
    return issue_between(&copy, peer->dstContext, peer->srcContext, stream);
}

static bool batch_attributes_valid(const CUmemcpyAttributes *attributes, const size_t *starts, size_t kinds,
                                   size_t count)
{
    if (!attributes || !starts || !kinds || starts[0] != 0)
        return false;
    for (size_t i = 0; i < kinds; i++)
        if (attributes[i].srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_INVALID || starts[i] >= count ||
            (i > 0 && starts[i] <= starts[i - 1]))
            return false;
    return true;
}

/* The batch is ordered as a whole, and its members not at all. */
static void append_batch(CUstream stream, work *const *jobs, size_t count)
{
    stream_append(stream, NULL, NULL);
    operation *start = operation_keep(stream->last);
    for (size_t i = 0; i < count; i++) {
        operation *member = operation_add(jobs[i], stream->device, stream->lane + i, &start, 1);
        stream_append(stream, NULL, member);
        operation_release(member);
    }
    operation_release(start);
}

CUresult do_cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *bytes, size_t count,
                               CUmemcpyAttributes *attributes, size_t *starts, size_t kinds, size_t *failed_index,
                               CUstream stream)
{
    if (failed_index)
        *failed_index = SIZE_MAX;
    CUresult result = find_stream(&stream);
    if (!result && (is_legacy(stream) || !batch_attributes_valid(attributes, starts, kinds, count)))
        result = CUDA_ERROR_INVALID_VALUE;
    if (!result)
        result = capture_refuse(stream);
    if (result)
        return result;
    work **jobs = allocate(count * sizeof(work *));
    for (size_t i = 0; i < count && !result; i++) {
        const CUDA_MEMCPY3D copy =
            linear(CU_MEMORYTYPE_UNIFIED, pointer(to[i]), CU_MEMORYTYPE_UNIFIED, pointer(from[i]), bytes[i]);
        result = bytes[i] ? copy_work(&copy, stream->device, &jobs[i]) : CUDA_ERROR_INVALID_VALUE;
        if (result && failed_index)
            *failed_index = i;
    }
    if (!result)
        append_batch(stream, jobs, count);
    for (size_t i = 0; i < count && result; i++)
        work_release(jobs[i]);
    free(jobs);
    return result;
}

CUresult do_cuMemsetD2D8Async(CUdeviceptr to, size_t pitch, unsigned char byte, size_t bytes, size_t rows,
                              CUstream stream)
{
    work *job;
    const CUresult result = fill_work(to, pitch, byte, bytes, rows, &job);
    return result ? result : stream_submit(stream, job);
}

CUresult do_cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t bytes, CUstream stream)
{
    return do_cuMemsetD2D8Async(to, bytes, byte, bytes, 1, stream);
}
