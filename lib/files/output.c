#include "files/output.h"

#include <errno.h>
#include <jansson.h>
#include <stdarg.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "graph/program.h"

locale_t spli_enter_c_locale(void)
{
    locale_t c = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return c ? uselocale(c) : (locale_t)0;
}

void spli_leave_c_locale(locale_t theirs)
{
    freelocale(uselocale(theirs));
}

spl_status spli_output_open(spli_output *out, FILE *file)
{
    if (!file)
        return spli_fail(SPL_INVALID, "the FILE to write to is NULL; check that fopen() succeeded");
    *out = (spli_output){.file = file, .their_locale = spli_enter_c_locale()};
    return out->their_locale ? SPL_OK : spli_no_memory();
}

spl_status spli_output_close(spli_output *out)
{
    errno = 0;
    if (!out->error && fflush(out->file))
        out->error = errno ? errno : EIO;
    spli_leave_c_locale(out->their_locale);
    if (out->error == ENOMEM)
        return spli_no_memory();
    errno = out->error;
    return out->error ? spli_fail(SPL_IO, "cannot write: %m") : SPL_OK;
}

void spli_put(spli_output *out, const char *format, ...)
{
    if (out->error)
        return;
    va_list arguments;
    va_start(arguments, format);
    errno = 0;
    if (vfprintf(out->file, format, arguments) < 0)
        out->error = errno ? errno : EIO;
    va_end(arguments);
}

void spli_mend_utf8(char *text)
{
    while (*text) {
        uint32_t code_point;
        const size_t length = spli_utf8_next(text, &code_point);
        if (!length)
            *text = '?';
        text += length ? length : 1;
    }
}

/* DEL is the one control that Jansson never escapes. */
static int put_bytes(const char *bytes, size_t count, void *out)
{
    for (const char *del = NULL; (del = memchr(bytes, 0x7F, count)) != NULL; bytes = del + 1) {
        spli_put(out, "%.*s\\u007F", (int)(del - bytes), bytes);
        count -= (size_t)(del + 1 - bytes);
    }
    spli_put(out, "%.*s", (int)count, bytes);
    return 0;
}

void spli_put_json_string(spli_output *out, const char *prefix, const char *text)
{
    char whole[SPLI_MAX_NAME_BYTES + 64];
    char printable[sizeof whole];
    if (out->error)
        return;
    (void)snprintf(whole, sizeof whole, "%s%s", prefix, text);
    spli_mend_utf8(whole);
    memcpy(printable, whole, strlen(whole) + 1);
    spli_make_printable(printable);
    /* JSON lets some characters stand that a terminal acts on. Only strings that have one pay with their legibility. */
    const size_t flags = JSON_ENCODE_ANY | (strcmp(whole, printable) ? JSON_ENSURE_ASCII : 0);
    json_t *string = json_string_nocheck(whole);
    if (!string || json_dump_callback(string, put_bytes, out, flags))
        out->error = ENOMEM;
    json_decref(string);
}

void spli_put_real(spli_output *out, double value)
{
    char text[32];
    (void)snprintf(text, sizeof text, "%.15g", value);
    spli_put(out, "%.*g", strtod(text, NULL) == value ? 15 : 17, value);
}

void spli_put_microseconds(spli_output *out, int64_t ns)
{
    if (ns % 1000)
        spli_put(out, "%lld.%03lld", (long long)ns / 1000, (long long)ns % 1000);
    else
        spli_put(out, "%lld", (long long)ns / 1000);
}

void spli_put_json_time(spli_output *out, const char *name, int64_t ns)
{
    spli_put(out, ", \"%s_us\": ", name);
    spli_put_microseconds(out, ns);
}
