/* Machine files. One table for each kind of object serves both reading and writing. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "files/document.h"
#include "files/fields.h"
#include "files/output.h"
#include "files/save.h"
#include "graph/program.h"
#include "machine/machine.h"

enum { MOST_KEYS = 32 };

/* A double or an int64_t within a struct. A table ends with a row of zeros. */
typedef struct {
    const char *key;
    size_t offset;
    bool whole;
    double least, most;
} figure;

/* The ranges are far beyond any real machine, and keep the planner's sums of nanoseconds from overflowing. */
#define COUNT(key, least, most) #key, offsetof(spl_machine, key), true, least, most
#define RATE(type, key) #key, offsetof(type, key), false, 1e-3, 1e12
#define TIME(type, key) #key, offsetof(type, key), false, 0, 1e7

static const figure machine_figures[] = {{COUNT(sms, 1, 1 << 20)},
                                         {COUNT(threads_per_sm, 1, 1 << 20)},
                                         {COUNT(blocks_per_sm, 1, 1 << 20)},
                                         {COUNT(shared_bytes_per_sm, 1, 1 << 30)},
                                         {COUNT(copy_engines, 1, 1024)},
                                         {COUNT(memory_bytes, 1, 0x1p62)},
                                         {COUNT(host_threads, 1, SPLI_MAX_HOST_THREADS)},
                                         {COUNT(staging_threads, 1, SPLI_MAX_STAGING_THREADS)},
                                         {COUNT(staging_bytes, 512, 0x1p48)},
                                         {RATE(spl_machine, device_gb_per_s)},
                                         {RATE(spl_machine, gflops)},
                                         {RATE(spl_machine, half_gflops)},
                                         {RATE(spl_machine, thread_gb_per_s)},
                                         {RATE(spl_machine, staging_gb_per_s)},
                                         {COUNT(gpus, 1, SPLI_MAX_GPUS)},
                                         {RATE(spl_machine, host_gb_per_s)},
                                         {0}};
static const figure link_figures[] = {
    {RATE(spli_link, gb_per_s)}, {RATE(spli_link, duplex_gb_per_s)}, {TIME(spli_link, latency_us)}, {0}};
static const figure peer_figures[] = {{RATE(spli_peer_link, gb_per_s)}, {TIME(spli_peer_link, latency_us)}, {0}};
static const figure overhead_figures[] = {{TIME(spli_overheads, launch_us)},
                                          {TIME(spli_overheads, copy_issue_us)},
                                          {TIME(spli_overheads, event_us)},
                                          {TIME(spli_overheads, kernel_gap_us)},
                                          {TIME(spli_overheads, wait_us)},
                                          {TIME(spli_overheads, handover_us)},
                                          {TIME(spli_overheads, batch_copy_us)},
                                          {TIME(spli_overheads, gather_copy_us)},
                                          {TIME(spli_overheads, row_us)},
                                          {TIME(spli_overheads, graph_node_us)},
                                          {TIME(spli_overheads, graph_issue_us)},
                                          {TIME(spli_overheads, graph_update_us)},
                                          {TIME(spli_overheads, graph_build_us)},
                                          {TIME(spli_overheads, far_row_us)},
                                          {0}};

/* Leaves alone the figures that the object lacks. `other_keys` is NULL, or ends with NULL. */
static spli_fields read_figures(const json_t *object, const figure *table, const char *const *other_keys, void *into)
{
    const char *keys[MOST_KEYS] = {0};
    size_t count = 0;
    while (other_keys && *other_keys)
        keys[count++] = *other_keys++;
    for (const figure *f = table; f->key; f++)
        keys[count++] = f->key;

    spli_fields fields = spli_fields_of(object, keys);
    for (const figure *f = table; f->key; f++) {
        void *at = (char *)into + f->offset;
        if (f->whole)
            *(int64_t *)at = spli_whole(&fields, f->key, (int64_t)f->least, (int64_t)f->most, *(int64_t *)at);
        else
            *(double *)at = spli_real(&fields, f->key, f->least, f->most, *(double *)at);
    }
    return fields;
}

static void read_link(spli_fields *parent, const char *key, spli_link *link)
{
    if (!spli_field(parent, key))
        return;
    spli_fields fields = read_figures(spli_field(parent, key), link_figures, NULL, link);
    if (link->duplex_gb_per_s > link->gb_per_s && spli_field(&fields, "duplex_gb_per_s"))
        spli_fields_fail(&fields, SPL_INVALID, "duplex_gb_per_s", "it cannot be more than gb_per_s, which is %g",
                         link->gb_per_s);
    link->duplex_gb_per_s = fmin(link->duplex_gb_per_s, link->gb_per_s);
    spli_fields_adopt(parent, key, fields.status);
}

/* The word "none" makes all `size` bytes zero. */
static void read_figures_or_none(spli_fields *parent, const char *key, const figure *table, void *into, size_t size)
{
    const json_t *value = spli_field(parent, key);
    if (json_is_object(value))
        spli_fields_adopt(parent, key, read_figures(value, table, NULL, into).status);
    else if (json_is_string(value) && !strcmp(json_string_value(value), "none"))
        memset(into, 0, size);
    else if (value)
        spli_fields_fail(parent, SPL_INVALID, key, "expected \"none\", or an object such as {\"%s\": 3}", table->key);
}

