#include "framework/base/params.hpp"

#include "catch.hpp"

using namespace systole;

namespace {

constexpr systole_mca_param_t kCount = {.name = "count",
                                        .type = SYSTOLE_MCA_INTEGER,
                                        .default_value = "3",
                                        .min = 1,
                                        .max = 99,
                                        .old_names = "x_number, x_n"};

Params with(std::vector<Setting> list) { return Params({.list = std::move(list)}); }

}  // namespace

TEST_CASE("the_last_setting_wins_under_any_of_its_names") {
  Params params = with({{"x_count", "5", "file"}, {"x_n", "7", "environment"}});
  int64_t stored = 0;
  systole_mca_param_t spec = kCount;
  spec.number = &stored;
  const Param& param = params.declare("x_", spec);
  CHECK(stored == 7);
  CHECK(param.source == "environment, as x_n");
  CHECK(param.default_value == "3");
  CHECK(params.find("x_number") == &param);
  CHECK(params.errors().empty());
}

TEST_CASE("a_bad_value_names_the_parameter_the_value_and_the_source") {
  for (const char* value : {"12x", "100", "0"}) {
    Params params = with({{"x_count", value, "somewhere"}});
    CHECK(params.declare("x_", kCount).number == 3);
    REQUIRE(params.errors().size() == 1);
    for (const char* part : {"x_count", value, "somewhere"})
      CHECK(mentions(params.errors()[0], part));
  }
}

TEST_CASE("an_enumeration_takes_any_letter_case_and_lists_its_choices") {
  const systole_mca_param_t spec = {
      .name = "mode", .type = SYSTOLE_MCA_ENUM, .default_value = "slow", .choices = "slow,fast"};
  Params good = with({{"mode", "FAST", "file"}});
  const Param& param = good.declare("", spec);
  CHECK(param.number == 1);
  CHECK(param.text == "fast");
  Params bad = with({{"mode", "quick", "file"}});
  bad.declare("", spec);
  CHECK(mentions(bad.errors().at(0), "slow, fast"));
}

TEST_CASE("a_wrong_declaration_is_refused") {
  Params params = with({});
  params.declare("x_", kCount);
  CHECK(mentions(thrown_by([&] { params.declare("x_", kCount); }), "exists already"));
  CHECK(mentions(thrown_by([&] {
                   params.declare("",
                                  {.name = "s", .type = SYSTOLE_MCA_SIZE, .default_value = "big"});
                 }),
                 "bad default"));
}
