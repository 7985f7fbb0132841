// Which PEs can map each other's segments, and how each gets the others' files.
//
// Where all PEs of a host see the same processes, each opens the others' files as /proc/PID/fd/N,
// which needs nothing of their owners. Containers forbid that, so there the PEs ask each other.
// One way serves the whole host, so the PEs that share memory always form disjoint groups.
#pragma once

#include <systole/mca/boot.h>

#include <functional>
#include <map>
#include <span>
#include <string>
#include <systole/private/passing.hpp>

namespace systole {

class Sharing {
 public:
  // Puts a key.
  explicit Sharing(const systole_boot_module_t& boot);
  // After a fence: gets that key of each PE on this host, and warns of those that are out of reach.
  void meet();

  bool reaches(int pe) const;
  // The PE's process, as this one's system calls and /proc number it; 0 if they do not.
  pid_t process_of(int pe) const;

  // Puts a key. The segments must stay.
  void offer(std::span<const systole_mca_segment_t> segments);
  // After a fence, and collective: calls use(pe, segment, fd) for each other PE that this one
  // reaches. `meanwhile` is called while it waits. Throws with the cause.
  void open_all(const std::function<void(int, int, int)>& use,
                const std::function<void()>& meanwhile);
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

  bool sees_process(const Card& other) const;
  void pass_files(const std::function<void(int, int, int)>& use,
                  const std::function<void()>& meanwhile);
  void exit_if_job_ends() const;
  [[noreturn]] void fail(int pe, int error, const std::string& text) const;

  const systole_boot_module_t& boot_;
  std::unique_ptr<passing::Server> server_;
  Card mine_{};
  std::map<int, Card> cards_;  // of this host's other PEs
  bool uses_proc_ = true;
  std::span<const systole_mca_segment_t> segments_;
  std::map<int, int> owed_;  // answers, by PE
};

}  // namespace systole
