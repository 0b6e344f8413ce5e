#include "report/canvas.h"

#include <string.h>

static const char style[] =
    "<style>\n"
    "text{font:12px sans-serif;fill:#1f2328}.title{font-size:15px;font-weight:bold}.soft{fill:#59636e}\n"
    ".page{fill:#fff;stroke:#d1d9e0}.lane{fill:#f3f5f7}.grid{stroke:#d1d9e0}.memory{fill:#8b9bb0}\n"
    ".on{font-size:11px;fill:#11151a}.end{text-anchor:end}.mid{text-anchor:middle}\n"
    "@media (prefers-color-scheme:dark){text{fill:#e6edf3}.soft{fill:#9ba4af}\n"
    ".page{fill:#0d1117;stroke:#3d444d}.lane{fill:#1a2029}.grid{stroke:#3d444d}.memory{fill:#5d6e85}}\n"
    "</style>\n";

void spli_put_xml_text(spli_output *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&", *text))
            spli_put(out, "&%s;", *text == '<' ? "lt" : *text == '>' ? "gt" : "amp");
        else
            spli_put(out, "%c", *text);
    }
}

void spli_begin_page(spli_output *out, int width, int height, const char *title)
{
    spli_put(out,
             "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\">\n<title>",
             width, height, width, height);
    spli_put_xml_text(out, title);
    spli_put(out, "</title>\n%s<rect class=\"page\" x=\".5\" y=\".5\" width=\"%d\" height=\"%d\" rx=\"6\"/>\n", style,
             width - 1, height - 1);
}

void spli_draw_text(spli_output *out, double x, int y, const char *classes, const char *text)
{
    spli_put(out, "<text x=\"%.1f\" y=\"%d\" class=\"%s\">", x, y, classes);
    spli_put_xml_text(out, text);
    spli_put(out, "</text>\n");
}

double spli_draw_key(spli_output *out, double x, const char *colour, int height, const char *name)
{
    spli_put(out, "<rect x=\"%.1f\" y=\"%d\" width=\"14.0\" height=\"%d\" fill=\"%s\"/>\n", x, 70 - height / 2, height,
             colour);
    spli_draw_text(out, x + 18, 74, "soft", name);
    return x + 32 + (double)(SPLI_LETTER_WIDTH * strlen(name));
}

int64_t spli_tick_interval(int64_t span)
{
    int64_t decade = 1;
    while (span / decade >= 50)
        decade *= 10;
    const int64_t ticks = span / decade;
    return decade * (ticks <= 10 ? 1 : ticks <= 20 ? 2 : 5);
}
