// systole/mailbox.h.
#define SYSTOLE_NO_INLINE
#include "runtime/core/arguments.hpp"
#include "runtime/mailbox/dispatcher.hpp"

using namespace systole;
using namespace systole::mailbox;

namespace {

// Never destroyed: users' destructors may free mailboxes.
Dispatcher& dispatcher() {
  static auto* const it = new Dispatcher;
  return *it;
}

Mailbox& checked(const char* function, systole_mailbox_t mailbox) {
  running(function);
  check_not_null(function, "the mailbox", mailbox);
  return *static_cast<Mailbox*>(mailbox);
}

}  // namespace

systole_mailbox_t systole_mailbox_create(shmem_team_t team, size_t item_size,
                                         systole_mailbox_handler_t handler, void* user) {
  Runtime& runtime = running(__func__);
  if (handler == nullptr) fail(__func__, "the handler is NULL");
  if (item_size > INT32_MAX)
    fail(__func__, "item_size is ", item_size, ", and must be below 2 GiB");
  return dispatcher().create(__func__, runtime, runtime.teams().get(__func__, team), item_size,
                             {handler, user});
}

void systole_mailbox_send(systole_mailbox_t mailbox, int pe, const void* item, size_t bytes) {
  Mailbox& box = checked(__func__, mailbox);
  if (bytes != 0) check_not_null(__func__, "the item", item);
  dispatcher().send(__func__, box, pe, item, bytes);
}

void systole_mailbox_send_slowly(systole_mailbox_t mailbox, int pe, const void* item,
                                 size_t bytes) {
  systole_mailbox_send(mailbox, pe, item, bytes);
}

void systole_mailbox_drain(systole_mailbox_t mailbox) {
  dispatcher().drain(__func__, checked(__func__, mailbox));
}

void systole_mailbox_free(systole_mailbox_t* mailbox) {
  check_not_null(__func__, "the pointer to the mailbox", mailbox);
  auto* const old = static_cast<Mailbox*>(std::exchange(*mailbox, nullptr));
  // In a job that is being ended, or in a forked child, peers may still be using its memory.
  if (old != nullptr && !is_past_exit() && process.phase != Phase::kForked)
    dispatcher().free(__func__, old);
}
