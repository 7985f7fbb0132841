#include "components/basic/coll/rules.hpp"

#include <algorithm>

#include "catch.hpp"

using namespace basic;

TEST_CASE("a_rule_has_an_operation_a_size_range_and_a_team_size") {
  const std::vector<Rule> rules =
      parse_rules(" AllReduce : 4K-1m : 3- = Ring ; *:-64=flags,, barrier:*:8=dissemination");
  REQUIRE(rules.size() == 3);
  CHECK(rules[0].operations == ops(SYSTOLE_COLL_ALLREDUCE));
  CHECK(rules[0].algorithm->name == "ring");
  CHECK((rules[0].bytes.least == 4096 && rules[0].bytes.most == 1048576));
  CHECK((!rules[0].pes.has(2) && rules[0].pes.has(100000)));
  CHECK(rules[1].operations == kFlags.operations);
  CHECK((rules[1].bytes.has(0) && !rules[1].bytes.has(65)));
  CHECK((rules[2].pes.least == 8 && rules[2].pes.most == 8));
}

TEST_CASE("a_rule_takes_the_sizes_that_a_parameter_takes") {
  const Range bytes = parse_rules("reduce:64 KiB - 1.5MB=flags").at(0).bytes;
  CHECK((bytes.least == 65536 && bytes.most == 1572864));
}

TEST_CASE("a_bad_rule_is_quoted_with_its_fault") {
  for (const auto& [rule, fault] : std::initializer_list<std::pair<std::string, std::string>>{
           {"allreduce", "OPERATION[:BYTES[:PES]]=ALGORITHM"},
           {"alreduce=ring", "allreduce"},
           {"barrier=ring", "dissemination"},
           {"reduce:12x=flags", "'12x'"},
           {"reduce:1 6=flags", "'1 6'"},
           {"reduce:9-3=flags", "empty"},
           {"reduce:99999999999t=flags", "not a size"},
           {"reduce:1:2:3=flags", "OPERATION"},
           {"alltoallv:1k-=pairwise", "by size"}}) {
    const std::string message = thrown_by([text = rule] { parse_rules("*=flags," + text); });
    INFO(message);
    CHECK(mentions(message, "'" + rule + "'"));
    CHECK(mentions(message, fault));
  }
}

TEST_CASE("the_default_rules_end_in_a_schedule_for_every_request") {
  const std::vector<Rule> rules = parse_rules(kDefaultRules);
  for (int op = 0; op < SYSTOLE_COLL_N_OPS; ++op) {
    INFO(systole_coll_op_name(op));
    CHECK(std::ranges::any_of(rules, [&](const Rule& rule) {
      return (rule.operations & ops(op)) != 0 && rule.algorithm->build != nullptr &&
             rule.algorithm != &kTwoLevel && rule.bytes.has(0) && rule.bytes.has(SIZE_MAX) &&
             rule.pes.has(1) && rule.pes.has(SIZE_MAX);
    }));
  }
}
