/* Descriptors travel with their size, so that programs built against older or newer headers keep working. */
#ifndef SPLI_BASE_DESCRIPTOR_H
#define SPLI_BASE_DESCRIPTOR_H

#include <streamplan/streamplan.h>

/* Copies the application's descriptor into ours. Fields that it lacks, or all for NULL, become zero.
 * Fails if it sets a field that this version does not know. `type` names it in that message. */
spl_status spli_read_descriptor(void *ours, size_t our_size, const void *theirs, size_t their_size, const char *type);

#endif
