#include "report/words.h"
#include "support/suite.h"

static void assert_says(spli_phrase phrase, const char *expected)
{
    ck_assert_str_eq(phrase.text, expected);
}

START_TEST(quantities_have_three_digits_and_a_unit)
{
    assert_says(spli_say_time(999), "999 ns");
    assert_says(spli_say_time(999499), "999 us");
    assert_says(spli_say_time(999500), "1 ms");
    assert_says(spli_say_time(4084000), "4.08 ms");
    assert_says(spli_say_time(86400000000000), "86400 s");
    assert_says(spli_say_bytes(0), "0 B");
    assert_says(spli_say_bytes(1 << 30), "1.07 GB");
}
END_TEST

START_TEST(a_long_name_is_cut_between_characters)
{
    assert_says(spli_say_name("12345678", 8), "12345678");
    assert_says(spli_say_name("123456789", 8), "12345...");
    assert_says(spli_say_name("変換変換変換", 8), "変換...");
    ck_assert_uint_eq(spli_columns("e\xcc\x81変"), 3);
}
END_TEST

SUITE(quantities_have_three_digits_and_a_unit, a_long_name_is_cut_between_characters)
