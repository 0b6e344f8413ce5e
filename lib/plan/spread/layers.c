#include "plan/spread/layers.h"

#include <string.h>

#include "base/sort.h"

typedef struct {
    const spli_cuts *cuts;
    uint32_t *first_readers; /* for each value */
    uint32_t *layer_of;      /* for each task, the first of its layer; or SPLI_NONE */
    spli_keyed *layers;      /* for each task at first; keyed so that the largest comes first */
} packer;

static void join_layer(const packer *p, uint32_t t)
{
    const spli_flows *flows = &p->cuts->flows;
    int64_t most_bytes = 0, new_bytes = 0;
    p->layer_of[t] = SPLI_NONE;
    p->layers[t] = (spli_keyed){INT64_MAX, t};
    for (const spli_data_flow *flow = flows->flows.at + flows->first[t]; flow < flows->flows.at + flows->first[t + 1];
         flow++) {
        const spli_value *value = flow->reads && flow->from == SPLI_NONE ? &flows->values.at[flow->value] : NULL;
        if (!value || !p->cuts->portioned->program.buffers.at[value->buffer].kept)
            continue;
        uint32_t *first = &p->first_readers[flow->value];
        if (*first == SPLI_NONE) {
            *first = t;
            new_bytes = spli_add_saturated(new_bytes, value->bytes);
        }
        if (flow->bytes > most_bytes) {
            most_bytes = flow->bytes;
            p->layer_of[t] = *first == t ? t : p->layer_of[*first];
        }
    }
    if (p->layer_of[t] != SPLI_NONE)
        p->layers[p->layer_of[t]].key = spli_max(0, p->layers[p->layer_of[t]].key - new_bytes);
}

static bool is_free(const packer *p, const uint8_t *gpus, uint32_t t)
{
    return gpus[t] == SPLI_ANY_GPU && p->cuts->forced.teams[t] == SPLI_NONE;
}

/* The layers are sorted. Those whose first task has its GPU are counted before the others choose. */
static void pack(const packer *p, size_t tasks, const uint8_t *choices, uint32_t count, uint8_t *gpus)
{
    double held_bytes[SPLI_MAX_GPUS] = {0};
    for (const spli_keyed *layer = p->layers; layer < p->layers + tasks; layer++)
        if (gpus[layer->index] != SPLI_ANY_GPU)
            held_bytes[gpus[layer->index]] += (double)(INT64_MAX - layer->key);
    for (const spli_keyed *layer = p->layers; layer < p->layers + tasks && layer->key < INT64_MAX; layer++) {
        if (!is_free(p, gpus, layer->index))
            continue;
        uint8_t emptiest = choices[0];
        for (uint32_t i = 1; i < count; i++)
            emptiest = held_bytes[choices[i]] < held_bytes[emptiest] ? choices[i] : emptiest;
        held_bytes[emptiest] += (double)(INT64_MAX - layer->key);
        gpus[layer->index] = emptiest;
    }
    for (uint32_t t = 0; t < tasks; t++)
        if (p->layer_of[t] != SPLI_NONE && is_free(p, gpus, t))
            gpus[t] = gpus[p->layer_of[t]];
}

bool spli_pack_layers(const spli_cuts *cuts, const uint8_t *choices, uint32_t count, uint8_t *gpus)
{
    const size_t tasks = cuts->portioned->program.tasks.count, values = cuts->flows.values.count;
    const packer p = {.cuts = cuts,
                      .first_readers = spli_allocate(values, sizeof *p.first_readers),
                      .layer_of = spli_allocate(tasks, sizeof *p.layer_of),
                      .layers = spli_allocate(tasks, sizeof *p.layers)};
    bool ok = p.first_readers && p.layer_of && p.layers;
    if (ok)
        memset(p.first_readers, 0xff, values * sizeof *p.first_readers);
    for (uint32_t t = 0; ok && t < tasks; t++)
        join_layer(&p, t);
    ok = ok && spli_sort(p.layers, tasks);
    if (ok)
        pack(&p, tasks, choices, count, gpus);
    free(p.first_readers);
    free(p.layer_of);
    free(p.layers);
    return ok;
}
