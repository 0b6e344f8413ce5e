/* A graph or machine file as a tree of JSON values. */
#ifndef SPLI_FILES_DOCUMENT_H
#define SPLI_FILES_DOCUMENT_H

#include <jansson.h>

#include <streamplan/streamplan.h>

#define SPLI_MAX_FILE_BYTES ((size_t)1 << 30)

/* Reads to the end of the file. On success `root` is an object of a version that we know; json_decref() it. */
spl_status spli_read_document(FILE *file, json_t **root);

#endif
