#include "framework/util/values.hpp"

#include "catch.hpp"
#include "framework/util/text.hpp"

using namespace systole;

TEST_CASE("sizes_take_every_form_of_the_specification") {
  const auto size = [](const char* text) {
    return parse_size(text, AfterSuffix::kAnything).value_or(-1);
  };
  CHECK(size("0") == 0);
  CHECK(size("4097") == 4097);
  CHECK(size("20m") == 20971520);
  CHECK(size("3.1M") == 3250586);
  CHECK(size(".5g") == 536870912);
  CHECK(size("0.5G") == 536870912);
  CHECK(size("2T") == 2199023255552);
  CHECK(size("20kk") == 20480);
  CHECK(size("1.5") == 2);
  CHECK(size("1e3") == 1000);
  for (const char* bad :
       {"", "m", "12x", "-1", "-0.5m", "1..2", "nan", "inf", "1e30", "9999999t", "1,5m"}) {
    INFO(bad);
    CHECK(size(bad) == -1);
  }
}

TEST_CASE("parameter_sizes_allow_only_units_after_the_suffix") {
  CHECK(parse_size("64 KiB") == 65536);
  CHECK(parse_size("1MB") == 1048576);
  CHECK(parse_size("12b") == 12);
  CHECK(!parse_size("20kk"));
  CHECK(size_text(1536) == "1.5 KiB");
  CHECK(size_text(SIZE_MAX) == "16 EiB");
}

TEST_CASE("sizes_are_exact_and_below_4_eib") {
  CHECK(parse_size("9007199254740993") == 9007199254740993);
  CHECK(parse_size("4611686018427387903") == 4611686018427387903);
  CHECK(parse_size("4096.0") == 4096);
  CHECK(parse_size("12.5e-1k") == 1280);
  // In much of the world the last is 16384.
  for (const char* bad : {"4611686018427387904", "4194304t", "1e99999999999999999999", "16.384"}) {
    INFO(bad);
    CHECK(!parse_size(bad));
  }
}

TEST_CASE("integers_and_booleans_are_taken_whole") {
  CHECK(parse_integer(" -12 ") == -12);
  CHECK(parse_integer("+7") == 7);
  for (const char* bad : {"", "12x", "1.5", "1 2", "+-1", "9223372036854775808"})
    CHECK(!parse_integer(bad));
  for (const char* yes : {"1", "TRUE", "Yes", "on", "100"}) CHECK(parse_boolean(yes) == true);
  for (const char* no : {"0", "False", "NO", "off"}) CHECK(parse_boolean(no) == false);
  CHECK(!parse_boolean("maybe").has_value());
}

TEST_CASE("the_nearest_name_counts_a_swap_as_one_edit") {
  CHECK(edit_distance("basic", "basci") == 1);
  CHECK(edit_distance("", "abc") == 3);
  CHECK(edit_distance("kitten", "sitting") == 3);
  CHECK(nearest("base_verbos", {"boot", "base_verbose", "base_scratch_size"}) == "base_verbose");
  CHECK(nearest("btl_base_verbose", {"boot", "base_verbose"}).empty());
}
