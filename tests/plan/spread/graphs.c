#include "plan/spread/graphs.h"

#include <stdarg.h>

enum { TILE_ROWS = 32, TILE_ROW_BYTES = 256 };

/* A graph's file in the making. Each list starts with an entry that does nothing, so that all others have a comma. */
typedef struct {
    int way;
    FILE *buffers, *tasks;
    char *buffer_text, *task_text;
    size_t buffer_bytes, task_bytes;
} draft;

typedef struct {
    char text[160];
} phrase;

__attribute__((format(printf, 1, 2))) static phrase say(const char *format, ...)
{
    phrase said;
    va_list values;
    va_start(values, format);
    (void)vsnprintf(said.text, sizeof said.text, format, values);
    va_end(values);
    return said;
}

static void start(draft *d, int way)
{
    d->way = way;
    d->buffers = open_memstream(&d->buffer_text, &d->buffer_bytes);
    d->tasks = open_memstream(&d->task_text, &d->task_bytes);
    ck_assert(d->buffers && d->tasks);
    (void)fputs("{'streamplan': 1, 'buffers': [{'name': 'none', 'bytes': 0}", d->buffers);
    (void)fputs("], 'tasks': [{'kind': 'fill', 'region': 'none'}", d->tasks);
}

static spl_graph *finish(draft *d)
{
    ck_assert_int_eq(fclose(d->tasks), 0);
    (void)fprintf(d->buffers, "%s]}", d->task_text);
    ck_assert_int_eq(fclose(d->buffers), 0);
    spl_graph *graph = graph_from(d->buffer_text);
    free(d->buffer_text);
    free(d->task_text);
    return graph;
}

/* `name` is in quotes, and so is also the region that is all of it. */
static phrase add_buffer(const draft *d, phrase name, int bytes)
{
    (void)fprintf(d->buffers, ", {'name': %s, 'bytes': %d, 'host': 'pinned', 'auto': %s}", name.text, bytes,
                  d->way & IS_AUTOMATIC ? "true" : "false");
    return name;
}

static void add_transfer(const draft *d, const char *kind, phrase region)
{
    if (!(d->way & IS_AUTOMATIC))
        (void)fprintf(d->tasks, ", {'kind': '%s', 'region': %s}", kind, region.text);
}

/* `mode` is that of the result. */
static void add_work(const draft *d, int us, phrase a, phrase b, const char *mode, phrase result, const char *more)
{
    (void)fprintf(d->tasks, ", {%s, 'cost_us': %d, 'in': [%s%s%s], '%s': [%s]%s}",
                  d->way & BY_CALLS ? "'kind': 'call', 'movable': true" : "'kind': 'kernel'", us, a.text,
                  *b.text ? ", " : "", b.text, mode, result.text, more);
}

static const phrase nothing = {""};

spl_machine four_gpus(int way)
{
    spl_machine machine = ideal_machine();
    machine.gpus = 4;
    machine.peer = (spli_peer_link){way & HAS_PEER ? 8 : 0, 0};
    return machine;
}

static phrase part_of(const draft *d, char name, const job_shape *shape, int job, int us)
{
    if (shape->in_one_pair)
        return say("{'buffer': '%c', 'offset': %d, 'bytes': %d}", name, job * us * 1000, us * 1000);
    return add_buffer(d, say("'%c%d'", name, job), us * 1000);
}

spl_graph *jobs_graph(int way, job_shape shape)
{
    draft d;
    start(&d, way);
    const phrase common = shape.common_us ? add_buffer(&d, say("'w'"), shape.common_us * 1000) : nothing;
    if (shape.common_us)
        add_transfer(&d, "h2d", common);
    if (shape.in_one_pair)
        add_transfer(&d, "h2d", add_buffer(&d, say("'x'"), shape.count * shape.up_us * 1000));
    for (int job = 0; job < shape.count; job++) {
        const phrase x = part_of(&d, 'x', &shape, job, shape.up_us), y = part_of(&d, 'y', &shape, job, shape.down_us);
        if (!shape.in_one_pair)
            add_transfer(&d, "h2d", x);
        add_work(&d, shape.work_us + job * shape.step_us, x, common, "out", y, "");
        if (!shape.in_one_pair)
            add_transfer(&d, "d2h", y);
    }
    if (shape.in_one_pair)
        add_transfer(&d, "d2h", add_buffer(&d, say("'y'"), shape.count * shape.down_us * 1000));
    return finish(&d);
}

