#include "support/works.h"

#include "support/suite.h"

spli_work work_of_blocks(int64_t blocks, uint32_t threads)
{
    return (spli_work){.items = -1, .cost_us = -1, .blocks = blocks, .block = {threads}};
}

uint32_t add_work(spl_graph *graph, spli_task_kind kind, const char *name, int64_t bytes, spli_work work)
{
    const spli_use use = {.box = spli_flat_box(0, bytes),
                          .buffer = (uint32_t)spli_graph_contents(graph)->buffers.count,
                          .mode = SPLI_OUT};
    assert_ok(spli_graph_add_buffer(graph, (spli_buffer){.bytes = bytes, .host_kind = SPLI_HOST_PINNED}, NULL));
    const spli_plain_task task = {
        .kind = kind, .name = name, .uses = &use, .use_count = work.items < 0, .copy_us = -1, .work = work};
    assert_ok(spli_graph_add_task(graph, &task));
    return (uint32_t)spli_graph_contents(graph)->tasks.count - 1;
}
