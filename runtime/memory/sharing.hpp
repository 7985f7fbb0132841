// Which PEs can map each other's segments, and how each gets the others' files.
//
// Where all PEs of a host see the same processes, each opens the others' files as /proc/PID/fd/N,
// which needs nothing of their owners. Containers forbid that, so there the PEs ask each other.
// One way serves the whole host, so the PEs that share memory always form disjoint groups.
#pragma once

#include <systole/mca/boot.h>

#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <systole/private/passing.hpp>

namespace systole {

class Sharing {
 public:
  using Use = std::function<void(int pe, int segment, int fd, uint64_t offset)>;

  // Puts a key.
  explicit Sharing(const systole_boot_module_t& boot);
  // After a fence, on the host's first PE alone: gets that key of each PE on this host.
  void survey() const;
  // After another: learns the outcome, and warns of PEs that are out of reach. A host with more PEs
  // than `most_at_start` opens each one's files at its first use, if it can.
  void meet(int first_on_host, int pes_on_host, int most_at_start);
  bool opens_at_start() const { return opens_at_start_; }

  bool reaches(int pe) const;
  // The PE's process, as this one's system calls and /proc number it; 0 if they do not.
  pid_t process_of(int pe) const;

  // Puts a key. The segments must stay.
  void offer(std::span<const systole_mca_segment_t> segments);
  // After a fence, and collective: calls `use` for each other PE that this one reaches, unless they
  // are left to `open`. `meanwhile` is called while it waits. Both throw with the cause.
  void open_all(const Use& use, const std::function<void()>& meanwhile);
  void open(int pe, const Use& use) const;
  // After the last open_all.
  void close() { server_.reset(); }

 private:
  struct Card {
    pid_t process;
    FileId processes;  // the PID namespace, if /proc shows it
    FileId users;
    uint64_t network;  // the namespace of its server; 0 without one
    passing::Address address;
  };

  struct OfferedFile {
    int64_t fd;
    uint64_t offset;
    FileId id;
  };

  Card card_of(int pe) const;
  std::vector<OfferedFile> files_of(int pe) const;
  bool sees_process(const Card& other) const;
  void pass_files(const Use& use, const std::function<void()>& meanwhile);
  void exit_if_job_ends() const;
  [[noreturn]] void fail(int pe, int error, const std::string& text) const;

  const systole_boot_module_t& boot_;
  std::unique_ptr<passing::Server> server_;
  Card mine_{};
  std::map<int, Card> cards_;  // of this host's other PEs, unless it uses /proc
  bool uses_proc_ = true;
  bool opens_at_start_ = true;
  mutable std::mutex reading_;  // of keys
  std::span<const systole_mca_segment_t> segments_;
  std::map<int, int> owed_;  // answers, by PE
};

}  // namespace systole
