#include "contrib/apps/common/app.hpp"

#include <systole/coll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <new>

namespace app {
namespace {

[[noreturn]] void leave_together(int status, FILE* stream, const std::string& text) {
  if (shmem_my_pe() == 0) std::fputs(text.c_str(), stream);
  std::fflush(stdout);
  shmem_barrier_all();
  shmem_global_exit(status);
}

}  // namespace

void stop(int status, const std::string& reason) {
  leave_together(status, stderr, program_invocation_short_name + (": " + reason) + "\n");
}

void fail(const std::string& reason) {
  std::fprintf(stderr, "%s: PE %d: %s\n", program_invocation_short_name, shmem_my_pe(),
               reason.c_str());
  shmem_global_exit(kFailed);
}

Words parse(std::span<char*> arguments, const char* usage, const std::vector<Option>& own,
            Operands where) {
  Words operands;
  bool wants_help = false;
  std::vector<Option> options(own.begin(), own.end());
  options.push_back(query("--help -h", wants_help));
  try {
    operands = systole::cli::parse({arguments.begin(), arguments.end()}, options, where);
  } catch (const systole::support::Error& error) {
    stop(kMisused, error.what());
  }
  if (wants_help) leave_together(0, stdout, cat(usage, "\n"));
  return operands;
}

int run_job(int argc, char** argv, bool (*run)(std::span<char*>)) {
  shmem_init();
  // Not an exception: unwinding would enter collective destructors on this PE alone.
  std::set_new_handler([] { fail("out of memory"); });
  const bool correct = run({argv + 1, argv + argc});
  report("result", correct ? "correct" : "WRONG");
  // The first PE to exit with a failure ends the others.
  std::fflush(stdout);
  shmem_finalize();
  return correct ? 0 : kFailed;
}

void require_memory(double bytes_per_pe) {
  const double installed =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  const double needed = bytes_per_pe * shmem_team_n_pes(SHMEM_TEAM_SHARED);
  const double too_much = max_over_pes(needed > installed ? needed : 0);
  if (too_much > 0) {
    stop(kFailed, "this size needs " + std::to_string(std::llround(too_much * 0x1p-30)) +
                      " GiB on one host, which has less memory than that");
  }
}

void sum_over_pes(std::span<double> values) {
  systole_allreduce(SHMEM_TEAM_WORLD, values.data(), values.data(), values.size(), SYSTOLE_DOUBLE,
                    SYSTOLE_SUM);
}

double max_over_pes(double value) {
  systole_allreduce(SHMEM_TEAM_WORLD, &value, &value, 1, SYSTOLE_DOUBLE, SYSTOLE_MAX);
  return value;
}

double worse(double error, double other) {
  return std::isnan(error) || std::isnan(other) ? INFINITY : std::max(error, other);
}

void report(const char* name, const std::string& value) {
  if (shmem_my_pe() == 0) std::printf("%s %s\n", name, value.c_str());
}

void report(const char* name, double value, int decimals) {
  if (shmem_my_pe() == 0) std::printf("%s %.*f\n", name, decimals, value);
}

bool report_error(const char* name, double error) {
  // Rounding gives about 1e-15, and one wrong element among 10^12 gives 1e-6.
  constexpr double kTolerance = 1e-11;
  if (shmem_my_pe() == 0) std::printf("%s %.2e\n", name, error);
  return error < kTolerance;
}

}  // namespace app
