#include "files/fields.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "files/output.h"
#include "graph/program.h"

enum { LONGEST_WORD = 40, HASH_DIGITS = 16 };

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* The edit distance, blind to case, where swapping two neighbours is one edit. */
static int64_t edit_distance(const char *a, int64_t a_length, const char *b, int64_t b_length)
{
    int64_t edits[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (int64_t i = 0; i <= a_length; i++) {
        for (int64_t j = 0; j <= b_length; j++) {
            int64_t best = i + j;
            if (i && j)
                best = spli_min(spli_min(edits[i - 1][j], edits[i][j - 1]) + 1,
                                edits[i - 1][j - 1] + (lower(a[i - 1]) != lower(b[j - 1])));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = spli_min(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return edits[a_length][b_length];
}

size_t spli_typing_distance(const char *typed, const char *meant)
{
    const int64_t typed_length = (int64_t)strlen(typed);
    const int64_t meant_length = (int64_t)strlen(meant);
    const int64_t shorter = spli_min(typed_length, meant_length);
    if (typed_length > LONGEST_WORD || meant_length > LONGEST_WORD)
        return SIZE_MAX;
    const int64_t distance = edit_distance(typed, typed_length, meant, meant_length);
    const bool cut_short = shorter >= 3 && !strncmp(typed, meant, (size_t)shorter); /* "cost" for "cost_us" */
    return cut_short || distance <= (shorter + 1) / 3 ? (size_t)distance : SIZE_MAX;
}

spli_hint spli_suggest(const char *typed, const char *const *words)
{
    spli_hint hint = {"use one of"};
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (size_t i = 0; words[i]; i++) {
        const size_t distance = spli_typing_distance(typed, words[i]);
        if (distance < least) {
            least = distance;
            nearest = words[i];
        }
        const size_t length = strlen(hint.text);
        (void)snprintf(hint.text + length, sizeof hint.text - length, "%s %s", i ? "," : "", words[i]);
    }
    if (nearest)
        (void)snprintf(hint.text, sizeof hint.text, "did you mean '%s'?", nearest);
    return hint;
}

static int index_of(const char *word, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (!strcmp(word, words[i]))
            return i;
    return -1;
}

/* A value as a message shows it. */
static spli_hint shown(const json_t *value)
{
    spli_hint words;
    if (json_is_string(value))
        (void)snprintf(words.text, sizeof words.text, "the text \"%.60s\"", json_string_value(value));
    else if (json_is_integer(value))
        (void)snprintf(words.text, sizeof words.text, "%lld", json_integer_value(value));
    else if (json_is_real(value))
        (void)snprintf(words.text, sizeof words.text, "%.15g", json_real_value(value));
    else if (json_is_boolean(value))
        (void)snprintf(words.text, sizeof words.text, "%s", json_is_true(value) ? "true" : "false");
    else if (json_is_null(value))
        (void)snprintf(words.text, sizeof words.text, "null");
    else
        (void)snprintf(words.text, sizeof words.text, "%s", json_is_array(value) ? "a list" : "an object");
    return words;
}

spli_fields spli_fields_of(const json_t *value, const char *const *keys)
{
    if (!json_is_object(value))
        return (spli_fields){.status = spli_fail(SPL_INVALID, "expected an object, not %s", shown(value).text)};
    json_t *object = (json_t *)value; /* Jansson has no iterator for a constant object */
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *key = json_object_iter_key(at);
        if (index_of(key, keys) < 0)
            return (spli_fields){
                .status = spli_fail(SPL_INVALID, "unknown key '%.100s'; %s", key, spli_suggest(key, keys).text)};
    }
    return (spli_fields){.object = value};
}

void spli_fields_fail(spli_fields *fields, spl_status status, const char *key, const char *format, ...)
{
    char cause[SPLI_MESSAGE_BYTES];
    if (fields->status != SPL_OK)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    fields->status = spli_fail(status, "key '%s': %s", key, cause);
}

void spli_fields_adopt(spli_fields *fields, const char *key, spl_status status)
{
    if (status != SPL_OK)
        spli_fields_fail(fields, status, key, "%s", spl_error());
}

const json_t *spli_field(const spli_fields *fields, const char *key)
{
    return fields->status == SPL_OK ? json_object_get(fields->object, key) : NULL;
}

void spli_require(spli_fields *fields, const char *key)
{
    if (fields->status == SPL_OK && !spli_field(fields, key))
        fields->status = spli_fail(SPL_INVALID, "the key '%s' is missing", key);
}

int64_t spli_whole_value(spli_fields *fields, const char *key, const json_t *value, int64_t least, int64_t most)
{
    const double real = json_number_value(value);
    const bool fits = json_is_integer(value) || fabs(real) < 0x1p63;
    const int64_t whole = json_is_integer(value) ? json_integer_value(value) : fits ? (int64_t)real : 0;
    if (!json_is_number(value) || real != floor(real))
        spli_fields_fail(fields, SPL_INVALID, key, "expected a whole number, not %s", shown(value).text);
    else if (fits ? whole < least : real < 0)
        spli_fields_fail(fields, SPL_INVALID, key, "%s is too small; the least is %lld", shown(value).text,
                         (long long)least);
    else if (!fits || whole > most)
        spli_fields_fail(fields, most >= SPLI_MAX_BYTES ? SPL_LIMIT : SPL_INVALID, key, "%s is over the limit of %lld",
                         shown(value).text, (long long)most);
    return fields->status == SPL_OK ? whole : least;
}

int64_t spli_whole(spli_fields *fields, const char *key, int64_t least, int64_t most, int64_t absent)
{
    const json_t *value = spli_field(fields, key);
    return value ? spli_whole_value(fields, key, value, least, most) : absent;
}

double spli_real(spli_fields *fields, const char *key, double least, double most, double absent)
{
    const json_t *value = spli_field(fields, key);
    if (!value)
        return absent;
    const double real = json_number_value(value);
    if (!json_is_number(value))
        spli_fields_fail(fields, SPL_INVALID, key, "expected a number, not %s", shown(value).text);
    else if (real < least)
        spli_fields_fail(fields, SPL_INVALID, key, "%s is too small; the least is %g", shown(value).text, least);
    else if (real > most)
        spli_fields_fail(fields, SPL_LIMIT, key, "%s is over the limit of %g", shown(value).text, most);
    return fields->status == SPL_OK ? real + 0.0 : absent; /* the sum turns -0 into 0 */
}

uint64_t spli_hash(spli_fields *fields, const char *key, uint64_t absent)
{
    const json_t *value = spli_field(fields, key);
    const char *digits = json_string_value(value);
    if (digits && strlen(digits) == HASH_DIGITS && strspn(digits, "0123456789abcdefABCDEF") == HASH_DIGITS)
        return strtoull(digits, NULL, 16);
    if (value)
        spli_fields_fail(fields, SPL_INVALID, key, "expected %d hexadecimal digits in quotes, not %s", HASH_DIGITS,
                         shown(value).text);
    return absent;
}

int spli_choice(spli_fields *fields, const char *key, const char *const *words, int absent)
{
    const json_t *value = spli_field(fields, key);
    const char *word = json_is_string(value) ? json_string_value(value) : "";
    const int index = index_of(word, words);
    if (value && index < 0)
        spli_fields_fail(fields, SPL_INVALID, key, "it cannot be %s; %s", shown(value).text,
                         spli_suggest(word, words).text);
    return index < 0 ? absent : index;
}

bool spli_flag(spli_fields *fields, const char *key)
{
    const json_t *value = spli_field(fields, key);
    if (value && !json_is_boolean(value))
        spli_fields_fail(fields, SPL_INVALID, key, "expected true or false, not %s", shown(value).text);
    return json_is_true(value);
}

const char *spli_text(spli_fields *fields, const char *key, size_t most_bytes)
{
    const json_t *value = spli_field(fields, key);
    if (value && !json_is_string(value))
        spli_fields_fail(fields, SPL_INVALID, key, "expected text in quotes, not %s", shown(value).text);
    else if (json_string_length(value) > most_bytes)
        spli_fields_fail(fields, SPL_LIMIT, key, "it is longer than the limit of %zu bytes", most_bytes);
    return json_string_value(spli_field(fields, key));
}

const json_t *spli_list(spli_fields *fields, const char *key)
{
    const json_t *value = spli_field(fields, key);
    if (value && !json_is_array(value))
        spli_fields_fail(fields, SPL_INVALID, key, "expected a list in [ ], not %s", shown(value).text);
    return spli_field(fields, key);
}
