/* Every way of moving bytes, against a loop over them. On a GPU this is what tests the gathering kernel's PTX. */
#include "cuda/steps/copies.h"

#include "cuda/context.h"
#include "cuda/memory/pieces.h"
#include "cuda/rig.h"

enum { BYTES = 1 << 17 };
typedef enum { COPY, BATCH, GATHER, FILL } way;

static const struct {
    int64_t from, to, bytes, rows, planes, from_pitch, to_pitch, from_plane_pitch, to_plane_pitch;
} shapes[] = {
    {0, 0, 1, 1, 1, 0, 0, 0, 0},          {16, 32, 1024, 1, 1, 0, 0, 0, 0},    {16, 32, 20003, 1, 1, 0, 0, 0, 0},
    {4, 8, 9000, 1, 1, 0, 0, 0, 0},       {1, 2, 8193, 1, 1, 0, 0, 0, 0},      {0, 0, 48, 400, 1, 64, 48, 0, 0},
    {0, 0, 48, 400, 1, 48, 48, 0, 0},     {0, 16, 300, 70, 1, 320, 304, 0, 0}, {3, 5, 7, 900, 1, 13, 11, 0, 0},
    {0, 0, 9000, 3, 1, 9004, 9100, 0, 0}, {0, 0, 32, 5, 4, 64, 32, 640, 192},  {0, 0, 32, 5, 4, 64, 32, 320, 160},
    {0, 0, 32, 5, 4, 32, 32, 200, 170},   {8, 1, 30, 5, 4, 64, 33, 333, 171},  {0, 0, 32, 1, 9, 64, 32, 100, 50},
};

static void gather(spl_context *context, const spl_plan *plan, const spli_step *step, const spli_bases *memory,
                   CUstream stream)
{
    uint64_t count = spli_cut_pieces(plan, step, NULL, NULL);
    spli_gather_piece *pieces = gpu_alloc_pinned(count * sizeof *pieces);
    ck_assert_uint_eq(spli_cut_pieces(plan, step, memory->bindings, pieces), count);
    for (uint64_t p = 0; p < count; p++)
        ck_assert_uint_le((uint64_t)pieces[p].bytes * pieces[p].rows, SPLI_PIECE_BYTES);
    CUfunction kernel = NULL;
    void *arena = memory->starts[SPLI_IN_ARENA];
    void *staging = memory->starts[SPLI_IN_STAGING];
    void *parameters[] = {(void *)&pieces, &count, (void *)&arena, (void *)&staging};
    assert_ok(spli_gpu_gather(&context->gpus[0], &kernel));
    assert_cuda(LaunchKernel(kernel, 2, 1, 1, SPLI_GATHER_THREADS, 1, 1, 0, stream, parameters, NULL));
    assert_cuda(StreamSynchronize(stream));
    gpu_free_pinned(pieces);
}

static void move_by(spl_context *context, way how, spli_move *move, const spli_bases *memory)
{
    spli_task task = {.fill_byte = 0xee};
    const spli_program program = {.tasks = {&task, 1, 1}};
    const spl_plan plan = {.program = &program,
                           .moves = {move, 1, 1},
                           .memories = *memory->memories,
                           .machine = *spl_context_machine(context)};
    const spli_step step = {.kind = how == FILL ? SPLI_STEP_FILL : SPLI_STEP_H2D, .count = 1};
    spli_lane *lane = NULL;
    assert_ok(spli_lane_for(&context->launcher.lanes, &context->gpus[0], (spli_stream){.kind = SPLI_STREAM_H2D}, false,
                            &lane));
    if (how == GATHER)
        gather(context, &plan, &step, memory, lane->stream);
    else if (how == BATCH && spli_cu.MemcpyBatchAsync)
        assert_ok(spli_issue_batch(&plan, &step, memory, lane));
    else
        assert_ok(spli_issue_moves(&plan, &step, memory, lane));
    assert_cuda(StreamSynchronize(lane->stream));
}

static void apply(const spli_move *move, bool fills, const unsigned char *from, unsigned char *to)
{
    for (int64_t plane = 0; plane < move->planes; plane++)
        for (int64_t row = 0; row < move->rows; row++)
            for (int64_t byte = 0; byte < move->bytes; byte++)
                to[move->to.at + plane * move->to.plane_pitch + row * move->to.pitch + byte] =
                    fills ? 0xee : from[move->from.at + plane * move->from.plane_pitch + row * move->from.pitch + byte];
}

