/* What a library that is built on streamplan needs, beyond what an application does. */
#include "base/error.h"
#include "machine/machine.h"

spl_status spl_set_error(spl_status status, const char *message)
{
    spli_error_set(status, 0, "%s", message ? message : "");
    return status;
}

double spl_machine_figure(const spl_machine *machine, spl_figure figure)
{
    if (!machine)
        return 0;
    switch (figure) {
    case SPL_FIGURE_SMS:
        return (double)machine->sms;
    case SPL_FIGURE_MEMORY_BYTES:
        return (double)machine->memory_bytes;
    case SPL_FIGURE_GFLOPS:
        return machine->gflops;
    case SPL_FIGURE_H2D_GB_PER_S:
        return machine->h2d.gb_per_s;
    case SPL_FIGURE_D2H_GB_PER_S:
        return machine->d2h.gb_per_s;
    }
    return 0;
}
