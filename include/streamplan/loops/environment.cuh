// Part of <streamplan/loops.cuh>: the STREAMPLAN_LOOPS variables, which are read once.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <optional>

namespace spl_loops
{

struct Environment {
    bool never, always, dry_run, log;
    size_t tiles;
    std::optional<long long> backup_bytes;

    bool ignores_costs() const
    {
        return always || dry_run;
    }
};

inline bool variable_is(const char *name, const char *value)
{
    return getenv(name) && !strcmp(getenv(name), value);
}

// A variable that holds no count is taken as unset.
inline std::optional<long long> count_in(const char *name, long long unit, bool log)
{
    const char *const text = getenv(name);
    if (!text || !*text)
        return {};
    char *end = nullptr;
    const long long count = strtoll(text, &end, 10), most = 1LL << 40;
    if (end != text && !end[strspn(end, " \t\r\n")] && count >= 0)
        return (count < most ? count : most) * unit;
    if (log)
        fprintf(stderr, "streamplan-loops: %s is ignored, since '%s' is no count\n", name, text);
    return {};
}

inline const Environment &environment()
{
    static const Environment known = [] {
        const bool log = variable_is("STREAMPLAN_LOOPS_LOG", "1");
        return Environment{variable_is("STREAMPLAN_LOOPS", "cpu"),
                           variable_is("STREAMPLAN_LOOPS", "gpu"),
                           variable_is("STREAMPLAN_LOOPS", "dry-run"),
                           log,
                           size_t(count_in("STREAMPLAN_LOOPS_TILES", 1, log).value_or(0)),
                           count_in("STREAMPLAN_LOOPS_BACKUP_MIB", 1 << 20, log)};
    }();
    return known;
}

} // namespace spl_loops
