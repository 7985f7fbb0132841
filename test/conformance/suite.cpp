#include "test/conformance/suite.hpp"

#include <malloc.h>

#include <algorithm>

#include "test/conformance/trial.hpp"

namespace systole::check {
namespace {

struct Suite {
  std::string_view framework;
  std::span<const Rule> rules;
  std::span<const Rule> device_rules = {};
  bool device_rules_suffice = false;  // a module for device memory sees no other calls
};

Suite suite_of(std::string_view framework) {
  for (const Suite& suite : {Suite{"boot", kBootRules},
                             {"device", kDeviceRules},
                             {"rma", kRmaRules, kRmaDeviceRules, true},
                             {"atomic", kAtomicRules, kAtomicDeviceRules, true},
                             {"channel", kChannelRules, kChannelDeviceRules},
                             {"sched", kSchedRules},
                             {"coll", kCollRules}}) {
    if (suite.framework == framework) return suite;
  }
  return {};
}

// The rules for the other kind of module.
std::span<const Rule> foreign_rules(const Trial& trial) {
  const Suite suite = suite_of(trial.framework);
  if (!trial.is_for_devices()) return suite.device_rules;
  return suite.device_rules_suffice ? suite.rules : std::span<const Rule>();
}

void restart_and_repeat(Trial& trial) {
  trial.stop();
  trial.start();
  const Suite suite = suite_of(trial.framework);
  const bool on_device = trial.is_for_devices() && !suite.device_rules.empty();
  (on_device ? suite.device_rules : suite.rules).front().run(trial);
  trial.note_served(true);
}

}  // namespace

std::vector<Rule> rules_of(std::string_view framework) {
  const Suite suite = suite_of(framework);
  if (suite.rules.empty()) return {};
  std::vector<Rule> rules = {kStart};
  for (const Rule& rule : suite.rules) rules.push_back(rule);
  for (const Rule& rule : suite.device_rules) rules.push_back(rule);
  rules.push_back({"restart", "it works again after finalize and a new init", restart_and_repeat});
  rules.push_back(kFinalize);
  return rules;
}

int run_as_pe(std::span<char*> arguments) {
  if (arguments.size() < 4) throw Error(cat(kAsPe, " is for the tool's own use"));
  // Otherwise most of the time goes into mapping large buffers and giving them back.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  Trial trial(arguments[0], arguments[1], std::stoi(arguments[2]), std::stoi(arguments[3]) != 0);
  trial.start();
  trial.sync();
  trial.announce("kept");

  const std::vector<Rule> rules = rules_of(trial.framework);
  for (const std::string_view name : arguments.subspan(4)) {
    const auto rule = std::ranges::find_if(rules, [&](const Rule& it) { return it.name == name; });
    if (rule == rules.end() || rule->run == nullptr) throw Error(cat("cannot run the rule ", name));
    if (std::ranges::count(foreign_rules(trial), name, &Rule::name) == 0) {
      trial.run(*rule);
    } else {
      trial.begin(*rule);
      trial.announce("foreign");
    }
  }

  trial.begin(kFinalize);
  trial.stop();
  return 0;
}

}  // namespace systole::check
