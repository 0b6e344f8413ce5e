#include "files/document.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "files/fields.h"
#include "files/output.h"
#include "graph/program.h"

enum { FIRST_READ_BYTES = 1 << 16, COUNTED_DEPTH = 8, LONGEST_ESCAPE = 6 };

typedef SPLI_ARRAY(char) bytes;

static spl_status too_large(void)
{
    return spli_fail(SPL_LIMIT, "the file is larger than the limit of 1 GiB");
}

/* The caller frees the text, also after a failure. */
static spl_status read_all(FILE *file, bytes *text)
{
    struct stat about;
    if (!fstat(fileno(file), &about) && S_ISREG(about.st_mode) &&
        about.st_size - ftello(file) > (off_t)SPLI_MAX_FILE_BYTES)
        return too_large();
    while (text->count == text->capacity && text->count < SPLI_MAX_FILE_BYTES) {
        if (!spli_reserve(text, FIRST_READ_BYTES)) /* doubles it, and so meets the limit exactly */
            return SPL_NO_MEMORY;
        text->count += fread(text->at + text->count, 1, text->capacity - text->count, file);
    }
    if (ferror(file))
        return spli_fail(SPL_IO, "cannot read: %m");
    return text->count == SPLI_MAX_FILE_BYTES && getc(file) != EOF ? too_large() : SPL_OK;
}

/* The tree takes about twenty times the file's memory, so lists and names that are past their limits must be refused
 * before it is built. Whether the text is JSON is left to the parser. */
static spl_status check_limits(const char *text, size_t size)
{
    size_t commas[COUNTED_DEPTH] = {0};
    size_t depth = 0;
    size_t line = 1;
    for (size_t at = 0; at < size; at++) {
        const char c = text[at];
        if (c == '"') {
            const size_t last = at + (size_t)LONGEST_ESCAPE * SPLI_MAX_NAME_BYTES + 1;
            for (at++; at < size && text[at] != '"'; at += text[at] == '\\' ? 2 : 1) {
                if (text[at] == '\n')
                    return SPL_OK; /* the parser stops here at the latest */
                if (at > last)
                    return spli_fail(SPL_LIMIT, "line %zu: a name is longer than the limit of %d bytes", line,
                                     SPLI_MAX_NAME_BYTES);
            }
        } else if (c == '[' || c == '{') {
            if (++depth < COUNTED_DEPTH)
                commas[depth] = 0;
        } else if (c == ']' || c == '}') {
            depth -= depth > 0;
        } else if (c == ',' && depth < COUNTED_DEPTH && ++commas[depth] >= SPLI_MAX_TASKS) {
            return spli_fail(SPL_LIMIT, "line %zu: a list is longer than the limit of %d tasks or buffers", line,
                             SPLI_MAX_TASKS);
        }
        line += c == '\n';
    }
    return SPL_OK;
}

static spl_status parse(const char *text, size_t size, json_t **root)
{
    json_error_t error;
    locale_t theirs = spli_enter_c_locale();
    if (!theirs)
        return spli_no_memory();
    errno = 0;
    *root = json_loadb(text, size, JSON_REJECT_DUPLICATES, &error);
    const bool out_of_memory = errno == ENOMEM; /* Jansson reports most of these as syntax errors, or not at all */
    spli_leave_c_locale(theirs);
    if (out_of_memory && !*root)
        return spli_no_memory();
    if (*root)
        return SPL_OK;
    if (!size)
        return spli_fail(SPL_INVALID, "line 1, column 1: the file is empty");
    const enum json_error_code code = json_error_code(&error);
    const bool encoding = code == json_error_invalid_utf8 || memchr(text, 0, size);
    return spli_fail(SPL_INVALID, "line %d, column %d: %s%s", error.line, error.column,
                     code == json_error_null_character ? "text cannot hold \\u0000" : error.text,
                     encoding ? "; the file must be JSON in UTF-8" : "");
}

static spl_status check_version(const json_t *root)
{
    if (!json_is_object(root) || !json_object_get(root, "streamplan"))
        return spli_fail(SPL_INVALID, "this is no streamplan file: it must be an object with the key 'streamplan', "
                                      "as in {\"streamplan\": 1, ...}");
    spli_fields fields = {.object = root};
    const int64_t version = spli_whole(&fields, "streamplan", 1, INT64_MAX, 0);
    if (fields.status == SPL_OK && version > SPLI_FILE_VERSION)
        return spli_fail(SPL_INVALID,
                         "key 'streamplan': the file is in format version %lld, from a newer streamplan; "
                         "this one reads version %d, so update it",
                         (long long)version, SPLI_FILE_VERSION);
    return fields.status;
}

spl_status spli_read_document(FILE *file, json_t **root)
{
    static const char mark[3] = {'\xEF', '\xBB', '\xBF'};
    bytes text = {0};
    *root = NULL;
    spl_status status = read_all(file, &text);
    if (status == SPL_OK)
        status = check_limits(text.at, text.count);
    if (status == SPL_OK) {
        const size_t skip = text.count >= sizeof mark && !memcmp(text.at, mark, sizeof mark) ? sizeof mark : 0;
        status = parse(text.at + skip, text.count - skip, root);
    }
    free(text.at);
    if (status == SPL_OK)
        status = check_version(*root);
    if (status != SPL_OK) {
        json_decref(*root);
        *root = NULL;
    }
    return status;
}
