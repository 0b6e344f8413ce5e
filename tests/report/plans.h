/* Graphs that the tests of several formats share. Free what these return. */
#ifndef TESTS_REPORT_PLANS_H
#define TESTS_REPORT_PLANS_H

#include <jansson.h>

#include "report/report.h"
#include "support/texts.h"

/* On the ideal machine: 4000 us each of upload, kernel and download, in a loop that can be cut. */
#define MAP_GRAPH(host)                                                           \
    "{'streamplan': 1,"                                                           \
    " 'buffers': [{'name': 'x', 'bytes': 4e6, 'host': '" host "'}],"              \
    " 'tasks': [{'kind': 'h2d', 'region': 'x'},"                                  \
    "           {'kind': 'kernel', 'name': 'map', 'cost_us': 4000, 'items': 1e6," \
    "            'inout': [{'buffer': 'x', 'each': 4}]},"                         \
    "           {'kind': 'd2h', 'region': 'x'}]}"

char *printed(const char *graph_text, spl_options options, spl_format format);
/* SCALE_GRAPH, measured from a clock that stood at one second: the kernel took 580 us, and the download is unknown. */
char *printed_with_measurement(spl_format format);
/* A plan whose buffer, task and machine all have this name. */
char *printed_with_name(const char *name, spl_format format);
json_t *parsed(char *text); /* frees the text */

#endif
