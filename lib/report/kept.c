#include "report/kept.h"

#include <math.h>

#include "plan/model/problem.h"
#include "report/style.h"
#include "report/words.h"

enum { MOST_ROWS = 8, NAME_COLUMNS = 24 };

static int64_t volume_of(const spli_move *move)
{
    return move->bytes * move->rows * move->planes;
}

static double gb_per_s(const spl_machine *machine, const spli_link *link, uint8_t host_kind)
{
    const double staged = fmin(machine->staging_gb_per_s, machine->thread_gb_per_s * (double)machine->staging_threads);
    if (host_kind == SPLI_HOST_PAGEABLE)
        return fmin(link->gb_per_s, staged);
    return host_kind == SPLI_HOST_DIRECT ? fmin(link->gb_per_s, machine->thread_gb_per_s) : link->gb_per_s;
}

static void add_copy(const spl_plan *plan, const uint8_t *host_kinds, const spli_link *link, const spli_move *move,
                     spli_copy_total totals[SPLI_MAX_GPUS])
{
    spli_copy_total *total =
        &totals[spli_max(spli_memory_of(plan, &move->from)->gpu, spli_memory_of(plan, &move->to)->gpu)];
    const uint32_t buffer = move->from.buffer;
    const uint8_t host_kind = host_kinds ? host_kinds[buffer] : plan->program->buffers.at[buffer].host_kind;
    const int64_t rows = move->rows * move->planes;
    const double by_bytes_ns = (double)volume_of(move) / gb_per_s(&plan->machine, link, host_kind);
    const double by_rows_ns = rows > 1 ? (double)rows * plan->machine.overheads.row_us * 1000 : 0;
    const int64_t ns = spli_whole_ns(link->latency_us * 1000 + fmax(by_bytes_ns, by_rows_ns));
    total->bytes = spli_add_saturated(total->bytes, volume_of(move));
    total->ns = spli_min(total->ns + ns, SPLI_LONGEST_NS);
}

/* The GPUs copy side by side, as far as the host lets them. */
static spli_copy_total of_all_gpus(const spl_machine *machine, const spli_copy_total totals[SPLI_MAX_GPUS])
{
    spli_copy_total all = {0};
    for (int gpu = 0; gpu < SPLI_MAX_GPUS; gpu++) {
        all.bytes = spli_add_saturated(all.bytes, totals[gpu].bytes);
        all.ns = spli_max(all.ns, totals[gpu].ns);
    }
    if (machine->host_gb_per_s > 0)
        all.ns = spli_max(all.ns, spli_whole_ns((double)all.bytes / machine->host_gb_per_s));
    return all;
}

spli_copy_total spli_load_of(const spl_plan *plan, const uint8_t *host_kinds)
{
    spli_copy_total totals[SPLI_MAX_GPUS] = {0};
    for (size_t k = 0; k < plan->kept.count; k++)
        if (!plan->kept.at[k].is_overwritten)
            add_copy(plan, host_kinds, &plan->machine.h2d, &plan->kept.at[k].move, totals);
    return of_all_gpus(&plan->machine, totals);
}

spli_copy_total spli_fetch_of(const spl_plan *plan, const uint8_t *host_kinds)
{
    spli_copy_total totals[SPLI_MAX_GPUS] = {0};
    for (size_t i = 0; i < plan->owed.count; i++)
        add_copy(plan, host_kinds, &plan->machine.d2h, &plan->owed.at[i], totals);
    return of_all_gpus(&plan->machine, totals);
}

int64_t spli_cold_launch_ns(const spl_plan *plan, const uint8_t *host_kinds)
{
    return spli_load_of(plan, host_kinds).ns + (plan->recipe.issuing.replayed ? plan->first_ns : plan->makespan_ns);
}

typedef enum { SIZE, RESIDENT, PREFETCHED, OWED, SPILLED, RELOADED, COLUMNS } column;

typedef struct {
    int64_t bytes[COLUMNS];
    uint32_t buffer;
} row;

static void add_bytes(row *to, column which, int64_t bytes)
{
    to->bytes[which] = spli_add_saturated(to->bytes[which], bytes);
}

