/* Writing text to the application's stream: numbers in the C locale, and the first failure kept until the end. */
#ifndef SPLI_FILES_OUTPUT_H
#define SPLI_FILES_OUTPUT_H

#include <locale.h>
#include <stdbool.h>

#include <streamplan/streamplan.h>

enum { SPLI_FILE_VERSION = 1 };

typedef struct {
    FILE *file;
    locale_t their_locale;
    int error; /* the errno of the first failure, after which nothing more is written */
} spli_output;

/* Puts this thread in the C locale. Returns the locale to go back to, or 0 when memory runs out. */
locale_t spli_enter_c_locale(void);
void spli_leave_c_locale(locale_t theirs);

/* After a success, end with spli_output_close(), which flushes the file but leaves it open. */
spl_status spli_output_open(spli_output *out, FILE *file);
spl_status spli_output_close(spli_output *out);

void spli_put(spli_output *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* `prefix` and then `text`, as one JSON string. Bytes that are not UTF-8 become '?'. */
void spli_put_json_string(spli_output *out, const char *prefix, const char *text);
/* In few digits, yet so that reading it gives the same double. */
void spli_put_real(spli_output *out, double value);
void spli_put_microseconds(spli_output *out, int64_t ns); /* exactly; `ns` is not negative */
/* A further member of an object, whose key is `name` and "_us". */
void spli_put_json_time(spli_output *out, const char *name, int64_t ns);

/* Overwrites with '?' the bytes that are not UTF-8. */
void spli_mend_utf8(char *text);

#endif
