/* The frames of a run's sections. Each has its own, since several may be open, and they outlast the run's plans. */
#ifndef SPLI_CUDA_STEPS_FRAMES_H
#define SPLI_CUDA_STEPS_FRAMES_H

#include "cuda/steps/state.h"

typedef struct {
    spl_frame frame;
    size_t offset;    /* of its arguments in `scratch` */
    uint64_t promise; /* a hash of the addresses that spl_section_frame() gave; or 0 */
} spli_section_frame;

typedef struct {
    spli_section_frame *of_work;
    unsigned char *scratch;
    bool has_promised;
} spli_frames;

/* Free them after a failure too. */
spl_status spli_frames_create(const spli_program *program, spli_frames *frames);
void spli_frames_free(spli_frames *frames);

/* These take a section. Filling gives its frame for those inputs. */
const spl_frame *spli_frame_fill(spli_frames *frames, const spli_inputs *inputs, uint32_t task, CUstream stream);
/* The application may count on these addresses from now on. */
void spli_frame_promise(spli_frames *frames, const spli_inputs *inputs, uint32_t task);
/* Refuses other addresses than were promised. */
spl_status spli_frame_check(const spli_frames *frames, const spli_inputs *inputs, uint32_t task);

#endif