static void tally(const spl_plan *plan, row *rows)
{
    for (uint32_t b = 0; b < plan->program->buffers.count; b++)
        rows[b] = (row){.bytes[SIZE] = plan->program->buffers.at[b].bytes, .buffer = b};
    for (size_t k = 0; k < plan->kept.count; k++) {
        const spli_move *move = &plan->kept.at[k].move;
        add_bytes(&rows[move->to.buffer],
                  spli_memory_of(plan, &move->to)->kind == SPLI_RESIDENT_DATA ? RESIDENT : PREFETCHED, volume_of(move));
    }
    for (size_t i = 0; i < plan->owed.count; i++)
        add_bytes(&rows[plan->owed.at[i].to.buffer], OWED, volume_of(&plan->owed.at[i]));
    for (size_t s = 0; s < plan->steps.count; s++) {
        const spli_step *step = &plan->steps.at[s];
        for (uint32_t m = 0; spli_crosses_link(step->kind) && m < step->count; m++) {
            const spli_move *move = &plan->moves.at[step->first + m];
            if (move->to.memory == SPLI_IN_SPILL)
                add_bytes(&rows[move->to.buffer], SPILLED, volume_of(move));
            else if (move->from.memory == SPLI_IN_SPILL)
                add_bytes(&rows[move->from.buffer], RELOADED, volume_of(move));
        }
    }
}

/* A table has the size, and the columns from `first` up to `end`. */
typedef struct {
    const char *title, *remark;
    column first, end;
} layout;

static const layout kept_table = {"Kept", " (on the GPU between launches)", RESIDENT, SPILLED};
static const layout spilled_table = {"Spilled", " (to pinned memory, in each launch)", SPILLED, COLUMNS};

static int by_most_bytes(const void *left, const void *right, void *table)
{
    const row *a = left;
    const row *b = right;
    for (column c = ((const layout *)table)->first; c < ((const layout *)table)->end; c++)
        if (a->bytes[c] != b->bytes[c])
            return a->bytes[c] < b->bytes[c] ? 1 : -1;
    return (a->buffer > b->buffer) - (a->buffer < b->buffer);
}

static row sum_of(const row *rows, size_t count)
{
    row sum = {0};
    for (size_t r = 0; r < count; r++)
        for (column c = SIZE; c < COLUMNS; c++)
            add_bytes(&sum, c, rows[r].bytes[c]);
    return sum;
}

static void put_row(spli_view *view, const layout *table, spli_phrase name, row figures)
{
    spli_put(&view->out, "  %s%*s %9s", name.text, NAME_COLUMNS - (int)spli_columns(name.text), "",
             spli_say_bytes(figures.bytes[SIZE]).text);
    for (column c = table->first; c < table->end; c++)
        spli_put(&view->out, " %11s", figures.bytes[c] ? spli_say_bytes(figures.bytes[c]).text : "-");
    spli_put(&view->out, "\n");
}

/* The buffers with the most bytes have a row each, and the others share one. */
static void put_table(spli_view *view, layout table, row *rows, size_t count)
{
    static const char *const names[COLUMNS] = {"size", "resident", "prefetched", "to fetch", "out", "back"};
    if (!count)
        return;
    qsort_r(rows, count, sizeof *rows, by_most_bytes, &table);
    spli_put_heading(view, table.title, table.remark);
    spli_put(&view->out, "  %-*s %9s", NAME_COLUMNS, "buffer", names[SIZE]);
    for (column c = table.first; c < table.end; c++)
        spli_put(&view->out, " %11s", names[c]);
    spli_put(&view->out, "\n");
    const size_t named = count <= MOST_ROWS ? count : MOST_ROWS - 1;
    for (size_t r = 0; r < named; r++)
        put_row(view, &table, spli_say_name(spli_name(&view->buffers, rows[r].buffer), NAME_COLUMNS), rows[r]);
    if (named < count) {
        put_row(view, &table, spli_say("%zu others", count - named), sum_of(rows + named, count - named));
        put_row(view, &table, spli_say("in all"), sum_of(rows, count));
    }
}

spl_status spli_print_kept(spli_view *view)
{
    const spli_program *program = view->plan->program;
    if (!program->has_automatic)
        return SPL_OK;
    const size_t buffers = program->buffers.count;
    row *all = spli_allocate(2 * buffers, sizeof *all);
    if (!all)
        return SPL_NO_MEMORY;
    tally(view->plan, all);
    row *chosen = all + buffers;
    size_t count = 0;
    for (size_t b = 0; b < buffers; b++)
        if (program->buffers.at[b].kept)
            chosen[count++] = all[b];
    put_table(view, kept_table, chosen, count);
    count = 0;
    for (size_t b = 0; b < buffers; b++)
        if (all[b].bytes[SPILLED] || all[b].bytes[RELOADED])
            chosen[count++] = all[b];
    put_table(view, spilled_table, chosen, count);
    free(all);
    return SPL_OK;
}
