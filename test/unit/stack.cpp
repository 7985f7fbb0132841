#include "framework/base/stack.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "catch.hpp"
#include "framework/util/text.hpp"

using namespace systole;

namespace {

constexpr int kPes = 3;
constexpr size_t kOps = 4;
constexpr unsigned kEveryPe = 0b111;
constexpr unsigned kEveryOp = 0b1111;

// The function table of a made-up framework. An operation returns the name of its component.
struct TestModule {
  systole_mca_module_t base;
  std::array<char (*)(), kOps> ops;
};
constexpr std::array kRequired = {
    Operation{"first", sizeof(systole_mca_module_t)},
    Operation{"second", sizeof(systole_mca_module_t) + sizeof(void*)}};

// A component. The first is named a, the second b, and so on.
struct Spec {
  int priority;
  unsigned ops = kEveryOp;  // a bit for each
  unsigned pes = kEveryPe;
  uint64_t flags = 0;
  size_t table_ops = kOps;  // fewer in an older version
  uint16_t major = 1;
  int on_demand = 0;
};

struct Plugin {
  Spec spec;
  TestModule module;
  systole_mca_component_t component;
};
std::array<Plugin, 5> plugins;
std::string started, enabled, finalized;  // the components' names, in the order of the calls

// C function pointers carry no state, so each component needs functions of its own.
template <size_t kIndex>
void make_plugin(const Spec& spec) {
  static constexpr char kName = 'a' + kIndex;
  Plugin& plugin = plugins[kIndex] = {spec};
  const size_t size = sizeof(systole_mca_module_t) + spec.table_ops * sizeof(void*);
  plugin.module.base = {
      .version = {static_cast<uint32_t>(size), spec.major, 0},
      .flags = spec.flags,
      .reaches = [](int pe) { return static_cast<int>(plugins[kIndex].spec.pes >> pe & 1U); },
      .enable = []() -> const char* {
        enabled += kName;
        return nullptr;
      }};
  for (size_t op = 0; op < kOps; ++op) {
    if ((spec.ops >> op & 1U) != 0) plugin.module.ops[op] = [] { return kName; };
  }
  plugin.component = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                      .priority = spec.priority,
                      .query = [](int*, const char**) -> const systole_mca_module_t* {
                        started += kName;
                        return &plugins[kIndex].module.base;
                      },
                      .finalize = [] { finalized += kName; },
                      .on_demand = spec.on_demand};
}

// Who serves each operation, such as "ab-a".
std::string providers(const void* table) {
  std::string names;
  for (const auto op : static_cast<const TestModule*>(table)->ops)
    names += op != nullptr ? op() : '-';
  return names;
}

struct Selection {
  Selection(Choice choice, const std::vector<Spec>& specs, Settings settings = {},
            size_t first_unmerged = SIZE_MAX)
      : framework{"test",
                  "",
                  {sizeof(TestModule), 1, 1},
                  choice,
                  kRequired[0].offset,
                  kRequired,
                  first_unmerged},
        catalog(std::move(settings), "") {
    constexpr std::array kMakers = {make_plugin<0>, make_plugin<1>, make_plugin<2>, make_plugin<3>,
                                    make_plugin<4>};
    started = enabled = finalized = "";
    for (size_t i = 0; i < specs.size(); ++i) {
      kMakers.at(i)(specs[i]);
      const std::string name(1, static_cast<char>('a' + i));
      catalog.add(framework, {name, name + ".so"}, &plugins[i].component);
    }
    error = thrown_by(
        [&] { stack = std::make_unique<Stack>(framework, catalog, Filter(), services, kPes); });
  }

  // The providers for each PE, or the error.
  std::string tables() const {
    if (!stack) return error;
    std::vector<std::string> all(kPes);
    for (int pe = 0; pe < kPes; ++pe) all[pe] = providers(stack->table(pe));
    return join(all, " ");
  }

