/* What the pictures share: an SVG page that paints its own background, to read on any page, and text on it. */
#ifndef SPLI_REPORT_CANVAS_H
#define SPLI_REPORT_CANVAS_H

#include "files/output.h"

enum { SPLI_LETTER_WIDTH = 7 }; /* about, in pixels */

/* The caller closes the `svg` element. */
void spli_begin_page(spli_output *out, int width, int height, const char *title);
void spli_put_xml_text(spli_output *out, const char *text);
void spli_draw_text(spli_output *out, double x, int y, const char *classes, const char *text);
/* An entry of the legend. Gives where the next one starts. */
double spli_draw_key(spli_output *out, double x, const char *colour, int height, const char *name);
/* Such that 0 to `span` has five to ten ticks. */
int64_t spli_tick_interval(int64_t span);

#endif
