/* Steps, streams and quantities in words. All phrases are valid UTF-8 that a terminal will only show, and XML can hold.
 */
#ifndef SPLI_REPORT_WORDS_H
#define SPLI_REPORT_WORDS_H

#include "report/view.h"

#define SPLI_CRITICAL_COLOUR "#e5383b"

typedef struct {
    char text[512];
} spli_phrase;

const char *spli_step_kind_name(const spl_plan *plan, const spli_step *step);

spli_phrase spli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
spli_phrase spli_say_time(int64_t ns);                      /* "4.08 ms" */
spli_phrase spli_say_bytes(int64_t bytes);                  /* "8 MB" */
spli_phrase spli_say_count(size_t count, const char *noun); /* "1 step", "2 steps" */
/* A user's text, with "..." in place of what lies past `most_columns`, which is at most 64. */
spli_phrase spli_say_name(const char *name, size_t most_columns);
size_t spli_columns(const char *text); /* on a terminal */

spli_phrase spli_say_machine(const spl_machine *machine, int64_t gpus);       /* as "4 x h200" */
spli_phrase spli_say_plan(const spl_plan *plan);                              /* its title */
spli_phrase spli_say_stream(const spl_plan *plan, const spli_stream *stream); /* "h2d", "gpu1 compute 0" */
spli_phrase spli_say_memory(const spl_plan *plan, uint32_t gpu);
spli_phrase spli_say_buffer(const spli_view *view, uint32_t buffer);
spli_phrase spli_say_task(const spli_view *view, uint32_t task);
spli_phrase spli_say_step(const spli_view *view, const spli_step *step); /* "upload x", "blur" */
/* "4 MB", "items 0-255", or nothing for a task that is no loop. */
spli_phrase spli_say_extent(const spli_view *view, const spli_step *step);
const char *spli_step_colour(spli_step_kind kind); /* in pictures; dark text reads well on it */

#endif
