// What the applications share: giving up, random numbers, timing and the verdict.
// Everything that takes or gives a job-wide value is collective.
#pragma once

#include <shmem.h>
#include <systole/private/options.hpp>

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace app {

using namespace systole::cli;
using systole::support::cat;

// All PEs have the same reason to stop, and one says it.
[[noreturn]] void stop(int status, const std::string& reason);
// Not collective: this PE has a reason of its own.
[[noreturn]] void fail(const std::string& reason);

// Also answers --help. Returns the operands.
Words parse(std::span<char*> arguments, const char* usage, const std::vector<Option>& own,
            Operands where = Operands::kNone);

// The whole of main. `run` says whether its result was right.
int run_job(int argc, char** argv, bool (*run)(std::span<char*> arguments));

// Stops if a host lacks the memory for each of its PEs to take this much, where the kernel would
// otherwise grant it and then kill the job.
void require_memory(double bytes_per_pe);

void sum_over_pes(std::span<double> values);
double max_over_pes(double value);
inline double min_over_pes(double value) { return -max_over_pes(-value); }

// SplitMix64. Data made from its index does not depend on how it is divided among PEs.
inline uint64_t mix(uint64_t value) {
  value = (value + 1) * 0x9e3779b97f4a7c15;
  value = (value ^ value >> 30U) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27U) * 0x94d049bb133111eb;
  return value ^ value >> 31U;
}

// In [-0.5, 0.5).
inline double uniform(uint64_t index) {
  return static_cast<double>(static_cast<int64_t>(mix(index))) * 0x1p-64;
}

template <class Number>
Number divide_up(Number total, Number divisor) {
  return (total + divisor - 1) / divisor;
}

// From when all PEs start the work until all have finished it.
template <class Work>
double seconds_for(Work work) {
  shmem_barrier_all();
  const auto start = std::chrono::steady_clock::now();
  work();
  shmem_barrier_all();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The larger error, where one that is not a number counts as infinite.
double worse(double error, double other);

// PE 0 prints "name value", for the second with this many decimals.
void report(const char* name, const std::string& value);
void report(const char* name, double value, int decimals = 0);
// Prints the relative error, and says whether rounding explains it.
bool report_error(const char* name, double error);

}  // namespace app