spl_graph *sweeps_graph(int way, int items, int sweeps, int work_us, const char *more)
{
    draft d;
    start(&d, way);
    const phrase arrays[] = {add_buffer(&d, say("'x'"), 4 * items), add_buffer(&d, say("'y'"), 4 * items)};
    add_transfer(&d, "h2d", arrays[0]);
    for (int sweep = 0; sweep < sweeps; sweep++)
        add_work(&d, work_us, say("{'buffer': %s, 'each': 4, 'halo': [1, 1]}", arrays[sweep % 2].text), nothing, "out",
                 say("{'buffer': %s, 'each': 4}", arrays[1 - sweep % 2].text),
                 say(", 'items': %d%s", items, more).text);
    add_transfer(&d, "d2h", arrays[sweeps % 2]);
    return finish(&d);
}

typedef struct {
    char name;
    matrix_form form;
    int tiles;
    bool is_lower; /* only that triangle is used */
} matrix;

static phrase tile_of(const matrix *m, int row, int column)
{
    const int pitch = m->tiles * TILE_ROW_BYTES;
    if (m->form == BUFFER_A_TILE)
        return say("'%c%d_%d'", m->name, row, column);
    return say("{'buffer': '%c', 'offset': %d, 'bytes': %d, 'rows': %d, 'pitch': %d, 'packed': true}", m->name,
               row * TILE_ROWS * pitch + column * TILE_ROW_BYTES, TILE_ROW_BYTES, TILE_ROWS, pitch);
}

static void add_matrix(const draft *d, const matrix *m)
{
    if (m->form != BUFFER_A_TILE)
        (void)add_buffer(d, say("'%c'", m->name), m->tiles * m->tiles * TILE_ROWS * TILE_ROW_BYTES);
    for (int i = 0; i < m->tiles * m->tiles && m->form == BUFFER_A_TILE; i++)
        (void)add_buffer(d, tile_of(m, i % m->tiles, i / m->tiles), TILE_ROWS * TILE_ROW_BYTES);
}

static void move_matrix(const draft *d, const char *kind, const matrix *m)
{
    if (m->form == WHOLE_MATRIX)
        add_transfer(d, kind, say("'%c'", m->name));
    for (int column = 0; column < m->tiles && m->form != WHOLE_MATRIX; column++)
        for (int row = m->is_lower ? column : 0; row < m->tiles; row++)
            add_transfer(d, kind, tile_of(m, row, column));
}

spl_graph *cholesky_graph(int way, matrix_form form, int tiles, int work_us)
{
    const matrix a = {'A', form, tiles, true};
    draft d;
    start(&d, way);
    add_matrix(&d, &a);
    move_matrix(&d, "h2d", &a);
    for (int k = 0; k < tiles; k++) {
        for (int i = k; i < tiles; i++)
            add_work(&d, work_us, i > k ? tile_of(&a, k, k) : nothing, nothing, "inout", tile_of(&a, i, k), "");
        for (int i = k + 1; i < tiles; i++)
            for (int j = k + 1; j <= i; j++)
                add_work(&d, work_us, tile_of(&a, i, k), j < i ? tile_of(&a, j, k) : nothing, "inout",
                         tile_of(&a, i, j), "");
    }
    move_matrix(&d, "d2h", &a);
    return finish(&d);
}

spl_graph *product_graph(int way, matrix_form form, int tiles, int work_us)
{
    const matrix a = {'A', form, tiles, false}, b = {'B', form, tiles, false}, c = {'C', form, tiles, false};
    draft d;
    start(&d, way);
    add_matrix(&d, &a);
    add_matrix(&d, &b);
    add_matrix(&d, &c);
    move_matrix(&d, "h2d", &a);
    move_matrix(&d, "h2d", &b);
    for (int i = 0; i < tiles * tiles; i++)
        for (int k = 0; k < tiles; k++)
            add_work(&d, work_us, tile_of(&a, i / tiles, k), tile_of(&b, k, i % tiles), k ? "inout" : "out",
                     tile_of(&c, i / tiles, i % tiles), "");
    move_matrix(&d, "d2h", &c);
    return finish(&d);
}

spl_graph *layers_graph(int way, int layers, int64_t layer_bytes, int work_us)
{
    draft d;
    start(&d, way);
    const phrase state = add_buffer(&d, say("'x'"), 10000);
    add_transfer(&d, "h2d", state);
    for (int layer = 0; layer < layers; layer++) {
        (void)fprintf(d.buffers, ", {'name': 'w%d', 'bytes': %lld, 'host': 'pinned', 'auto': true, 'keep': true}",
                      layer, (long long)layer_bytes);
        add_work(&d, work_us, say("'w%d'", layer), nothing, "inout", state, "");
    }
    add_transfer(&d, "d2h", state);
    return finish(&d);
}
