/* What a task may assume of its pointers: pitches, alignment, the distances between regions, and fixed buffers. */
#include "plan/verify/places.h"

#define NOT_SEEN INT64_MIN

/* A region of the step in hand. */
typedef struct {
    spli_area area;
    int64_t shift;        /* from its offset in the buffer to its address */
    spli_area allocation; /* no pointer reaches from one into another */
    uint32_t buffer;
    bool repitched, depend;
} located;

typedef struct {
    spli_verifier *verifier;
    int64_t *fixed_shifts; /* for each buffer */
    SPLI_ARRAY(located) regions;
} checker;

static spl_status wrong(const checker *c, uint32_t step, const char *what, uint32_t buffer)
{
    return spli_wrong_step(c->verifier, step, "%s %s", what, spli_buffer_label(c->verifier->program, buffer).text);
}

static spl_status check_fixed(checker *c, uint32_t step, const located *region)
{
    const int64_t low = region->allocation.offset, high = spli_area_end(&region->allocation);
    const int64_t bytes = c->verifier->program->buffers.at[region->buffer].bytes;
    int64_t *shift = &c->fixed_shifts[region->buffer];
    if (*shift == NOT_SEEN)
        *shift = region->shift;
    if (region->repitched || region->shift != *shift || *shift < low || *shift + bytes > high)
        return wrong(c, step, "moves or splits the fixed", region->buffer);
    return SPL_OK;
}

static spl_status locate(checker *c, uint32_t step, const spli_touch *touch)
{
    const spli_area *area = &touch->area;
    const spli_place *place = touch->place;
    const located region = {.area = *area,
                            .shift = spli_placed_area(c->verifier, place, *area).offset - area->offset,
                            .allocation = spli_allocation_of(c->verifier, place),
                            .buffer = touch->use->buffer,
                            .repitched = (area->count[1] > 1 && place->pitch != area->stride[1]) ||
                                         (area->count[2] > 1 && place->plane_pitch != area->stride[2]),
                            .depend = touch->use->depend};
    if (!touch->use->packed && (region.repitched || (place->at - area->offset) % SPLI_PROMISED_ALIGNMENT))
        return wrong(c, step, "is given another pitch or alignment than it declared for", region.buffer);
    if (!spli_push(&c->regions, region))
        return SPL_NO_MEMORY;
    const bool on_device = c->verifier->plan->steps.at[step].kind != SPLI_STEP_HOST;
    return on_device && c->verifier->program->buffers.at[region.buffer].fixed ? check_fixed(c, step, &region) : SPL_OK;
}

static int by_buffer_and_offset(const void *left, const void *right)
{
    const located *a = left;
    const located *b = right;
    if (a->buffer != b->buffer)
        return a->buffer < b->buffer ? -1 : 1;
    return (a->area.offset > b->area.offset) - (a->area.offset < b->area.offset);
}

/* The regions of one buffer. Packed rows have no one distance; where such regions overlap and one is written,
 * the check of values sees whether they share their bytes. */
static spl_status check_distances(const checker *c, uint32_t step, const located *regions, size_t count)
{
    bool together = true;
    size_t dependencies = 0;
    for (size_t i = 0; i < count; i++) {
        together = together && !regions[i].repitched && regions[i].shift == regions[0].shift &&
                   regions[i].allocation.offset == regions[0].allocation.offset;
        dependencies += regions[i].depend;
    }
    if (together)
        return SPL_OK;
    if (dependencies && dependencies < count)
        return wrong(c, step, "cannot reach a dependency from its pointer into", regions->buffer);
    spli_splitter *splitter = &c->verifier->forest.splitter;
    for (const located *a = regions; a < regions + count; a++)
        for (const located *b = a + 1; b < regions + count && b->area.offset < spli_area_end(&a->area); b++) {
            if (!spli_spend(splitter->effort, 4))
                return splitter->effort->status;
            if (a->shift != b->shift && !a->repitched && !b->repitched &&
                spli_split(splitter, &a->area, &b->area, SPLI_ANY_INSIDE))
                return wrong(c, step, "is given its overlapping regions apart, in", a->buffer);
        }
    return splitter->effort->status;
}

static spl_status check_step(checker *c, uint32_t index)
{
    const spli_step *step = &c->verifier->plan->steps.at[index];
    spl_status status = SPL_OK;
    c->regions.count = 0;
    for (uint32_t u = 0; u < step->count && status == SPL_OK; u++) {
        const spli_touch touch = spli_touch_of(c->verifier, step, u);
        if (spli_area_volume(&touch.area))
            status = locate(c, index, &touch);
    }
    if (c->regions.count < 2)
        return status;
    located *regions = c->regions.at;
    qsort(regions, c->regions.count, sizeof *regions, by_buffer_and_offset);
    for (size_t first = 0, end = 0; first < c->regions.count && status == SPL_OK; first = end) {
        while (end < c->regions.count && regions[end].buffer == regions[first].buffer)
            end++;
        status = check_distances(c, index, &regions[first], end - first);
    }
    return status;
}

spl_status spli_verify_places(spli_verifier *verifier)
{
    const size_t buffers = verifier->program->buffers.count;
    checker c = {.verifier = verifier, .fixed_shifts = spli_allocate(buffers, sizeof(int64_t))};
    if (!c.fixed_shifts)
        return SPL_NO_MEMORY;
    for (size_t b = 0; b < buffers; b++)
        c.fixed_shifts[b] = NOT_SEEN;
    spl_status status = SPL_OK;
    for (uint32_t s = 0; s < verifier->plan->steps.count && status == SPL_OK; s++)
        if (spli_computes(&verifier->plan->steps.at[s]))
            status = check_step(&c, s);
    free(c.fixed_shifts);
    spli_clear(&c.regions);
    return status;
}
