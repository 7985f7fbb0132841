// boot/pmi: a job that Hydra or `srun --mpi=pmi2` started.
#include <dlfcn.h>
#include <systole/mca/boot.h>

#include <charconv>
#include <systole/mca/support/launcher.hpp>
#include <systole/mca/support/sigterm.hpp>

#include "client.hpp"

namespace pmi {
namespace {

int number_in(const char* name) {
  const std::string text = launcher::variable(name);
  int number = -1;
  std::from_chars(text.data(), text.data() + text.size(), number);
  if (number < 0) throw Error(cat(name, " is '", text, "', which is no number"));
  return number;
}

// From the first init to the end of the process, as a server allows only one init.
struct Session {
  const int pe = number_in("PMI_RANK");
  const int n_pes = number_in("PMI_SIZE");
  Client client{number_in("PMI_FD")};
  const pid_t process = getpid();
  std::vector<int> hosts;
  int inits = 0;
  std::optional<FlushOnSigterm> flush_on_sigterm;  // from init to finalize
}* session = nullptr;

// ---- Keys. A value is written in letters, in parts, of which the last is not full. ----

std::string name_of(int pe, std::string_view key, size_t part) {
  return cat("s", session->inits, ".", pe, ".", std::hash<std::string_view>()(key), ".", part);
}

void put(const char* key, std::string_view value) {
  std::string text = "v";
  for (const unsigned char byte : value)
    text += {static_cast<char>('a' + byte / 16), static_cast<char>('a' + byte % 16)};
  // The text's length is odd, so the last part is neither empty nor full.
  for (size_t at = 0; at < text.size(); at += Client::kLongestValue)
    session->client.put(name_of(session->pe, key, at), text.substr(at, Client::kLongestValue));
}

std::optional<std::string> get(int pe, const char* key) {
  std::string text;
  do {
    const std::optional<std::string> part = session->client.get(name_of(pe, key, text.size()));
    if (!part || part->empty()) return std::nullopt;
    text += *part;
  } while (text.size() % Client::kLongestValue == 0);
  std::string value;
  for (size_t at = 1; at + 1 < text.size(); at += 2)
    value += static_cast<char>((text[at] - 'a') * 16 + text[at + 1] - 'a');
  return value;
}

// ---- Hosts ----

// From "(vector,(FIRST HOST,HOSTS,PES ON EACH),...)", which repeats until all PEs are placed.
std::vector<int> hosts_in(const std::string& mapping, size_t n_pes) {
  const std::vector<std::string> fields = split(mapping, "(),");
  const auto number = [&](size_t i) {
    return static_cast<int>(std::strtol(fields[i].c_str(), nullptr, 10));
  };
  std::vector<int> hosts;
  for (size_t i = 1; i + 2 < fields.size(); i += 3) {
    for (int host = number(i); host < number(i) + number(i + 1) && hosts.size() < n_pes; ++host)
      hosts.insert(hosts.end(), static_cast<size_t>(std::max(number(i + 2), 0)), host);
  }
  const size_t period = hosts.size();
  while (period != 0 && hosts.size() < n_pes) hosts.push_back(hosts[hosts.size() - period]);
  return hosts;
}

std::vector<int> find_hosts() {
  std::vector<int> hosts = hosts_in(session->client.get("PMI_process_mapping").value_or(""),
                                    static_cast<size_t>(session->n_pes));
  if (!hosts.empty()) return hosts;
  // Servers leave out a mapping that is too long.
  put("host", launcher::host_name());
  session->client.barrier();
  std::map<std::optional<std::string>, int> numbers;
  for (int pe = 0; pe < session->n_pes; ++pe)
    hosts.push_back(numbers.try_emplace(get(pe, "host"), pe).first->second);
  return hosts;
}

int host_of(int pe) { return session->hosts[static_cast<size_t>(pe)]; }

// ---- The component ----

const char* enable() try {
  if (session == nullptr) {
    session = new Session;
    session->hosts = find_hosts();
    // A program that this PE runs is a job of its own, and MPI must leave the connection alone.
    launcher::hide_pmi_server();
    if (session->n_pes > 1) launcher::write_stdout_by_lines();
  }
  ++session->inits;
  session->flush_on_sigterm.emplace();
  return nullptr;
} catch (const std::exception& error) {
  return lasting(error.what());
}

// After the program's exit handlers, which may call the library.
[[gnu::destructor]] void at_unload() {
  if (session == nullptr || session->process != getpid()) return;
  if (session->flush_on_sigterm) services->before_unload();
  if (!session->flush_on_sigterm) session->client.finalize();
}

void fence() {
  or_fatal([] { session->client.barrier(); });
}

constexpr systole_boot_module_t kModule = {
    .base = {.version = SYSTOLE_BOOT_VERSION,
             .flags = SYSTOLE_MCA_COMPLETE | SYSTOLE_BOOT_KEYS_ONLY,
             .enable = enable},
    .pe = [] { return session->pe; },
    .n_pes = [] { return session->n_pes; },
    .is_local = [](int pe) { return host_of(pe) == host_of(session->pe) ? 1 : 0; },
    .host_of = host_of,
    .put =
        [](const char* key, const void* value, size_t bytes) {
          or_fatal([&] { put(key, {static_cast<const char*>(value), bytes}); });
        },
    .fence = fence,
    .get =
        [](int pe, const char* key, void* value, size_t capacity) {
          const std::optional<std::string> found = or_fatal([&] { return get(pe, key); });
          if (found && capacity != 0) found->copy(static_cast<char*>(value), capacity);
          return found ? std::ssize(*found) : -1;
        },
    .leave = fence,
    .abort = [](int status) { return session->client.abort(status), 1; },
    .before_exit = [] { session->client.finalize(); },
    .allows_thread = [] { return 1; }};

const systole_mca_module_t* query(int* /*priority*/, const char** reason) {
  if (session != nullptr) return &kModule.base;
  if (launcher::variable("PMI_FD").empty()) {
    *reason = "no PMI server started this process";
  } else if (launcher::is_child_of_pe()) {
    *reason = "a PE started this process, not the PMI server";
  } else if (launcher::sign_of_other_launcher().empty()) {
    *reason = "the job has one PE, and a later program may need the connection to the PMI server";
  } else if (dlsym(RTLD_DEFAULT, "PMPI_Init") != nullptr) {
    *reason = "the program links MPI, which needs the one connection to the PMI server";
  }
  return *reason == nullptr ? &kModule.base : nullptr;
}

}  // namespace

extern "C" SYSTOLE_EXPORT const systole_mca_component_t mca_boot_pmi_component = {
    .version = SYSTOLE_MCA_COMPONENT_VERSION,
    .help = "A job that Hydra or srun --mpi=pmi2 started",
    .priority = 60,
    .init = keep_services,
    .query = query,
    .finalize =
        [] {
          if (session != nullptr) session->flush_on_sigterm.reset();
        },
    .on_demand = 1,
    .flags = SYSTOLE_MCA_NEEDS_MPIRUN};

}  // namespace pmi
