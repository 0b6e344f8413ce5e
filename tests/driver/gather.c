/* The library's two kernels in C, for the simulated driver. */
#include "cuda/device/gather.h"

#include <string.h>

#include "driver/state.h"

static char *locate(uint64_t address, uint32_t origin, const sim_launch *launch)
{
    if (origin != SPLI_FROM_ZERO)
        address += *(const uint64_t *)launch->params[origin == SPLI_FROM_ARENA ? 2 : 3];
    return (char *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static void gather(const sim_launch *launch)
{
    const spli_gather_piece *pieces = *(const spli_gather_piece *const *)launch->params[0];
    const uint64_t count = *(const uint64_t *)launch->params[1];
    if (!count || !sim_reaches(pieces, count * sizeof *pieces))
        return;
    for (uint64_t p = count; p-- > 0;) { /* backwards, since blocks run in no order */
        const spli_gather_piece *piece = &pieces[p];
        const char *from = locate(piece->from, piece->from_origin, launch);
        char *to = locate(piece->to, piece->to_origin, launch);
        count_move(to, from, (size_t)piece->bytes * piece->rows);
        for (uint32_t row = 0; row < piece->rows; row++) {
            const char *source = from + row * piece->from_pitch;
            char *target = to + row * piece->to_pitch;
            if (!sim_reaches(source, piece->bytes) || !sim_reaches(target, piece->bytes))
                return;
            memcpy(target, source, piece->bytes);
        }
    }
}

static void copy(const sim_launch *launch)
{
    void *to = *(void *const *)launch->params[0];
    const void *from = *(const void *const *)launch->params[1];
    const uint64_t asked = *(const uint64_t *)launch->params[2];
    const uint64_t covered = (uint64_t)launch->grid.x * launch->block.x * SPLI_COPY_THREAD_BYTES;
    const uint64_t bytes = asked < covered ? asked : covered;
    count_move(to, from, bytes);
    if (sim_reaches(from, bytes) && sim_reaches(to, bytes))
        memcpy(to, from, bytes);
}

__attribute__((constructor)) static void register_kernels(void)
{
    static const sim_kernel copying = {.name = SPLI_COPY_NAME, .run = copy, .param_count = 3, .param_bytes = {8, 8, 8}};
    sim_register(&copying);
    static const sim_kernel kernel = {
        .name = SPLI_GATHER_NAME, .run = gather, .param_count = 4, .param_bytes = {8, 8, 8, 8}};
    sim_register(&kernel);
}