  Framework framework;
  Catalog catalog;
  systole_mca_services_t services{};
  std::unique_ptr<Stack> stack;
  std::string error;
};

// The rule of mca.h, for modules that wrap nothing.
char expected_provider(Choice choice, const std::vector<Spec>& specs, int pe, size_t op) {
  const unsigned needed = choice == Choice::kPerPeer ? 1U << pe : kEveryPe;
  const auto has_op = [&](const Spec& spec) {
    return op < spec.table_ops && (spec.ops >> op & 1U) != 0;
  };
  const Spec* best = nullptr;
  for (const Spec& spec : specs) {
    if ((spec.pes & needed) != needed || (choice != Choice::kOneModule && !has_op(spec))) continue;
    if (best == nullptr || spec.priority > best->priority) best = &spec;
  }
  return best != nullptr && has_op(*best) ? static_cast<char>('a' + (best - specs.data())) : '-';
}

}  // namespace

TEST_CASE("each_operation_comes_from_the_best_module_that_has_it_and_reaches_the_peer") {
  for_seeds(300, [](Random& random) {
    const auto choice = static_cast<Choice>(random.below(3));
    std::vector<Spec> specs(1 + random.below(plugins.size()));
    for (Spec& spec : specs) {
      spec = {.priority = random.below(6),
              .ops = random.below(kEveryOp + 1) | (random.one_in(2) ? 0b0011 : 0),
              .pes = random.one_in(2) ? kEveryPe : random.below(kEveryPe),
              .table_ops = random.one_in(3) ? random.below(kOps) : kOps};
    }
    std::vector<std::string> expected(kPes);
    bool is_enough = true;
    for (int pe = 0; pe < kPes; ++pe) {
      for (size_t op = 0; op < kOps; ++op) expected[pe] += expected_provider(choice, specs, pe, op);
      is_enough &= expected[pe].find('-') >= kRequired.size();
    }

    Selection selection(choice, specs);
    if (is_enough) {
      REQUIRE(selection.tables() == join(expected, " "));
      for (const char name : finalized) REQUIRE(!mentions(selection.tables(), {name}));
    } else {
      REQUIRE(mentions(selection.error, "no test component can be selected"));
    }
    selection.stack.reset();
    REQUIRE(std::ranges::is_permutation(finalized, started));
  });
}

TEST_CASE("a_module_that_serves_nothing_is_finalized_at_once") {
  const Selection selection(Choice::kPerPeer, {{10}, {20}, {.priority = 30, .pes = 0}});
  REQUIRE(selection.tables() == "bbbb bbbb bbbb");
  CHECK(finalized == "ca");
  CHECK(selection.stack->losers().at(0).reason == "reaches no PE");
  CHECK(selection.stack->losers().at(1).reason == "outranked by b");
}

TEST_CASE("a_priority_that_the_user_set_reorders_the_modules") {
  const Selection selection(Choice::kPerJob, {{.priority = 10, .ops = 0b0011}, {20}},
                            {.list = {{"test_a_priority", "30", "a file"}}});
  CHECK(selection.tables() == "aabb aabb aabb");
}

TEST_CASE("the_modules_below_a_wrapper_are_enabled_first_and_finalized_last") {
  const Selection selection(Choice::kPerPeer, {{.priority = 40, .flags = SYSTOLE_MCA_WRAPS},
                                               {.priority = 30, .ops = 0b0001, .pes = 0b001},
                                               {20},
                                               {10}});
  REQUIRE(selection.tables() == "aaaa aaaa aaaa");
  Stack& stack = *selection.stack;
  CHECK(providers(stack.below(&plugins[0].component, 0)) == "bccc");
  CHECK(providers(stack.below(&plugins[0].component, 1)) == "cccc");
  CHECK(providers(stack.below(&plugins[2].component, 0)) == "----");
  CHECK(stack.below(&plugins[3].component, 0) == nullptr);
  stack.enable();
  stack.finalize();
  CHECK(enabled == "cba");
  CHECK(finalized == "dabc");
}

