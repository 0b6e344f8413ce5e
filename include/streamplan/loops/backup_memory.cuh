// Part of <streamplan/loops.cuh>: the host memory of a backup. Fresh pages cost more than copying into them, so the
// process keeps one block from call to call.
#pragma once

#include <streamplan/loops/environment.cuh>
#include <streamplan/loops/quiet_calls.cuh>
#include <streamplan/loops/tile.cuh>

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <mutex>
#include <new>
#include <utility>

namespace spl_loops
{

// The machine's, or the container's if that is less.
inline whole host_memory_bytes()
{
    whole least = whole(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
    for (const char *path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"})
        if (FILE *const file = fopen(path, "re")) {
            whole limit = 0;
            least = fscanf(file, "%lld", &limit) == 1 ? smaller(least, limit) : least;
            fclose(file);
        }
    return least;
}

class BackupMemory
{
  public:
    static whole most_bytes()
    {
        static const whole most = environment().backup_bytes ? *environment().backup_bytes : host_memory_bytes() / 8;
        return most;
    }
    static whole most_kept_bytes()
    {
        return environment().backup_bytes.value_or(1 << 30);
    }

    explicit BackupMemory(size_t bytes)
    {
        swap_with_spare();
        is_worth_pinning = block.bytes / 2 <= bytes && bytes <= block.bytes;
        if (block.bytes < bytes)
            allocate(bytes);
    }
    BackupMemory(const BackupMemory &) = delete;
    ~BackupMemory()
    {
        if (whole(block.bytes) <= most_kept_bytes())
            swap_with_spare();
        release();
    }

    char *at() const
    {
        return block.at;
    }

    // True if it is pinned. One call does not earn that back, so a block is pinned when it is needed a second time.
    bool try_pinning()
    {
        if (std::exchange(is_worth_pinning, false) && !block.is_pinned)
            block.is_pinned =
                call_quietly([&] { return cudaHostRegister(block.at, block.bytes, cudaHostRegisterPortable); });
        return block.is_pinned;
    }

  private:
    struct Block {
        char *at;
        size_t bytes;
        bool is_pinned;
    };

    static inline Block spare = {};
    static inline std::mutex spare_lock;
    Block block = {};
    bool is_worth_pinning = false;

    void swap_with_spare()
    {
        const std::lock_guard<std::mutex> held(spare_lock);
        std::swap(block, spare);
    }

    void allocate(size_t bytes)
    {
        release();
        void *const mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (mapped == MAP_FAILED)
            throw std::bad_alloc();
        madvise(mapped, bytes, MADV_HUGEPAGE);
        madvise(mapped, bytes, MADV_WIPEONFORK); // a fork would copy pinned pages at once
        block = {static_cast<char *>(mapped), bytes, false};
    }

    void release()
    {
        if (block.is_pinned)
            call_quietly([&] { return cudaHostUnregister(block.at); });
        if (block.at)
            munmap(block.at, block.bytes);
        block = {};
    }
};

} // namespace spl_loops
