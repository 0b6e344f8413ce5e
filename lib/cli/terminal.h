/* What the command says on standard error. */
#ifndef STREAMPLAN_CLI_TERMINAL_H
#define STREAMPLAN_CLI_TERMINAL_H

/* One line. Control characters, as a path or an argument may hold, become '?'. */
void cli_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* A bar that redraws itself, and goes away at 1. Silent unless standard error is a terminal. */
void cli_show_progress(double done, void *unused);

#endif
