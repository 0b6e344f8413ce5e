/* Runs the cases whose names start with the argument. Each call is announced on standard error too, so that the
 * translation's log can be told apart by case. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "case.h"

enum { MOST_CASES = 4096 };

static struct {
    const char *name;
    case_function *function;
} cases[MOST_CASES];
static size_t case_count;

static struct {
    float reals[3][ROOM];
    int integers[ROOM];
    double result;
} data, initial;

void add_case(const char *name, case_function *function)
{
    if (case_count == MOST_CASES)
        abort();
    cases[case_count].name = name;
    cases[case_count++].function = function;
}

void *before_guard_page(size_t bytes)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), room = (bytes / page + 1) * page;
    char *at = mmap(NULL, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (at == MAP_FAILED || mprotect(at + room, page, PROT_NONE))
        abort();
    return memset(at + room - bytes, 1, bytes);
}

/* CPUs and GPUs give a NaN different bits. */
static unsigned long long hash_of_data(void)
{
    unsigned long long hash = 0;
    for (size_t i = 0; i < ROOM; i++) {
        for (size_t array = 0; array < 3; array++) {
            uint32_t bits = 0;
            if (data.reals[array][i] == data.reals[array][i])
                memcpy(&bits, &data.reals[array][i], sizeof bits);
            hash = (hash ^ bits ^ hash >> 32) * 0x100000001B3ULL;
        }
        hash += (unsigned)data.integers[i];
    }
    return hash;
}

int main(int argc, char **argv)
{
    static const int sizes[][2] = {{0, 0}, {1, 1}, {2, 5}, {0, 3}, {7, 3}, {16, 16}, {33, 70}, {61, 37}};
    const char *prefix = argc > 1 ? argv[1] : "";
    unsigned seed = 1;
    for (size_t i = 0; i < ROOM; i++) {
        for (size_t array = 0; array < 3; array++)
            initial.reals[array][i] = (float)((seed = seed * 1664525U + 1013904223U) >> 8) / (1 << 23) - 1;
        initial.integers[i] = (int)(seed >> 20 & 255) - 100;
    }
    for (size_t i = 0; i < case_count; i++)
        for (size_t size = 0; !strncmp(cases[i].name, prefix, strlen(prefix)) && size < sizeof sizes / sizeof *sizes;
             size++) {
            fprintf(stderr, "case %s\n", cases[i].name);
            data = initial;
            data.result =
                cases[i].function(sizes[size][0], sizes[size][1], data.reals[0] + ROOM / 4, data.reals[1] + ROOM / 4,
                                  data.reals[2] + ROOM / 4, data.integers + ROOM / 4);
            printf("%s %d %d: %016llx %a\n", cases[i].name, sizes[size][0], sizes[size][1], hash_of_data(),
                   data.result == data.result ? data.result : 0);
        }
}
