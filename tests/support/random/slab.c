#include "support/random/slab.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "support/random/capturer.h"

/* With `at`, the new pages replace those that are there. */
static uint8_t *map_pages(uint8_t *at, size_t bytes)
{
    void *pages = mmap(at, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
    ck_assert(pages != MAP_FAILED);
    return pages;
}

bool slab_can_register(const slab *s)
{
    return s->kind == IN_PAGEABLE || s->kind == IN_REGISTERED;
}

static bool is_on_a_device(const slab *s)
{
    return s->kind >= IN_DEVICE && s->kind < IN_MARKS;
}

static uint8_t *allocate_on(int device, size_t bytes)
{
    gpu_enter(device);
    uint8_t *memory = gpu_alloc(bytes);
    gpu_leave();
    return memory;
}

static uint8_t *allocate(const slab *s)
{
    if (slab_can_register(s))
        return map_pages(NULL, s->bytes);
    if (s->kind == IN_DEVICE)
        return gpu_alloc(s->bytes);
    if (is_on_a_device(s))
        return allocate_on((int)(s->kind - IN_DEVICE), s->bytes);
    if (s->kind != IN_MANAGED)
        return gpu_alloc_pinned(s->bytes);
    CUdeviceptr managed = 0;
    assert_cuda(MemAllocManaged(&managed, s->bytes, CU_MEM_ATTACH_GLOBAL));
    return (uint8_t *)managed; /* NOLINT(performance-no-int-to-ptr) */
}

static void release(const slab *s, uint8_t *memory)
{
    if (slab_can_register(s))
        ck_assert_int_eq(munmap(memory, s->bytes), 0);
    else if (is_on_a_device(s) || s->kind == IN_MANAGED)
        gpu_free(memory);
    else
        gpu_free_pinned(memory);
}

static void set_registered(slab *s, bool registered)
{
    if (registered && !s->registered)
        assert_cuda(MemHostRegister(s->real, s->bytes, 0));
    if (!registered && s->registered)
        assert_cuda(MemHostUnregister(s->real));
    s->registered = registered;
}

void slab_create(slab *s, memory_kind kind, size_t bytes)
{
    *s = (slab){.kind = kind, .bytes = bytes, .model = map_pages(NULL, bytes)};
    s->real = allocate(s);
    s->spare = allocate(s);
    set_registered(s, kind == IN_REGISTERED);
}

void slab_destroy(slab *s)
{
    set_registered(s, false);
    release(s, s->real);
    release(s, s->spare);
    ck_assert_int_eq(munmap(s->model, s->bytes), 0);
}

static void copy_by_gpu(void *to, const void *from, size_t bytes)
{
    relaxed_mode_begin();
    gpu_copy(to, from, bytes);
    relaxed_mode_end();
}

void slab_write(const slab *s)
{
    if (is_on_a_device(s) && s->used)
        copy_by_gpu(s->real, s->model, s->used);
    else
        memcpy(s->real, s->model, s->used);
}

const uint8_t *slab_read(const slab *s, uint8_t *scratch)
{
    if (!is_on_a_device(s) || !s->used)
        return s->real;
    copy_by_gpu(scratch, s->real, s->used);
    return scratch;
}

void slab_reallocate(slab *s, bool moves, bool registered)
{
    relaxed_mode_begin();
    set_registered(s, false);
    if (!slab_can_register(s))
        release(s, s->real);
    uint8_t *fresh = slab_can_register(s) ? map_pages(s->real, s->bytes) : allocate(s);
    s->real = moves ? s->spare : fresh;
    s->spare = moves ? fresh : s->spare;
    set_registered(s, registered);
    relaxed_mode_end();
    slab_write(s);
}
