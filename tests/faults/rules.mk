# The library's allocations and threads go through wrap.c, which counts them and can fail any one.
WRAPPED := malloc calloc realloc aligned_alloc posix_memalign strdup free pthread_create
$(BUILD)/tests/faults-suite: private LIBS += $(WRAPPED:%=-Wl,--wrap=%)