TEST_CASE("another_form_of_an_operation_is_never_taken_from_a_lower_module") {
  constexpr size_t kLastOp = sizeof(TestModule) - sizeof(void*);
  const auto tables = [](const Spec& highest) {
    return Selection(Choice::kPerPeer, {highest, {10}}, {}, kLastOp).tables();
  };
  CHECK(tables({.priority = 20, .ops = 0b1001}) == "abba abba abba");
  CHECK(tables({.priority = 20, .ops = 0b0001}) == "abb- abb- abb-");
  CHECK(tables({.priority = 20, .table_ops = kOps - 1}) == "aaa- aaa- aaa-");
  CHECK(tables({.priority = 20, .ops = 0b0001, .pes = 0b010}) == "bbbb abb- bbbb");

  // A wrapper can still pass it on.
  const Selection wrapped(Choice::kPerPeer,
                          {{.priority = 20, .ops = 0b0001, .flags = SYSTOLE_MCA_WRAPS}, {10}}, {},
                          kLastOp);
  REQUIRE(wrapped.tables() == "abb- abb- abb-");
  CHECK(providers(wrapped.stack->below(&plugins[0].component, 0)) == "bbbb");
}

TEST_CASE("a_table_of_another_major_version_is_refused") {
  const Selection selection(Choice::kPerJob, {{.priority = 20, .major = 2}, {10}});
  REQUIRE(selection.tables() == "bbbb bbbb bbbb");
  CHECK(mentions(selection.stack->losers().at(0).why(),
                 "a.so: it was built for interface version 2"));
}

TEST_CASE("a_failed_selection_says_what_is_missing") {
  const auto error = [](const Spec& spec) { return Selection(Choice::kPerPeer, {spec}).error; };
  CHECK(mentions(error({.ops = 0b1110}), "for the operation 'first'"));
  CHECK(mentions(error({.pes = 0b011}), "to reach PE 2"));
  CHECK(mentions(error({.flags = SYSTOLE_MCA_WRAPS}), "for a to wrap"));
  CHECK(mentions(Selection(Choice::kPerPeer, {}).error, "none was found"));
}

TEST_CASE("an_on_demand_component_starts_only_if_better_complete_modules_leave_a_peer_out") {
  const auto starts = [](Choice choice, std::vector<Spec> others) {
    others.insert(others.begin(), {.priority = 10, .on_demand = 1});
    const Selection selection(choice, others);
    return mentions(started, "a");
  };
  const auto complete = [](int priority, unsigned pes) {
    return Spec{.priority = priority, .pes = pes, .flags = SYSTOLE_MCA_COMPLETE};
  };
  CHECK(!starts(Choice::kPerPeer, {complete(20, kEveryPe)}));
  CHECK(starts(Choice::kPerPeer, {complete(10, kEveryPe)}));
  CHECK(starts(Choice::kPerPeer, {complete(20, 0b011)}));
  CHECK(starts(Choice::kPerPeer, {{20}}));
  CHECK(!starts(Choice::kPerPeer, {complete(20, 0b011), complete(30, 0b100)}));
  CHECK(starts(Choice::kPerJob, {complete(20, 0b011), complete(30, 0b100)}));
}

TEST_CASE("a_module_for_device_memory_leads_whatever_its_priority") {
  const Selection selection(Choice::kPerPeer,
                            {{.priority = 1, .ops = 0b0011, .flags = SYSTOLE_MCA_DEVICE}, {20}});
  REQUIRE(selection.tables() == "bbbb bbbb bbbb");
  selection.stack->lead_with_device_module();
  CHECK(selection.tables() == "aabb aabb aabb");
  CHECK(providers(selection.stack->below(&plugins[0].component, 0)) == "bbbb");
}