static const char *const origins[] = {
    [SPLI_FROM_MEASURE] = "measure", [SPLI_FROM_LAUNCHES] = "launches", [SPLI_FROM_ONE_LAUNCH] = "one launch", NULL};

static spl_status read_learned_cost(const json_t *object, spl_machine *machine)
{
    static const char *const keys[] = {"identity", "family", "cost_us", "thread_slots", "blocks", "size", "from", NULL};
    spli_fields fields = spli_fields_of(object, keys);
    spli_require(&fields, "identity");
    spli_require(&fields, "cost_us");
    spli_measured cost = {.identity = spli_hash(&fields, "identity", 0)};
    cost.family = spli_hash(&fields, "family", cost.identity);
    cost.ns = llround(spli_real(&fields, "cost_us", 0, SPLI_MAX_COST_US, 0) * 1000);
    cost.width = spli_whole(&fields, "thread_slots", 0, INT64_MAX, 0);
    cost.blocks = spli_whole(&fields, "blocks", 0, INT64_MAX, 0);
    cost.size = spli_whole(&fields, "size", 0, INT64_MAX, 1);
    cost.origin = (uint8_t)spli_choice(&fields, "from", origins, SPLI_FROM_MEASURE);
    cost.recent.footing = cost.origin == SPLI_FROM_ONE_LAUNCH ? SPLI_ONE_SAMPLE : SPLI_SETTLED;
    return fields.status == SPL_OK ? spli_learned_add(&machine->learned, &cost) : fields.status;
}

static void read_learned(spli_fields *parent, spl_machine *machine)
{
    const json_t *list = spli_list(parent, "learned");
    if (json_array_size(list) > SPLI_MAX_LEARNED)
        spli_fields_fail(parent, SPL_LIMIT, "learned", "it has more than the limit of %d costs", SPLI_MAX_LEARNED);
    for (size_t i = 0; parent->status == SPL_OK && i < json_array_size(list); i++) {
        const spl_status status = read_learned_cost(json_array_get(list, i), machine);
        if (status != SPL_OK)
            spli_fields_fail(parent, status, "learned", "entry %zu: %s", i, spl_error());
    }
}

static spl_status read_machine(const json_t *root, spl_machine *machine)
{
    static const char *const keys[] = {"streamplan", "name",      "source",  "h2d", "d2h",
                                       "peer",       "overheads", "learned", NULL};
    if (json_object_get(root, "tasks"))
        return spli_fail(SPL_INVALID, "it has the key 'tasks', so it is a graph and not a machine");
    machine->half_gflops = 0;
    spli_fields fields = read_figures(root, machine_figures, keys, machine);
    const char *name = spli_text(&fields, "name", sizeof machine->name - 1);
    const char *source = spli_text(&fields, "source", sizeof machine->source - 1);
    if (name)
        (void)snprintf(machine->name, sizeof machine->name, "%s", name);
    (void)snprintf(machine->source, sizeof machine->source, "%s", source ? source : "from a machine file");
    read_link(&fields, "h2d", &machine->h2d);
    read_link(&fields, "d2h", &machine->d2h);
    read_figures_or_none(&fields, "peer", peer_figures, &machine->peer, sizeof machine->peer);
    read_figures_or_none(&fields, "overheads", overhead_figures, &machine->overheads, sizeof machine->overheads);
    read_learned(&fields, machine);
    return fields.status;
}

static spl_status cannot_open(const char *path)
{
    if (errno != ENOENT || strpbrk(path, "/."))
        return errno == ENOMEM ? spli_no_memory() : spli_fail(SPL_IO, "%.300s: cannot open: %m", path);
    const char *names[MOST_KEYS] = {0};
    for (size_t i = 0; i < MOST_KEYS - 1; i++)
        names[i] = spl_machine_builtin(i);
    return spli_fail(SPL_INVALID, "'%.300s' is neither a built-in machine nor a file; %s", path,
                     spli_suggest(path, names).text);
}

spl_status spl_machine_load(const char *name_or_path, spl_machine **machine)
{
    if (!machine)
        return spli_fail(SPL_INVALID, "spl_machine_load() needs a place for the machine, not NULL");
    *machine = NULL;
    if (spli_builtin_machine(name_or_path))
        return spli_machine_copy(spli_builtin_machine(name_or_path), machine);
    FILE *file = fopen(name_or_path, "re");
    if (!file)
        return cannot_open(name_or_path);

    json_t *root;
    spl_status status = spli_read_document(file, &root);
    (void)fclose(file);
    if (status == SPL_OK)
        status = spli_machine_copy(spli_builtin_machine(NULL), machine);
    if (status == SPL_OK)
        status = read_machine(root, *machine);
    json_decref(root);
    if (status == SPL_OK)
        return SPL_OK;
    spl_machine_destroy(*machine);
    *machine = NULL;
    return spli_fail(status, "%.300s: %s", name_or_path, spl_error());
}

