// Runs the handlers of all this PE's mailboxes, and does their waiting and flow control.
//
// A send outside a handler waits while any window is exceeded. A handler cannot wait, so its items
// may exceed the windows by an allowance; beyond that, the PE holds back the handlers that send,
// which in turn stops their senders. PEs that all hold back for each other find that out with a
// probe (Chandy, Misra and Haas, 1983), and only then does an allowance grow.
#pragma once

#include <mutex>

#include "runtime/handles/termination.hpp"
#include "runtime/mailbox/mailbox.hpp"

namespace systole::mailbox {

class Dispatcher final : Dependent {
 public:
  // `function` is the user's call. The arguments have been checked, except for the mailbox.
  Mailbox* create(const char* function, Runtime& runtime, Team& team, size_t item_size,
                  Mailbox::Handler handler);
  void send(const char* function, Mailbox& mailbox, int rank, const void* item, size_t bytes);
  void drain(const char* function, Mailbox& mailbox);
  void free(const char* function, Mailbox* mailbox);

 private:
  using Lock = std::unique_lock<std::recursive_mutex>;
  struct Wait;

  void detach() override;
  void check_live(const char* function, const Mailbox& mailbox) const;
  void check_freed(const char* function, const Team& team) const;
  void check_outside_handler(const char* function) const;

  // Serves the mailboxes until `step`, which is told whether anything moved, returns true.
  void wait(Lock& lock, Wait wait, const std::function<bool(bool& moved)>& step);
  bool serve();
  bool collect();
  size_t first_allowance() const;
  void pass_probe(int prober);
  Outlet& fullest() const;
  bool come_to_rest(const Team& team, bool& moved);

  // A handler runs under it, and may send.
  std::recursive_mutex mutex_;
  Runtime* runtime_ = nullptr;
  std::vector<Mailbox*> mailboxes_;
  Traffic traffic_;
  int stalled_for_ = 0;  // polls
  bool in_handler_ = false;
};

}  // namespace systole::mailbox
