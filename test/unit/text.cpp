#include <cstdint>
#include <systole/mca/support/text.hpp>

#include "catch.hpp"

using namespace systole::support;
using Texts = std::vector<std::string>;

TEST_CASE("cat_writes_texts_numbers_and_addresses") {
  enum Colour { kRed, kGreen };
  CHECK(cat("a", std::string("b"), std::string_view("cd", 1)) == "abc");
  CHECK(cat(INT64_MIN, " ", UINT64_MAX) == "-9223372036854775808 18446744073709551615");
  CHECK(cat(kRed, kGreen) == "01");
  CHECK(cat(reinterpret_cast<const int*>(0xfedc'ba98'7654'3210)) == "0xfedcba9876543210");
  CHECK(cat(static_cast<void*>(nullptr)) == "NULL");
}

TEST_CASE("join_puts_a_separator_between_all_parts_even_empty_ones") {
  CHECK(join({}).empty());
  CHECK(join({"a"}) == "a");
  CHECK(join({"a", "b"}) == "a, b");
  CHECK(join({"", "", "a", ""}, ":") == "::a:");
}

TEST_CASE("split_trims_and_drops_empty_parts_unless_told_otherwise") {
  CHECK(split("", ",").empty());
  CHECK(split(" a b ,\t,c;d\n,", ",;") == Texts{"a b", "c", "d"});
  CHECK(split("", ",", Parts::kAsTheyAre) == Texts{""});
  CHECK(split(", a,", ",", Parts::kAsTheyAre) == Texts{"", " a", ""});
}

TEST_CASE("split_undoes_join") {
  for_seeds(300, [](Random& random) {
    Texts parts(1 + random.below(size_t{5}));
    Texts padded;
    Texts not_empty;
    for (std::string& part : parts) {
      while (!random.one_in(3)) part += "ab\0"[random.below(3)];
      padded.push_back(std::string(random.size(2), ' ') + part + std::string(random.size(2), '\t'));
      if (!part.empty()) not_empty.push_back(part);
    }
    REQUIRE(split(join(padded, ","), ",", Parts::kAsTheyAre) == padded);
    REQUIRE(split(join(padded, ","), ",") == not_empty);
  });
}
