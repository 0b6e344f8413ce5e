#include "plan/model/resources.h"

#include "plan/common.h"

enum { SLOTS = 270336, STREAMS = 4 };

static spli_hardware hardware_of(uint32_t gpus)
{
    spl_machine machine = ideal_machine();
    machine.host_threads = 8;
    machine.staging_threads = 4;
    machine.peer.gb_per_s = machine.host_gb_per_s = 1;
    spli_hardware hardware;
    spli_describe_hardware(&machine, gpus, SLOTS, STREAMS, &hardware);
    return hardware;
}

START_TEST(one_gpu_has_the_resources_of_the_example)
{
    static const spli_resource rows[] = {
        {.kind = SPLI_IDLE, .capacity = 1},
        {.kind = SPLI_UPLOAD, .capacity = 1, .first_stream = 0, .streams = 1, .opposite = 2},
        {.kind = SPLI_DOWNLOAD, .capacity = 1, .first_stream = 1, .streams = 1, .opposite = 1},
        {.kind = SPLI_SMS, .capacity = SLOTS, .first_stream = 2, .streams = 5},
        {.kind = SPLI_HOST_THREADS, .capacity = 8, .first_stream = 7, .streams = 8},
        {.kind = SPLI_STAGERS, .capacity = 4, .first_stream = 15, .streams = 8},
        {.kind = SPLI_ISSUER, .capacity = 1, .first_stream = 23},
    };
    const spli_hardware hardware = hardware_of(1);
    ck_assert_uint_eq(hardware.resources.count, sizeof rows / sizeof *rows);
    for (uint32_t r = 0; r < hardware.resources.count; r++) {
        const spli_resource *row = &hardware.resources.at[r];
        ck_assert_msg(row->kind == rows[r].kind && row->capacity == rows[r].capacity &&
                          row->first_stream == rows[r].first_stream && row->streams == rows[r].streams &&
                          row->opposite == rows[r].opposite,
                      "row %u differs", r);
    }
    ck_assert_uint_eq(hardware.first_queue_stream, 23);
}
END_TEST

static int count_memories(const spli_memories *memories, spli_memory_kind kind, uint32_t gpu)
{
    int count = 0;
    for (uint32_t m = 0; m < memories->count; m++)
        count += memories->at[m].kind == kind && memories->at[m].gpu == gpu;
    return count;
}

START_TEST(the_most_gpus_fill_both_tables_and_share_only_the_host)
{
    const spli_hardware hardware = hardware_of(SPLI_MAX_GPUS);
    ck_assert_uint_eq(hardware.resources.count, SPLI_MAX_RESOURCES);
    ck_assert_uint_eq(hardware.memories.count, SPLI_MAX_MEMORIES);
    for (uint32_t gpu = 0; gpu < SPLI_MAX_GPUS; gpu++) {
        const uint8_t *row_for = hardware.resource_for[gpu];
        for (int kind = 0; kind < SPLI_STEP_KINDS; kind++) {
            ck_assert_uint_ne(row_for[kind], SPLI_NO_RESOURCE);
            ck_assert_uint_eq(hardware.resources.at[row_for[kind]].gpu, spli_runs_on_thread((uint8_t)kind) ? 0 : gpu);
        }
        ck_assert_uint_eq(hardware.resources.at[row_for[SPLI_STEP_H2D]].opposite, row_for[SPLI_STEP_D2H]);
        ck_assert_int_eq(count_memories(&hardware.memories, SPLI_ARENA, gpu), 1);
        ck_assert_int_eq(count_memories(&hardware.memories, SPLI_EXTERNAL_BUFFERS, gpu), 1);
    }
}
END_TEST

SUITE(one_gpu_has_the_resources_of_the_example, the_most_gpus_fill_both_tables_and_share_only_the_host)
