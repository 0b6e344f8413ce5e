/* The keys of one JSON object, as checked values. The first failure sticks: later calls do nothing and give their
 * fallback, so a reader takes all its keys and then looks at `status` once. Messages name the key; the caller
 * adds whose key it is. */
#ifndef SPLI_FILES_FIELDS_H
#define SPLI_FILES_FIELDS_H

#include <jansson.h>
#include <stdbool.h>

#include <streamplan/streamplan.h>

typedef struct {
    const json_t *object;
    spl_status status;
} spli_fields;

/* Fails unless the value is an object whose keys are all among `keys`, which ends with NULL. */
spli_fields spli_fields_of(const json_t *value, const char *const *keys);
void spli_fields_fail(spli_fields *fields, spl_status status, const char *key, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
/* Takes on the outcome of reading the value of `key`. */
void spli_fields_adopt(spli_fields *fields, const char *key, spl_status status);

const json_t *spli_field(const spli_fields *fields, const char *key); /* NULL if absent, or after a failure */
void spli_require(spli_fields *fields, const char *key);

/* These give `absent` for a key that is left out. */
int64_t spli_whole(spli_fields *fields, const char *key, int64_t least, int64_t most, int64_t absent);
double spli_real(spli_fields *fields, const char *key, double least, double most, double absent);
uint64_t spli_hash(spli_fields *fields, const char *key, uint64_t absent);                   /* 16 hexadecimal digits */
int spli_choice(spli_fields *fields, const char *key, const char *const *words, int absent); /* its index in `words` */
bool spli_flag(spli_fields *fields, const char *key);
const char *spli_text(spli_fields *fields, const char *key, size_t most_bytes); /* NULL if left out */
const json_t *spli_list(spli_fields *fields, const char *key);                  /* NULL if left out */

/* A value that lies under `key` but is not that key's own, such as a member of a list. */
int64_t spli_whole_value(spli_fields *fields, const char *key, const json_t *value, int64_t least, int64_t most);

/* How many slips of the keyboard lie between two words; SIZE_MAX if they are not alike. */
size_t spli_typing_distance(const char *typed, const char *meant);

/* "did you mean 'x'?" if one of the words, which end with NULL, is close; else a list of them. */
typedef struct {
    char text[400];
} spli_hint;
spli_hint spli_suggest(const char *typed, const char *const *words);

#endif
