/* Saving to a path, so that nobody ever finds half a file there. */
#ifndef SPLI_FILES_SAVE_H
#define SPLI_FILES_SAVE_H

#include <streamplan/streamplan.h>

typedef spl_status spli_writer(const void *subject, FILE *file);

/* A regular file is replaced in one move and keeps its permissions; after a failure it is as it was.
 * Symbolic links are followed. Devices, pipes and open descriptors (/dev/stdout) are written in place.
 * The error names the path. */
spl_status spli_save_file(const char *path, spli_writer *writer, const void *subject);

#endif
