// The conformance suite: for each framework, the named rules that its components must keep.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace systole::check {

class Trial;

struct Rule {
  const char* name;
  const char* promise;
  void (*run)(Trial& trial);  // on every PE
  bool needs_threads = false;
  int ends_job_with = 0;  // if not 0, the rule is kept when the job ends with this status
};

extern const std::span<const Rule> kBootRules, kDeviceRules, kRmaRules, kAtomicRules, kChannelRules,
    kSchedRules, kCollRules;
// For modules with the flag SYSTOLE_MCA_DEVICE. The rules of coll suit both kinds.
extern const std::span<const Rule> kRmaDeviceRules, kAtomicDeviceRules, kChannelDeviceRules;

// Every job begins and ends with these two, which have nothing of their own to run.
constexpr Rule kStart = {"start", "it loads, and a job starts with it as the winner"};
constexpr Rule kFinalize = {"finalize", "a job that used it ends with status 0"};

// From kStart to kFinalize; empty if there is no such framework.
std::vector<Rule> rules_of(std::string_view framework);

// A PE tells the tool what happens in lines of "MARK EVENT RULE TEXT".
constexpr std::string_view kMark = "systole-check-says ";
// Makes the tool a PE: kAsPe FRAMEWORK COMPONENT N_PES THREADS RULE...
constexpr std::string_view kAsPe = "--as-pe";
constexpr int kMostPes = 16;

int run_as_pe(std::span<char*> arguments);

}  // namespace systole::check
