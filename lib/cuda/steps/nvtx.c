#include "cuda/steps/nvtx.h"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <pthread.h>

#include <nvtx3/nvToolsExt.h>

#include "base/text.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static nvtxDomainHandle_t domain;

static void create_domain(void)
{
    domain = nvtxDomainCreateA("streamplan");
}

bool spli_nvtx_is_shown(void)
{
    pthread_once(&once, create_domain);
    return domain != NULL;
}

void spli_nvtx_open(const spl_plan *plan, const spli_step *step)
{
    static const char *const kinds[] = {
        [SPLI_STEP_H2D] = "h2d",   [SPLI_STEP_D2H] = "d2h",       [SPLI_STEP_D2D] = "d2d",
        [SPLI_STEP_FILL] = "fill", [SPLI_STEP_KERNEL] = "kernel", [SPLI_STEP_CALL] = "call",
        [SPLI_STEP_HOST] = "host", [SPLI_STEP_STAGE] = "stage",   [SPLI_STEP_PEER] = "peer"};
    if (!spli_nvtx_is_shown())
        return;
    const spli_program *program = plan->program;
    const uint32_t task = spli_task_served(plan, step, 0);
    const uint32_t name = task == SPLI_NONE ? SPLI_NONE : program->tasks.at[task].name;
    char label[SPLI_MAX_NAME_BYTES + 1];
    (void)snprintf(label, sizeof label, "%s", name == SPLI_NONE ? kinds[step->kind] : &program->text.at[name]);
    spli_make_printable(label); /* profilers print it to terminals, and store it as UTF-8 */
    const nvtxEventAttributes_t range = {.version = NVTX_VERSION,
                                         .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                         .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                         .message.ascii = label};
    (void)nvtxDomainRangePushEx(domain, &range);
}

void spli_nvtx_close(void)
{
    if (domain)
        (void)nvtxDomainRangePop(domain);
}
#else
bool spli_nvtx_is_shown(void)
{
    return false;
}

void spli_nvtx_open(const spl_plan *plan, const spli_step *step)
{
    (void)plan;
    (void)step;
}

void spli_nvtx_close(void) {}
#endif