/* Release 0.1.0 refuses the keys that it does not know, so they are left out while they have their defaults. */
static bool goes_without_saying(const figure *table, const figure *f, const void *from)
{
    if (table == machine_figures && f->offset == offsetof(spl_machine, half_gflops))
        return ((const spl_machine *)from)->half_gflops == 0;
    if (table == machine_figures && f->offset == offsetof(spl_machine, gpus))
        return ((const spl_machine *)from)->gpus == 1;
    if (table == machine_figures && f->offset == offsetof(spl_machine, host_gb_per_s))
        return ((const spl_machine *)from)->host_gb_per_s == 0;
    if (table != overhead_figures || f->offset <= offsetof(spli_overheads, graph_node_us))
        return false;
    const void *usual = (const char *)&spli_builtin_machine(NULL)->overheads + f->offset;
    const void *at = (const char *)from + f->offset;
    return *(const double *)at == *(const double *)usual;
}

static void write_figures(spli_output *out, const figure *table, const void *from, const char *separator)
{
    for (const figure *f = table; f->key; f++) {
        if (goes_without_saying(table, f, from))
            continue;
        const void *at = (const char *)from + f->offset;
        spli_put(out, "%s\"%s\": ", f == table ? "" : separator, f->key);
        if (f->whole)
            spli_put(out, "%" PRId64, *(const int64_t *)at);
        else
            spli_put_real(out, *(const double *)at);
    }
}

static void write_peer(spli_output *out, const spli_peer_link *peer)
{
    const spli_peer_link *usual = &spli_builtin_machine(NULL)->peer;
    if (peer->gb_per_s == 0) {
        spli_put(out, "\"peer\": \"none\",\n ");
    } else if (peer->gb_per_s != usual->gb_per_s || peer->latency_us != usual->latency_us) {
        spli_put(out, "\"peer\": {");
        write_figures(out, peer_figures, peer, ", ");
        spli_put(out, "},\n ");
    }
}

static void write_learned(spli_output *out, const spl_machine *machine)
{
    spli_put(out, "\"learned\": [");
    for (size_t i = 0; i < spli_learned_count(machine->learned); i++) {
        const spli_measured *cost = spli_learned_at(machine->learned, i);
        spli_put(out,
                 "%s\n  {\"identity\": \"%016" PRIx64 "\", \"family\": \"%016" PRIx64 "\", \"cost_us\": ", i ? "," : "",
                 cost->identity, cost->family);
        spli_put_microseconds(out, cost->ns);
        spli_put(out, ", \"thread_slots\": %" PRId64 ", \"blocks\": %" PRId64 ", \"size\": %" PRId64, cost->width,
                 cost->blocks, cost->size);
        if (cost->origin != SPLI_FROM_MEASURE)
            spli_put(out, ", \"from\": \"%s\"", origins[cost->origin]);
        spli_put(out, "}");
    }
    spli_put(out, "]");
}

static spl_status write_machine(const spl_machine *machine, FILE *file)
{
    spli_output out;
    const spl_status status = spli_output_open(&out, file);
    if (status != SPL_OK)
        return status;
    spli_put(&out, "{\"streamplan\": %d,\n \"name\": ", SPLI_FILE_VERSION);
    spli_put_json_string(&out, "", machine->name);
    spli_put(&out, ",\n \"source\": ");
    spli_put_json_string(&out, "", machine->source);
    spli_put(&out, ",\n ");
    write_figures(&out, machine_figures, machine, ",\n ");
    spli_put(&out, ",\n \"h2d\": {");
    write_figures(&out, link_figures, &machine->h2d, ", ");
    spli_put(&out, "},\n \"d2h\": {");
    write_figures(&out, link_figures, &machine->d2h, ", ");
    spli_put(&out, "},\n ");
    write_peer(&out, &machine->peer);
    spli_put(&out, "\"overheads\": {\n  ");
    write_figures(&out, overhead_figures, &machine->overheads, ",\n  ");
    spli_put(&out, "},\n ");
    write_learned(&out, machine);
    spli_put(&out, "}\n");
    return spli_output_close(&out);
}

spl_status spl_machine_save(const spl_machine *machine, FILE *file)
{
    if (!machine)
        return spli_fail(SPL_INVALID, "the machine to save is NULL");
    spl_machine *copy = NULL;
    spl_status status = spli_machine_hold_still(&machine, &copy);
    if (status == SPL_OK)
        status = write_machine(machine, file);
    spl_machine_destroy(copy);
    return status;
}

static spl_status machine_writer(const void *machine, FILE *file)
{
    return spl_machine_save(machine, file);
}

spl_status spl_machine_save_file(const spl_machine *machine, const char *path)
{
    return spli_save_file(path, machine_writer, machine);
}

const char *spl_machine_name(const spl_machine *machine)
{
    return machine ? machine->name : "";
}

const char *spl_machine_source(const spl_machine *machine)
{
    return machine ? machine->source : "";
}
