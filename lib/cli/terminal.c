#include "cli/terminal.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool on_terminal(void)
{
    const char *kind = getenv("TERM");
    return isatty(STDERR_FILENO) && kind && strcmp(kind, "dumb") != 0;
}

void cli_complain(const char *format, ...)
{
    unsigned char message[4096];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf((char *)message, sizeof message, format, arguments);
    va_end(arguments);
    for (unsigned char *c = message; *c; c++) {
        if (c[0] == 0xC2 && c[1] >= 0x80 && c[1] < 0xA0)
            c[0] = c[1] = '?';
        else if (*c < ' ' || *c == 0x7F)
            *c = '?';
    }
    const char *refusal = getenv("NO_COLOR");
    const bool colour = on_terminal() && !(refusal && *refusal);
    (void)fprintf(stderr, "%s %s\n", colour ? "\033[1;31mstreamplan:\033[0m" : "streamplan:", (char *)message);
}

void cli_show_progress(double done, void *unused)
{
    static const char bar[] = "##############################";
    const int width = (int)sizeof bar - 1;
    (void)unused;
    if (!on_terminal())
        return;
    if (done < 1)
        (void)fprintf(stderr, "\rmeasuring [%-*.*s] %2.0f%%", width, (int)(done * width), bar, done * 99);
    else
        (void)fputs("\r\033[K", stderr);
}
