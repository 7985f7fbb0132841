#include "thread.hpp"

#include <sys/eventfd.h>
#include <unistd.h>

#include <system_error>

namespace ucx {

Thread::Thread() : bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (bell_ < 0) throw std::system_error(errno, std::generic_category(), "eventfd");
}

Thread::~Thread() {
  stop();
  close(bell_);
}

void Thread::start(const char* name, std::function<void(Alarm&)> turn) {
  thread_ = start_helper(name, [this, turn = std::move(turn)] { or_fatal([&] { run(turn); }); });
}

void Thread::wake() const { eventfd_write(bell_, 1); }

void Thread::stop() {
  if (!thread_.joinable() || thread_.get_id() == std::this_thread::get_id()) return;
  stopping_ = true;
  wake();
  thread_.join();
}

void Thread::run(const std::function<void(Alarm&)>& turn) const {
  for (Alarm alarm; !stopping_;) {
    alarm.descriptors.clear();
    alarm.deadline = Clock::time_point::max();
    alarm.on(bell_);
    turn(alarm);

    const std::chrono::nanoseconds left = std::max(alarm.deadline - Clock::now(), {});
    const timespec limit{left.count() / std::nano::den, left.count() % std::nano::den};
    ppoll(alarm.descriptors.data(), alarm.descriptors.size(),
          alarm.deadline != Clock::time_point::max() ? &limit : nullptr, nullptr);
    if (alarm.descriptors[0].revents == POLLNVAL) fatal("ucx: a descriptor has been closed");
    if (eventfd_t rings = 0; alarm.descriptors[0].revents != 0) eventfd_read(bell_, &rings);
  }
}

}  // namespace ucx
