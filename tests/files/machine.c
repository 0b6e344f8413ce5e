#include "machine/machine.h"
#include "support/texts.h"

START_TEST(every_field_of_every_built_in_survives_a_file)
{
    for (size_t i = 0; spl_machine_builtin(i); i++) {
        spl_machine *machine;
        spl_machine *loaded;
        assert_ok(spl_machine_load(spl_machine_builtin(i), &machine));
        machine->host_gb_per_s = machine->peer.gb_per_s = 7;
        /* So that a field that files lack cannot hide behind the default machine's value. */
        for (size_t at = offsetof(spl_machine, sms); at < offsetof(spl_machine, learned); at += sizeof(double))
            ((unsigned char *)machine)[at] += 2;
        assert_ok(spl_machine_save_file(machine, scratch("machine.json").text));
        assert_ok(spl_machine_load(scratch("machine.json").text, &loaded));
        ck_assert_str_eq(spl_machine_name(loaded), spl_machine_builtin(i));
        ck_assert_str_eq(spl_machine_source(loaded), spl_machine_source(machine));
        ck_assert_mem_eq(&loaded->sms, &machine->sms, offsetof(spl_machine, learned) - offsetof(spl_machine, sms));
        spl_machine_destroy(machine);
        spl_machine_destroy(loaded);
    }
}
END_TEST

START_TEST(a_key_left_out_takes_the_default_machines_value)
{
    const spl_machine *usual = spli_builtin_machine(NULL);
    spl_machine *machine =
        machine_from("{'streamplan': 1, 'sms': 8, 'h2d': {'gb_per_s': 3}, 'overheads': {'wait_us': 0}}");
    ck_assert_int_eq(machine->sms, 8);
    ck_assert_int_eq(machine->memory_bytes, usual->memory_bytes);
    ck_assert_double_eq(machine->h2d.latency_us, usual->h2d.latency_us);
    ck_assert_double_eq(machine->h2d.duplex_gb_per_s, 3);
    ck_assert_double_eq(machine->overheads.wait_us, 0);
    ck_assert_double_eq(machine->overheads.launch_us, usual->overheads.launch_us);
    ck_assert_str_eq(machine->source, "from a machine file");
    spl_machine_destroy(machine);
}
END_TEST

START_TEST(the_rate_of_16_bit_products_is_derived_unless_given)
{
    static const struct {
        const char *keys;
        double half_gflops;
    } cases[] = {{"'gflops': 1000, 'half_gflops': 5000", 5000},
                 {"'name': 'slow link'", 989000},
                 {"'name': 'NVIDIA A100-PCIE-40GB', 'gflops': 9750", 156000},
                 {"'name': 'A30', 'gflops': 1000, 'shared_bytes_per_sm': 167936", 8000},
                 {"'name': 'RTX 4070', 'gflops': 1000, 'shared_bytes_per_sm': 102400", 2000},
                 {"'name': 'RTX 2080', 'gflops': 1000, 'shared_bytes_per_sm': 65536, 'threads_per_sm': 1024", 4000},
                 {"'name': 'GTX 1080', 'gflops': 1000, 'shared_bytes_per_sm': 98304", 1000}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char text[256];
        snprintf(text, sizeof text, "{'streamplan': 1, %s}", cases[i].keys);
        spl_machine *machine = machine_from(text);
        ck_assert_double_eq(spl_machine_figure(machine, SPL_FIGURE_HALF_GFLOPS), cases[i].half_gflops);
        char *saved = machine_text(machine);
        ck_assert_int_eq(strstr(saved, "half_gflops") != NULL, i == 0);
        free(saved);
        spl_machine_destroy(machine);
    }
}
END_TEST

START_TEST(a_faulty_machine_is_named_with_its_key)
{
    static const char *const cases[][2] = {
        {"'smss': 1", "unknown key 'smss'; did you mean 'sms'?"},
        {"'sms': 0", "key 'sms': 0 is too small"},
        {"'h2d': 12", "key 'h2d': expected an object"},
        {"'d2h': {'gb_per_s': 0}", "key 'd2h': key 'gb_per_s': 0 is too small"},
        {"'d2h': {'gb_per_s': 1, 'duplex_gb_per_s': 2}", "cannot be more than gb_per_s"},
        {"'overheads': 'all'", "key 'overheads': expected \"none\""},
        {"'overheads': {'launch': 1}", "did you mean 'launch_us'?"},
        {"'learned': [{'cost_us': 1}]", "key 'learned': entry 0: the key 'identity' is missing"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char text[256];
        spl_machine *machine;
        snprintf(text, sizeof text, "{'streamplan': 1, %s}", cases[i][0]);
        ck_assert_int_eq(try_machine(text, &machine), SPL_INVALID);
        ck_assert_ptr_null(machine);
        assert_contains(spl_error(), cases[i][1]);
    }
}
END_TEST

START_TEST(a_mistyped_machine_gets_a_suggestion)
{
    spl_machine *machine;
    ck_assert_int_eq(spl_machine_load("A100", &machine), SPL_INVALID);
    assert_contains(spl_error(), "did you mean 'a100'?");
    ck_assert_int_eq(spl_machine_load("abacus", &machine), SPL_INVALID);
    assert_contains(spl_error(), "use one of h200, h100");
    ck_assert_int_eq(spl_machine_load("missing.json", &machine), SPL_IO);
    assert_contains(spl_error(), "missing.json: cannot open");
    ck_assert_int_eq(spl_machine_load("/", &machine), SPL_IO);
    assert_contains(spl_error(), "cannot read");
}
END_TEST

/* The fixture has every key of version 1. It is never edited. */
START_TEST(the_version_1_machine_loads_with_all_that_it_says)
{
    spl_machine *machine;
    assert_ok(spl_machine_load("tests/files/v1/machine.json", &machine));
    char *fixture = read_file("tests/files/v1/machine.json");
    char *saved = machine_text(machine);
    ck_assert_str_eq(saved, fixture);
    ck_assert_double_eq(machine->d2h.duplex_gb_per_s, 10.2);
    ck_assert_int_eq(spli_learned_find(machine->learned, 0xb1)->ns, 512125);
    free(fixture);
    free(saved);
    spl_machine_destroy(machine);
}
END_TEST

SUITE(every_field_of_every_built_in_survives_a_file, a_key_left_out_takes_the_default_machines_value,
      the_rate_of_16_bit_products_is_derived_unless_given, a_faulty_machine_is_named_with_its_key,
      a_mistyped_machine_gets_a_suggestion, the_version_1_machine_loads_with_all_that_it_says)
