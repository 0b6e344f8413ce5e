#include "plans.h"

static size_t count_events(const json_t *trace, const char *phase, int process)
{
    const json_t *events = json_object_get(trace, "traceEvents");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        count += !strcmp(json_string_value(json_object_get(event, "ph")), phase) &&
                 json_integer_value(json_object_get(event, "pid")) == process;
    }
    return count;
}

START_TEST(steps_are_slices_waits_are_flows_and_memory_is_a_counter)
{
    char *text = printed_with_measurement(SPL_TRACE);
    ck_assert_ptr_nonnull(strstr(text, "\"pid\": 2, \"tid\": 2, \"ts\": 4000, \"dur\": 580, \"cat\": \"kernel\""));
    json_t *trace = parsed(text);
    ck_assert_uint_eq(count_events(trace, "X", 1), 3);
    ck_assert_uint_eq(count_events(trace, "X", 2), 2);
    ck_assert_uint_eq(count_events(trace, "s", 1), 2);
    ck_assert_uint_eq(count_events(trace, "f", 1), 2);
    ck_assert_uint_ge(count_events(trace, "C", 1), 2);
    json_decref(trace);
}
END_TEST

SUITE(steps_are_slices_waits_are_flows_and_memory_is_a_counter)