static void check_shapes(way how, uint8_t from_space, uint8_t to_space, int max_pitch)
{
    static unsigned char source[BYTES];
    static unsigned char expected[BYTES];
    static unsigned char found[BYTES];
    void *device = gpu_alloc(BYTES);
    void *pinned = gpu_alloc_pinned(BYTES);
    spl_context *context = gpu_context();
    context->gpus[0].device.max_pitch = max_pitch ? max_pitch : context->gpus[0].device.max_pitch;
    spli_bindings bindings = {.addresses = (void *[]){pinned, device}};
    spli_memories memories;
    spli_list_memories(1, &memories);
    const spli_bases memory = {
        .bindings = &bindings, .memories = &memories, .starts = {[SPLI_IN_ARENA] = device, [SPLI_IN_STAGING] = pinned}};
    for (size_t i = 0; i < BYTES; i++)
        source[i] = (unsigned char)(1 + i % 233);
    for (size_t s = 0; s < sizeof shapes / sizeof *shapes; s++) {
        spli_move move = {.from = {shapes[s].from, shapes[s].from_pitch, shapes[s].from_plane_pitch, 0, from_space},
                          .to = {shapes[s].to, shapes[s].to_pitch, shapes[s].to_plane_pitch, 0, to_space},
                          .bytes = shapes[s].bytes,
                          .rows = shapes[s].rows,
                          .planes = shapes[s].planes};
        void *to = spli_address(&memory, &move.to) - move.to.at;
        memset(expected, 0, BYTES);
        gpu_copy(to, expected, BYTES);
        gpu_copy(spli_address(&memory, &move.from) - move.from.at, source, BYTES);
        move_by(context, how, &move, &memory);
        gpu_copy(found, to, BYTES);
        apply(&move, how == FILL, source, expected);
        ck_assert_msg(!memcmp(found, expected, BYTES), "shape %zu differs", s);
    }
    spl_context_destroy(context);
    gpu_free_pinned(pinned);
    gpu_free(device);
}

START_TEST(copies_move_every_shape_and_leave_the_gaps)
{
    check_shapes(COPY, SPLI_IN_HOST, SPLI_IN_ARENA, 0);
    check_shapes(COPY, SPLI_IN_EXTERNAL, SPLI_IN_STAGING, 0);
}
END_TEST

/* The staged end is compact, and starts at each of these distances before the end of a piece. */
static void check_cuts(spl_context *context, way how, const spli_bases *memory, size_t shape)
{
    static const int64_t distances[] = {1, 32, 48, 161, 352, 5000};
    static unsigned char source[BYTES], expected[BYTES], found[BYTES];
    for (size_t d = 0; d < sizeof distances / sizeof *distances; d++) {
        spli_move move = {
            .from = {.at = memory->staging_piece_bytes - distances[d], .memory = SPLI_IN_STAGING},
            .to = {shapes[shape].to, shapes[shape].to_pitch, shapes[shape].to_plane_pitch, 0, SPLI_IN_ARENA},
            .bytes = shapes[shape].bytes,
            .rows = shapes[shape].rows,
            .planes = shapes[shape].planes};
        spli_make_compact(&move, &move.from);
        for (size_t i = 0; i < BYTES; i++)
            source[i] = (unsigned char)(1 + i % 233);
        memcpy(memory->starts[SPLI_IN_STAGING], source, BYTES);
        memset(expected, 0, BYTES);
        gpu_copy(memory->starts[SPLI_IN_ARENA], expected, BYTES);
        move_by(context, how, &move, memory);
        gpu_copy(found, memory->starts[SPLI_IN_ARENA], BYTES);
        apply(&move, false, source, expected);
        ck_assert_msg(!memcmp(found, expected, BYTES), "shape %zu differs at distance %zu", shape, d);
    }
}

START_TEST(every_shape_may_lie_across_two_pieces_of_the_staging_pool)
{
    enum { PIECE_BYTES = BYTES / 2 };
    char *pieces = aligned_alloc(PIECE_BYTES, BYTES);
    spli_memories memories;
    spli_list_memories(1, &memories);
    const spli_bases memory = {.memories = &memories,
                               .starts = {[SPLI_IN_ARENA] = gpu_alloc(BYTES), [SPLI_IN_STAGING] = pieces},
                               .staging_piece_bytes = PIECE_BYTES};
    spl_context *context = gpu_context();
    for (char *piece = pieces; piece < pieces + BYTES; piece += PIECE_BYTES)
        assert_cuda(MemHostRegister(piece, PIECE_BYTES, CU_MEMHOSTREGISTER_DEVICEMAP));
    for (size_t s = 0; s < sizeof shapes / sizeof *shapes; s++)
        for (way how = COPY; how <= GATHER; how++)
            check_cuts(context, how, &memory, s);
    for (char *piece = pieces; piece < pieces + BYTES; piece += PIECE_BYTES)
        assert_cuda(MemHostUnregister(piece));
    spl_context_destroy(context);
    gpu_free(memory.starts[SPLI_IN_ARENA]);
    free(pieces);
}
END_TEST

