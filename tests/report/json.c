#include "plans.h"

static const json_t *step_of(const json_t *plan, size_t index)
{
    return json_array_get(json_object_get(plan, "steps"), index);
}

static void assert_key(const json_t *object, const char *key, const char *expected)
{
    char *wanted = json_from(expected);
    char *found = json_dumps(json_object_get(object, key), JSON_ENCODE_ANY);
    ck_assert_pstr_eq(found, wanted);
    free(wanted);
    free(found);
}

START_TEST(a_plan_has_its_times_streams_waits_and_moves)
{
    json_t *plan = parsed(printed(SCALE_GRAPH, (spl_options){0}, SPL_JSON));
    assert_key(plan, "streamplan", "1");
    assert_key(plan, "makespan_us", "4084");
    assert_key(plan, "lower_bound_us", "4084");
    assert_key(plan, "serial_us", "4084");
    assert_key(step_of(plan, 0), "moves",
               "[{'from': {'space': 'host:x', 'at': 0}, 'to': {'space': 'arena', 'at': 0}, 'bytes': 4000000}]");
    assert_key(step_of(plan, 1), "kind", "'kernel'");
    assert_key(step_of(plan, 1), "tasks", "[1]");
    assert_key(step_of(plan, 1), "stream", "'compute 0'");
    assert_key(step_of(plan, 1), "start_us", "4000");
    assert_key(step_of(plan, 1), "end_us", "4080");
    assert_key(step_of(plan, 1), "waits", "[0]");
    json_decref(plan);
}
END_TEST

START_TEST(places_stand_in_the_order_of_the_modes_not_of_the_arguments)
{
    json_t *plan =
        parsed(printed("{'streamplan': 1, 'buffers': [{'name': 'a', 'bytes': 64, 'device': 'external'}],"
                       " 'tasks': [{'kind': 'call', 'out': [{'buffer': 'a', 'offset': 32, 'position': 0}],"
                       "            'in': [{'buffer': 'a', 'bytes': 4, 'rows': 2, 'pitch': 8, 'position': 1}]}]}",
                       (spl_options){0}, SPL_JSON));
    assert_key(step_of(plan, 0), "places",
               "[{'space': 'external:a', 'at': 0, 'pitch': 8}, {'space': 'external:a', 'at': 32}]");
    json_decref(plan);
}
END_TEST

START_TEST(a_measurement_stands_beside_the_prediction)
{
    json_t *plan = parsed(printed_with_measurement(SPL_JSON));
    assert_key(plan, "measured_us", "4580");
    assert_key(step_of(plan, 1), "measured_start_us", "4000");
    assert_key(step_of(plan, 1), "measured_end_us", "4580");
    ck_assert_ptr_null(json_object_get(step_of(plan, 2), "measured_end_us"));
    json_decref(plan);
}
END_TEST

START_TEST(a_space_keeps_its_buffers_name_exactly)
{
    json_t *plan = parsed(printed_with_name("\"a\\b\"\n\x1b\xc2\x9b 名", SPL_JSON));
    const json_t *from = json_object_get(json_array_get(json_object_get(step_of(plan, 0), "moves"), 0), "from");
    ck_assert_pstr_eq(json_string_value(json_object_get(from, "space")), "host:\"a\\b\"\n\x1b\xc2\x9b 名");
    json_decref(plan);
}
END_TEST

START_TEST(resident_data_lies_behind_the_arena_and_keeps_its_alignment)
{
    spl_plan *made = plan_from("{'streamplan': 1, 'buffers': [{'name': 'x', 'bytes': 1000, 'host': 'pinned'}],"
                               " 'tasks': [{'kind': 'h2d', 'region': 'x'}]}",
                               (spl_options){0});
    spl_plan changed = *made;
    const spli_place home = {.at = 8, .memory = SPLI_IN_HOST}, resident = {.at = 264, .memory = SPLI_IN_RESIDENT};
    spli_kept kept = {{.from = home, .to = resident, .bytes = 100, .rows = 1, .planes = 1}, true};
    spli_move owed = {.from = resident, .to = home, .bytes = 50, .rows = 1, .planes = 1};
    changed.kept.at = &kept;
    changed.owed.at = &owed;
    changed.kept.count = changed.owed.count = 1;
    changed.memories.at[SPLI_IN_ARENA].bytes = 1000;
    changed.memories.at[SPLI_IN_RESIDENT].bytes = 512;
    changed.moves.at[0].from.memory = SPLI_IN_SPILL;
    json_t *plan = parsed(plan_text(&changed, SPL_JSON));
    assert_key(plan, "peak_device_bytes", "1536");
    assert_key(plan, "kept",
               "[{'from': {'space': 'host:x', 'at': 8}, 'to': {'space': 'arena', 'at': 1288}, 'bytes': 100,"
               " 'resident': true, 'overwritten': true}]");
    assert_key(plan, "owed",
               "[{'from': {'space': 'arena', 'at': 1288}, 'to': {'space': 'host:x', 'at': 8}, 'bytes': 50}]");
    assert_key(json_array_get(json_object_get(step_of(plan, 0), "moves"), 0), "from", "{'space': 'spill', 'at': 0}");
    json_decref(plan);
    spl_plan_destroy(made);
}
END_TEST

SUITE(resident_data_lies_behind_the_arena_and_keeps_its_alignment, a_plan_has_its_times_streams_waits_and_moves,
      places_stand_in_the_order_of_the_modes_not_of_the_arguments, a_measurement_stands_beside_the_prediction,
      a_space_keeps_its_buffers_name_exactly)
