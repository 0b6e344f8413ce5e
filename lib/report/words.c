#include "report/words.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"

enum { NAME_COLUMNS = 40, MOST_NAME_BYTES = 200 };

const char *spli_step_kind_name(const spl_plan *plan, const spli_step *step)
{
    static const char *const names[] = {"h2d", "d2h", "d2d", "fill", "kernel", "call", "host", "stage", "peer"};
    return spli_step_is_section(plan, step) ? "section" : names[step->kind];
}

spli_phrase spli_say(const char *format, ...)
{
    spli_phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

/* Three digits, in the unit that leaves at most three before the point. */
static spli_phrase say_scaled(int64_t amount, const char *const *units)
{
    double value = (double)amount;
    for (; value >= 999.5 && units[1]; units++)
        value /= 1000;
    return value >= 999.5 ? spli_say("%.0f %s", value, *units) : spli_say("%.3g %s", value, *units);
}

spli_phrase spli_say_time(int64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};
    return ns ? say_scaled(ns, units) : spli_say("0 us");
}

spli_phrase spli_say_bytes(int64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", NULL};
    return say_scaled(bytes, units);
}

spli_phrase spli_say_count(size_t count, const char *noun)
{
    return spli_say("%zu %s%s", count, noun, count == 1 ? "" : "s");
}

/* wcwidth() answers only in a UTF-8 locale, which may not be installed. These are the main blocks. */
static size_t character_columns(uint32_t c)
{
    const bool combines = (c >= 0x300 && c < 0x370) || (c >= 0x200B && c < 0x2010) || (c >= 0xFE00 && c < 0xFE10);
    const bool wide = (c >= 0x2E80 && c < 0xA4D0) || (c >= 0xAC00 && c < 0xD7A4) || (c >= 0xF900 && c < 0xFB00) ||
                      (c >= 0xFF01 && c < 0xFF61) || (c >= 0x1F300 && c < 0x1FB00) || (c >= 0x20000 && c < 0x40000);
    return combines ? 0 : wide ? 2 : 1;
}

/* Moves past one character, or one stray byte, and gives its width. */
static size_t advance(const char **text)
{
    uint32_t code_point;
    const size_t length = spli_utf8_next(*text, &code_point);
    *text += length ? length : 1;
    return length ? character_columns(code_point) : 1;
}

size_t spli_columns(const char *text)
{
    size_t columns = 0;
    while (*text)
        columns += advance(&text);
    return columns;
}

spli_phrase spli_say_name(const char *name, size_t most_columns)
{
    const char *end = name;
    const char *cut = name;
    size_t columns = 0;
    while (*end && columns <= most_columns && end - name < MOST_NAME_BYTES) {
        columns += advance(&end);
        cut = columns + 3 <= most_columns ? end : cut;
    }
    const bool fits = !*end && columns <= most_columns;
    spli_phrase phrase = spli_say("%.*s%s", (int)((fits ? end : cut) - name), name, fits ? "" : "...");
    spli_make_printable(phrase.text);
    return phrase;
}

spli_phrase spli_say_machine(const spl_machine *machine, int64_t gpus)
{
    const spli_phrase name = spli_say_name(machine->name, NAME_COLUMNS);
    return gpus > 1 ? spli_say("%d x %s", (int)gpus, name.text) : name;
}

spli_phrase spli_say_plan(const spl_plan *plan)
{
    return spli_say("Plan for %s: %s in %s on %s", spli_say_machine(&plan->machine, plan->machine.gpus).text,
                    spli_say_count(plan->program->tasks.count, "task").text,
                    spli_say_count(plan->steps.count, "step").text, spli_say_count(plan->streams.count, "stream").text);
}

spli_phrase spli_say_stream(const spl_plan *plan, const spli_stream *stream)
{
    static const char *const names[] = {"h2d",        "d2h",      "copy", "peer",       "compute",
                                        "call queue", "sections", "host", "host queue", "staging"};
    const bool names_gpu = plan->machine.gpus > 1 && !spli_stream_is_thread(stream);
    const spli_phrase kind =
        names_gpu ? spli_say("gpu%u %s", stream->gpu, names[stream->kind]) : spli_say("%s", names[stream->kind]);
    const bool copies = spli_stream_is_link(stream) || stream->kind == SPLI_STREAM_PEER;
    if ((copies && !stream->index) || stream->kind == SPLI_STREAM_SECTIONS)
        return kind;
    return spli_say("%s %llu", kind.text, (unsigned long long)stream->index);
}

