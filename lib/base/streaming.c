#include "base/streaming.h"

#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { LINE_BYTES = 64, PREFETCH_BYTES = 8192 };

void spli_stream_bytes(char *to, const char *from, size_t bytes)
{
    size_t done = 0;
#ifdef __SSE2__
    done = bytes < LINE_BYTES ? bytes : -(uintptr_t)to % LINE_BYTES;
    memcpy(to, from, done);
    for (; done + LINE_BYTES <= bytes; done += LINE_BYTES) {
        /* The processor's own prefetching stops at the end of each page. */
        if (done + PREFETCH_BYTES < bytes)
            _mm_prefetch(from + done + PREFETCH_BYTES, _MM_HINT_T1);
        const __m128i *source = (const __m128i *)(from + done);
        __m128i *target = (__m128i *)(to + done);
        const __m128i first = _mm_loadu_si128(source);
        const __m128i second = _mm_loadu_si128(source + 1);
        const __m128i third = _mm_loadu_si128(source + 2);
        const __m128i fourth = _mm_loadu_si128(source + 3);
        _mm_stream_si128(target, first);
        _mm_stream_si128(target + 1, second);
        _mm_stream_si128(target + 2, third);
        _mm_stream_si128(target + 3, fourth);
    }
#endif
    memcpy(to + done, from + done, bytes - done);
}

void spli_fence_streamed_bytes(void)
{
#ifdef __SSE2__
    _mm_sfence();
#endif
}
