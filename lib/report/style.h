/* Emphasis in text that goes to a terminal. */
#ifndef SPLI_REPORT_STYLE_H
#define SPLI_REPORT_STYLE_H

#include "report/view.h"

typedef enum {
    SPLI_PLAIN,
    SPLI_BOLD,
    SPLI_FAINT,
    SPLI_BLUE,
    SPLI_GREEN,
    SPLI_YELLOW,
    SPLI_MAGENTA,
    SPLI_CYAN
} spli_style;

static inline const char *spli_in_style(const spli_view *view, spli_style style)
{
    static const char *const codes[] = {"\033[0m",  "\033[1m",  "\033[2m",  "\033[34m",
                                        "\033[32m", "\033[33m", "\033[35m", "\033[36m"};
    return view->colour ? codes[style] : "";
}

static inline spli_style spli_stream_style(const spli_stream *stream)
{
    if (spli_stream_is_thread(stream))
        return SPLI_MAGENTA;
    if (stream->kind == SPLI_STREAM_PEER)
        return SPLI_CYAN;
    if (!spli_stream_is_link(stream))
        return SPLI_GREEN;
    return stream->kind == SPLI_STREAM_D2H ? SPLI_YELLOW : SPLI_BLUE;
}

static inline void spli_put_heading(spli_view *view, const char *title, const char *remark)
{
    spli_put(&view->out, "\n%s%s%s%s\n", spli_in_style(view, SPLI_BOLD), title, spli_in_style(view, SPLI_PLAIN),
             remark);
}

#endif
