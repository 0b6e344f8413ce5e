/* Copies whose stores bypass the cache, and so need not read their target first: a third of a copy's traffic. */
#ifndef SPLI_BASE_STREAMING_H
#define SPLI_BASE_STREAMING_H

#include <stddef.h>

void spli_stream_bytes(char *to, const char *from, size_t bytes);
/* Must come before another thread or the GPU is told that the bytes are there. */
void spli_fence_streamed_bytes(void);

#endif