START_TEST(pitches_over_the_limit_go_row_by_row)
{
    check_shapes(COPY, SPLI_IN_HOST, SPLI_IN_ARENA, 40);
    check_shapes(FILL, SPLI_IN_HOST, SPLI_IN_ARENA, 40);
}
END_TEST

START_TEST(a_refused_rectangle_goes_row_by_row)
{
    if (needs_simulator())
        return;
    sim_fail_call("cuMemcpy2DAsync", 1, CUDA_ERROR_INVALID_VALUE);
    check_shapes(COPY, SPLI_IN_HOST, SPLI_IN_ARENA, 0);
    ck_assert_ptr_nonnull(sim_failed_call());
}
END_TEST

START_TEST(fills_cover_every_shape_and_leave_the_gaps)
{
    check_shapes(FILL, SPLI_IN_HOST, SPLI_IN_ARENA, 0);
}
END_TEST

START_TEST(batches_move_every_shape)
{
    check_shapes(BATCH, SPLI_IN_HOST, SPLI_IN_ARENA, 0);
}
END_TEST

START_TEST(gathering_moves_every_shape_between_all_spaces)
{
    check_shapes(GATHER, SPLI_IN_HOST, SPLI_IN_ARENA, 0);
    check_shapes(GATHER, SPLI_IN_ARENA, SPLI_IN_HOST, 0);
    check_shapes(GATHER, SPLI_IN_STAGING, SPLI_IN_EXTERNAL, 0);
    check_shapes(GATHER, SPLI_IN_EXTERNAL, SPLI_IN_STAGING, 0);
}
END_TEST

START_TEST(staging_copies_large_ranges_at_every_alignment)
{
    enum { LARGE = 1 << 19 };
    static unsigned char from[LARGE];
    static unsigned char found[LARGE];
    static unsigned char expected[LARGE];
    for (size_t i = 0; i < LARGE; i++)
        from[i] = (unsigned char)(1 + i % 233);
    void *host = from;
    spli_bindings bindings = {.addresses = &host};
    spli_memories memories;
    spli_list_memories(1, &memories);
    const spli_bases memory = {.bindings = &bindings, .memories = &memories, .starts = {[SPLI_IN_STAGING] = found}};
    for (int64_t lead = 0; lead <= 64; lead += 7) {
        spli_move move = {.from = {.at = 3, .memory = SPLI_IN_HOST},
                          .to = {.at = lead, .memory = SPLI_IN_STAGING},
                          .bytes = 300000 + 2 * lead,
                          .rows = 1,
                          .planes = 1};
        memset(found, 0, LARGE);
        memset(expected, 0, LARGE);
        spli_stage_moves(&(spl_plan){.moves = {&move, 1, 1}}, &(spli_step){.kind = SPLI_STEP_STAGE, .count = 1},
                         &memory);
        apply(&move, false, from, expected);
        ck_assert(!memcmp(found, expected, LARGE));
    }
}
END_TEST

START_TEST(a_batch_call_that_the_system_lacks_becomes_single_copies)
{
    if (needs_simulator())
        return;
    enum { COPIES = 64, COUNT = 2 * COPIES * 256 };
    int *from = rig_pinned(COUNT, 0), *to = rig_pinned(COUNT / 2, -1);
    spl_context *context = gpu_context();
    context->gpus[0].lacks_gather = true;
    spl_graph *graph = spl_graph_create();
    const spl_region x = rig_ints(graph, from, COUNT), y = rig_ints(graph, to, COUNT / 2);
    for (int64_t c = 0; c < COPIES; c++)
        spl_upload(graph, spl_range(y, c * 1024, 1024), spl_range(x, c * 2048, 1024));
    spl_d2h(graph, y);
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    sim_fail_call("cuMemcpyBatchAsync", 1, CUDA_ERROR_NOT_SUPPORTED);
    rig_launch_and_wait(run);
    ck_assert_ptr_nonnull(sim_failed_call());
    for (int c = 0; c < COPIES; c++)
        rig_expect(to + c * 256, 256, c * 512, 1, 0);
    spl_run_destroy(run);
    spl_context_destroy(context);
    gpu_free_pinned(from);
    gpu_free_pinned(to);
}
END_TEST

SUITE(a_batch_call_that_the_system_lacks_becomes_single_copies, staging_copies_large_ranges_at_every_alignment,
      copies_move_every_shape_and_leave_the_gaps, every_shape_may_lie_across_two_pieces_of_the_staging_pool,
      pitches_over_the_limit_go_row_by_row, a_refused_rectangle_goes_row_by_row,
      fills_cover_every_shape_and_leave_the_gaps, batches_move_every_shape,
      gathering_moves_every_shape_between_all_spaces)
