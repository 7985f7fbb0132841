#include "runtime/memory/sharing.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/auxv.h>

#include <thread>

#include "framework/diag/messages.hpp"
#include "framework/util/text.hpp"

namespace systole {
namespace {

constexpr const char* kCardKey = "sharing";
constexpr const char* kFilesKey = "segments";
constexpr const char* kSurveyKey = "sharing.proc";

}  // namespace

Sharing::Sharing(const systole_boot_module_t& boot) : boot_(boot) {
  mine_.process = getpid();
  if (boot.n_pes() == 1) return;
  if (proc_is_own()) mine_.processes = FileId::of("/proc/self/ns/pid");
  mine_.users = FileId::of("/proc/self/ns/user");
  uint64_t network = 0;
  Fd socket(boot.host_socket != nullptr ? boot.host_socket(&network) : -1);
  if (!socket) {
    network = FileId::own_network().inode;
    socket = passing::new_socket();
  }
  // A set-uid program's memory is not for the user who started it.
  if (getauxval(AT_SECURE) == 0) server_ = passing::Server::open(std::move(socket));
  if (server_) {
    mine_.network = network;
    mine_.address = server_->address();
  }
  boot.put(kCardKey, &mine_, sizeof mine_);
}

Sharing::Card Sharing::card_of(int pe) const {
  Card card{};
  const std::scoped_lock guard(reading_);
  boot_.get(pe, kCardKey, &card, sizeof card);
  return card;
}

void Sharing::survey() const {
  bool uses_proc = true;
  for (int pe = boot_.pe() + 1; pe < boot_.n_pes(); ++pe) {
    if (boot_.is_local(pe) == 0) continue;
    const Card card = card_of(pe);
    uses_proc = uses_proc && sees_process(card) && card.users == mine_.users;
  }
  boot_.put(kSurveyKey, &uses_proc, sizeof uses_proc);
}

void Sharing::meet(int first_on_host, int pes_on_host, int most_at_start) {
  boot_.get(first_on_host, kSurveyKey, &uses_proc_, sizeof uses_proc_);
  if (uses_proc_) {
    opens_at_start_ = pes_on_host <= most_at_start;
    return close();
  }
  for (int pe = 0; pe < boot_.n_pes(); ++pe) {
    if (pe != boot_.pe() && boot_.is_local(pe) != 0) cards_[pe] = card_of(pe);
  }
  if (std::ranges::all_of(cards_, [&](const auto& it) { return reaches(it.first); })) return;
  // Every PE of the host has come here, and not every launcher can merge their warnings.
  if (boot_.pe() > cards_.begin()->first) return;
  const bool all_listen = mine_.network != 0 && std::ranges::all_of(cards_, [](const auto& it) {
                            return it.second.network != 0;
                          });
  warn(cat("some PEs of one host cannot share memory, because they are in different containers ",
           all_listen ? "and network namespaces"
                      : "and one has no /proc, cannot make a Unix socket, or is set-uid",
           "; they use a network component, which is slower"));
}

bool Sharing::sees_process(const Card& other) const {
  return mine_.processes && other.processes == mine_.processes;
}

bool Sharing::reaches(int pe) const {
  if (pe == boot_.pe() || uses_proc_) return boot_.is_local(pe) != 0;
  const auto found = cards_.find(pe);
  return found != cards_.end() && mine_.network != 0 && found->second.network == mine_.network;
}

pid_t Sharing::process_of(int pe) const {
  if (pe == boot_.pe()) return mine_.process;
  if (boot_.is_local(pe) == 0) return 0;
  const Card card = card_of(pe);
  return sees_process(card) ? card.process : 0;
}

void Sharing::offer(std::span<const systole_mca_segment_t> segments) {
  segments_ = segments;
  std::vector<OfferedFile> files;
  for (const auto& segment : segments)
    files.push_back({segment.fd, segment.fd_offset, FileId::of(segment.fd)});
  boot_.put(kFilesKey, files.data(), files.size() * sizeof(OfferedFile));
}

std::vector<Sharing::OfferedFile> Sharing::files_of(int pe) const {
  std::vector<OfferedFile> files(segments_.size());
  const std::scoped_lock guard(reading_);
  boot_.get(pe, kFilesKey, files.data(), files.size() * sizeof(OfferedFile));
  return files;
}

void Sharing::open_all(const Use& use, const std::function<void()>& meanwhile) {
  if (!uses_proc_) return pass_files(use, meanwhile);
  for (int pe = 0; opens_at_start_ && pe < boot_.n_pes(); ++pe) {
    if (pe != boot_.pe() && reaches(pe)) open(pe, use);
  }
}

void Sharing::open(int pe, const Use& use) const {
  const pid_t process = process_of(pe);
  for (int segment = 0; const OfferedFile& file : files_of(pe)) {
    const std::string path = cat("/proc/", process, "/fd/", file.fd);
    const Fd fd(::open(path.c_str(), O_RDWR | O_CLOEXEC));
    if (!fd || FileId::of(fd.get()) != file.id) {
      const int error = fd ? 0 : errno;
      fail(pe, error,
           cat(path, ": ", fd ? "it is another file" : std::strerror(error),
               ". PEs must be one user's, and run a readable program that is not set-uid",
               opens_at_start_
                   ? ""
                   : ". If the program closes descriptors or changes its user after shmem_init, "
                     "raise base_map_at_start to the number of PEs on a host"));
    }
    use(pe, segment++, fd.get(), file.offset);
  }
}

void Sharing::pass_files(const Use& use, const std::function<void()>& meanwhile) {
  std::vector<int> peers;
  for (const auto& [pe, card] : cards_) {
    if (reaches(pe)) peers.push_back(pe);
  }
  // Each starts with the next, so that they do not all ask the same PE at once.
  std::ranges::rotate(peers, std::ranges::upper_bound(peers, boot_.pe()));
  std::vector<int> own;
  for (const auto& segment : segments_) own.push_back(segment.fd);

  // A peer that has all it needs may go on to another call of open_all, and ask again.
  for (const int pe : peers) ++owed_[pe];
  const auto wait = [&](int answer) {
    std::array<pollfd, 2> watched{{{server_->fd(), POLLIN, 0}, {answer, POLLIN, 0}}};
    if (poll(watched.data(), watched.size(), 1) <= 0) {
      meanwhile();
      exit_if_job_ends();
    }
    server_->serve([&](const passing::Request& request) {
      if (request.answer(0, own)) --owed_[request.question().pe];
    });
  };
  for (const int pe : peers) {
    const passing::Answer answer =
        passing::ask(server_->fd(), cards_.at(pe).address, 0, boot_.pe(), wait);
    if (answer.files.size() != own.size()) {
      if (answer.error == EACCES) throw Error(cat("PE ", pe, " belongs to another user"));
      fail(pe, answer.error, std::strerror(answer.error));
    }
    const std::vector<OfferedFile> files = files_of(pe);
    for (size_t i = 0; i < files.size(); ++i)
      use(pe, static_cast<int>(i), answer.files[i].get(), files[i].offset);
  }
  for (const int pe : peers) {
    while (owed_[pe] > 0) wait(-1);
  }
}

void Sharing::exit_if_job_ends() const {
  if (int status = 0; boot_.ending != nullptr && boot_.ending(&status) != 0) exit_with_job(status);
}

void Sharing::fail(int pe, int error, const std::string& text) const {
  using namespace std::chrono_literals;
  if (error == EMFILE)
    throw Error(
        cat("cannot open PE ", pe, "'s memory: ", std::strerror(error), "; raise ulimit -n"));
  // The peer may just have been killed. Its launcher knows the signal, and should speak first.
  for (auto waited = 0ms; waited < 2s; waited += 10ms) {
    exit_if_job_ends();
    std::this_thread::sleep_for(10ms);
  }
  throw Error(cat("cannot open PE ", pe, "'s memory: ", text));
}

}  // namespace systole
