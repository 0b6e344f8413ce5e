// Part of <streamplan/loops.cuh>: the host memory of a backup. Fresh pages cost more than copying into them, so the
// process keeps its blocks from call to call: one for each of the calls that have run at once.
#pragma once

#include <streamplan/loops/environment.cuh>
#include <streamplan/loops/quiet_calls.cuh>
#include <streamplan/loops/tile.cuh>

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <iterator>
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
        return environment().backup_bytes.value_or(smaller(most_bytes(), whole(1) << 30));
    }

    explicit BackupMemory(whole bytes) : block(take_spare())
    {
        is_worth_pinning = block.bytes / 2 <= bytes && bytes <= block.bytes;
        if (block.bytes < bytes) // with room to spare, or an array that grows would need a new one for each size
            allocate(larger(bytes, smaller(block.bytes + block.bytes / 2, most_kept_bytes())));
    }
    BackupMemory(const BackupMemory &) = delete;
    ~BackupMemory()
    {
        if (!keep_as_spare(block))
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
                call_quietly([&] { return cudaHostRegister(block.at, size_t(block.bytes), cudaHostRegisterPortable); });
        return block.is_pinned;
    }

  private:
    struct Block {
        char *at;
        whole bytes;
        bool is_pinned;
    };

    // No vector, which exit() would destroy while nests may still run.
    static inline Block spares[64];
    static inline size_t spare_count = 0;
    static inline std::mutex spares_lock;
    Block block;
    bool is_worth_pinning = false;

    static Block take_spare()
    {
        const std::lock_guard<std::mutex> held(spares_lock);
        return spare_count ? spares[--spare_count] : Block{};
    }

    static bool keep_as_spare(Block used)
    {
        const std::lock_guard<std::mutex> held(spares_lock);
        whole bytes = used.bytes;
        for (size_t i = 0; i < spare_count; i++)
            bytes += spares[i].bytes;
        if (spare_count == std::size(spares) || bytes > most_kept_bytes())
            return false;
        spares[spare_count++] = used;
        return true;
    }

    void allocate(whole bytes)
    {
        release();
        void *const mapped = mmap(nullptr, size_t(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (mapped == MAP_FAILED)
            throw std::bad_alloc();
        madvise(mapped, size_t(bytes), MADV_HUGEPAGE);
        madvise(mapped, size_t(bytes), MADV_WIPEONFORK); // a fork would copy pinned pages at once
        block = {static_cast<char *>(mapped), bytes, false};
    }

    void release()
    {
        if (block.is_pinned)
            call_quietly([&] { return cudaHostUnregister(block.at); });
        if (block.at)
            munmap(block.at, size_t(block.bytes));
        block = {};
    }
};

} // namespace spl_loops