spli_phrase spli_say_memory(const spl_plan *plan, uint32_t gpu)
{
    return plan->machine.gpus > 1 ? spli_say("gpu%u memory", gpu) : spli_say("device memory");
}

spli_phrase spli_say_buffer(const spli_view *view, uint32_t buffer)
{
    return spli_say_name(spli_name(&view->buffers, buffer), NAME_COLUMNS);
}

static const char *const verbs[] = {"upload", "download", "copy", "fill"};

spli_phrase spli_say_task(const spli_view *view, uint32_t task)
{
    const spli_program *program = view->plan->program;
    const spli_task *declared = &program->tasks.at[task];
    if (declared->name != SPLI_NONE && program->text.at[declared->name])
        return spli_say_name(program->text.at + declared->name, NAME_COLUMNS);
    if (spli_kind_has_work(declared->kind))
        return spli_say("%s#%u", spli_task_kind_names[declared->kind], task);
    const uint32_t from = program->uses.at[declared->first_use].buffer;
    const uint32_t to = program->uses.at[declared->first_use + declared->use_count - 1].buffer;
    if (from == to)
        return spli_say("%s %s", verbs[declared->kind], spli_say_buffer(view, to).text);
    return spli_say("%s %s to %s", verbs[declared->kind], spli_say_buffer(view, from).text,
                    spli_say_buffer(view, to).text);
}

spli_phrase spli_say_step(const spli_view *view, const spli_step *step)
{
    const spl_plan *plan = view->plan;
    if (!spli_step_has_moves(step))
        return spli_say_task(view, step->task);
    const spli_move *first = &plan->moves.at[step->first];
    const bool merged = first[step->count - 1].task != first->task || (first->inferred && step->count > 1);
    const spli_phrase more = merged ? spli_say(" and %u more", step->count - 1) : spli_say("%s", "");
    if (step->kind == SPLI_STEP_STAGE) {
        const bool inwards = spli_memory_of(plan, &first->to)->kind == SPLI_STAGING_POOL;
        return spli_say("%s %s%s", inwards ? "stage" : "unstage",
                        spli_say_buffer(view, inwards ? first->from.buffer : first->to.buffer).text, more.text);
    }
    if (step->kind == SPLI_STEP_PEER)
        return spli_say("send %s%s to gpu%u", spli_say_buffer(view, first->from.buffer).text, more.text,
                        spli_memory_of(plan, &first->to)->gpu);
    if (first->inferred && (first->from.memory == SPLI_IN_SPILL || first->to.memory == SPLI_IN_SPILL))
        return spli_say("%s %s%s", step->kind == SPLI_STEP_D2H ? "spill" : "reload",
                        spli_say_buffer(view, first->to.buffer).text, more.text);
    if (first->inferred && spli_crosses_link(step->kind))
        return spli_say("%s %s%s", verbs[step->kind], spli_say_buffer(view, first->to.buffer).text, more.text);
    if (step->kind == SPLI_STEP_D2D && plan->program->tasks.at[step->task].kind != SPLI_D2D)
        return spli_say("halo for %s", spli_say_task(view, step->task).text);
    return spli_say("%s%s", spli_say_task(view, step->task).text, more.text);
}

const char *spli_step_colour(spli_step_kind kind)
{
    static const char *const colours[] = {"#6fb1f0", "#f5b04c", "#62cfd0", "#b3bcc6", "#74c97c",
                                          "#bfd460", "#bfa0f0", "#eba3cb", "#f08f7a"};
    return colours[kind];
}

spli_phrase spli_say_extent(const spli_view *view, const spli_step *step)
{
    static const char *const methods[] = {"", " in one batch", " by a gathering kernel", " in one copy"};
    if (spli_step_has_moves(step))
        return spli_say("%s%s", spli_say_bytes(spli_step_bytes(view->plan, step)).text, methods[step->method]);
    if (!step->items)
        return spli_say("%s", "");
    return spli_say("items %lld-%lld", (long long)step->first_item, (long long)(step->first_item + step->items - 1));
}
