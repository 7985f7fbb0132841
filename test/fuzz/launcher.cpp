// What oshrun reads: hosts, its command line and the program's file. Nothing is started or
// contacted.
#include <sys/mman.h>

#include "framework/util/elf_file.hpp"
#include "framework/util/text.hpp"
#include "fuzz.hpp"
#include "runtime/tools/oshrun/host_syntax.hpp"
#include "runtime/tools/oshrun/options.hpp"
#include "runtime/tools/oshrun/text.hpp"

namespace fuzz {
namespace {

namespace oshrun = systole::oshrun;

// Small, so that short inputs reach them.
constexpr oshrun::HostLimits kLimits{.hosts = 12, .slots_of_one = 20, .slots = 100};

std::optional<oshrun::Hosts> hosts_in(std::string_view text, bool is_file) {
  return unless_refused<systole::Error>([&] {
    oshrun::Hosts hosts(kLimits);
    is_file ? oshrun::add_hostfile_text(hosts, text, "f") : oshrun::add_host_list(hosts, text);
    return hosts;
  });
}

// The model: one PE at a time into the slots, and then to each host with room in turn. Empty if
// they do not fit.
std::vector<int> dealt(const std::vector<oshrun::Host>& hosts, int left) {
  std::vector<int> shares(hosts.size());
  for (size_t i = 0; i < hosts.size(); ++i) {
    for (; left > 0 && shares[i] < hosts[i].slots; --left) ++shares[i];
  }
  for (int before = 0; left > 0 && before != left;) {
    before = left;
    for (size_t i = 0; i < hosts.size() && left > 0; ++i) {
      if (shares[i] == hosts[i].max_slots.value_or(kLimits.slots_of_one)) continue;
      ++shares[i];
      --left;
    }
  }
  return left == 0 ? shares : std::vector<int>();
}

void check_hosts(const oshrun::Hosts& hosts, int n_pes) {
  std::vector<oshrun::Host> all = hosts.all();
  EXPECT(!all.empty() && std::ssize(all) <= kLimits.hosts && hosts.slots() <= kLimits.slots);
  const auto shares = unless_refused<systole::Error>([&] { return hosts.shares_of(n_pes); });
  EXPECT(shares.value_or(std::vector<int>()) == dealt(all, n_pes));
  if (shares) {
    for (const bool in_turn : {false, true}) {
      const std::vector<int> placed = hosts.place(n_pes, in_turn);
      EXPECT(std::ssize(placed) == n_pes);
      for (int i = 0; i < std::ssize(all); ++i) {
        const auto pes = std::ranges::count(placed, i);
        EXPECT(in_turn ? pes <= std::max(all[i].slots, (*shares)[i]) : pes == (*shares)[i]);
      }
    }
  }

  int slots = 0;
  for (oshrun::Host& host : all) {
    slots += host.slots;
    EXPECT(host.slots >= 1 && host.slots <= kLimits.slots_of_one && !host.name.starts_with('-'));
    EXPECT((host.user + host.name).find_first_of(" \t\n,;=*@'\"$`/[") == std::string::npos);
    // What a launcher is not told.
    host.is_counted = true;
    host.max_slots.reset();
  }
  EXPECT(slots == hosts.slots());
  const auto from_file = hosts_in(oshrun::open_mpi_hostfile(all), true);
  EXPECT(from_file && from_file->all() == all);
  if (const auto list = oshrun::open_mpi_host_list(all)) {
    const auto from_list = hosts_in(*list, false);
    EXPECT(from_list && from_list->all() == all);
  }
}

std::optional<oshrun::Options> options_in(const std::vector<std::string>& arguments) {
  return unless_refused<systole::Error>([&] { return oshrun::parse_options(arguments); });
}

}  // namespace

void hosts(std::string_view input) {
  const int n_pes = 1 + static_cast<int>(std::hash<std::string_view>()(input) % 60);
  for (const bool is_file : {false, true}) {
    if (const auto hosts = hosts_in(input, is_file)) check_hosts(*hosts, n_pes);
  }
  if (std::vector<int> counts = oshrun::parse_slurm_counts(input, kLimits); !counts.empty()) {
    EXPECT(std::ssize(counts) <= kLimits.hosts && std::ranges::min(counts) >= 1);
    counts.insert(counts.end(), 2, 3);
    EXPECT(oshrun::parse_slurm_counts(systole::cat(input, ",3(x2)")) == counts);
  }
}

// An argument on each line.
void command_line(std::string_view input) {
  // No file is to be opened, and ranges are for `hosts`, which has small limits.
  if (input.find("file") != std::string_view::npos || input.find('[') != std::string_view::npos)
    return;
  std::vector<std::string> arguments = split(input, "\n", systole::Parts::kAsTheyAre);
  const auto options = options_in(arguments);
  if (!options || options->wants_help || options->wants_version) return;
  const oshrun::Part& last = options->parts.back();
  EXPECT(last.n_pes.value_or(1) >= 1 && last.n_pes.value_or(1) <= oshrun::kMostPes);
  EXPECT(!options->timeout || (options->timeout->count() > 0 && options->timeout->count() <= 1e9));
  for (const auto& [name, value] : options->variables) {
    EXPECT(!name.empty() && name.find('=') == std::string::npos);
  }

  // The last program gets its words as they were typed, and they change nothing else.
  const std::vector<std::string>& command = last.command;
  EXPECT(!command.empty() && command.size() <= arguments.size());
  EXPECT(std::equal(command.rbegin(), command.rend(), arguments.rbegin()));
  arguments.insert(arguments.end(), {"-n", "0"});
  const auto longer = options_in(arguments);
  EXPECT(longer && longer->parts.back().command.size() == command.size() + 2 &&
         longer->parts.back().n_pes == last.n_pes);
}

void program_file(std::string_view input) {
  const systole::Fd file(memfd_create("program", MFD_CLOEXEC));
  EXPECT(write(file.get(), input.data(), input.size()) == std::ssize(input));
  systole::ElfFile program(systole::cat("/proc/self/fd/", file.get()));
  EXPECT(program.sections().size() * sizeof(systole::ElfFile::Section) <= input.size());
  std::vector<std::string> names = program.needed();
  names.push_back(program.interpreter());
  for (const std::string& name : names) EXPECT(input.find(name) != std::string_view::npos);
}

}  // namespace fuzz
