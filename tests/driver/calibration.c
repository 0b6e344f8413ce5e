/* The C twin of the kernel that calibration launches. */
#include "driver/sim.h"

static void do_nothing(const sim_launch *launch)
{
    (void)launch;
}

__attribute__((constructor)) static void register_twin(void)
{
    static const sim_kernel empty = {.name = "spli_empty", .run = do_nothing};
    sim_register(&empty);
}
