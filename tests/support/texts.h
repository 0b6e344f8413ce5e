/* Graphs, machines and plans from and to text, and files in a scratch folder. These fail the test if they cannot do
 * their job. In the JSON that they take, ' stands for ". Free what they return. */
#ifndef TESTS_SUPPORT_TEXTS_H
#define TESTS_SUPPORT_TEXTS_H

#include <stdlib.h>

#include <streamplan/streamplan.h>

#include "support/suite.h"

#define assert_lacks(text, part) ck_assert_msg(!strstr(text, part), "\"%.2000s\" has \"%s\"", text, part)

/* 1000 bytes take 1 us each way, and nothing else costs anything. */
#define IDEAL_MACHINE                                                               \
    "{'streamplan': 1, 'name': 'ideal', 'overheads': 'none', 'memory_bytes': 80e9," \
    " 'h2d': {'gb_per_s': 1, 'latency_us': 0}, 'd2h': {'gb_per_s': 1, 'latency_us': 0}}"

/* On that machine: 4000 us up, 80 us of kernel, 4 us down. */
#define SCALE_GRAPH                                                                             \
    "{'streamplan': 1,"                                                                         \
    " 'buffers': [{'name': 'x', 'bytes': 4000000, 'host': 'pinned'},"                           \
    "             {'name': 'y', 'bytes': 4000000, 'host': 'pinned'}],"                          \
    " 'tasks': [{'kind': 'h2d', 'region': 'x'},"                                                \
    "           {'kind': 'kernel', 'name': 'scale', 'cost_us': 80, 'in': ['x'], 'out': ['y']}," \
    "           {'kind': 'd2h', 'region': {'buffer': 'y', 'bytes': 4000}}]}"

char *json_from(const char *text);
spl_status try_graph(const char *text, spl_graph **graph);
spl_status try_machine(const char *text, spl_machine **machine);
spl_graph *graph_from(const char *text);
spl_machine *machine_from(const char *text);
spl_plan *plan_from(const char *graph_text, spl_options options); /* on IDEAL_MACHINE */

char *graph_text(const spl_graph *graph);
char *machine_text(const spl_machine *machine);
char *plan_text(const spl_plan *plan, spl_format format);
size_t occurrences(const char *text, const char *part);

typedef struct {
    char text[512];
} scratch_path;

/* A path in the folder that each test gets for itself, empty, as its cache. */
scratch_path scratch(const char *name);
size_t scratch_entries(void);
void write_file(const char *path, const char *text);
char *read_file(const char *path);

/* Runs a program, found by PATH, with its standard streams on these descriptors; -1 leaves one as it is.
 * Gives its exit status, or 128 and the signal that ended it. */
int run_program(const char *const *arguments, int input, int output, int errors);

#endif
