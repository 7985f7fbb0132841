// The streams of simulated devices. A few threads serve them all: a stream that waits for an event
// or a delay occupies none.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace basic {

class Streams {
 public:
  struct Stream;
  struct Mark;  // a place in a stream
  // Null stands for no work.
  using Event = std::shared_ptr<Mark>;

  struct Settings {
    size_t threads;
    std::chrono::microseconds delay;  // the longest before a piece of work
    uint64_t seed;
  };

  explicit Streams(const Settings& settings);
  // Abandons the work that has not started.
  ~Streams();
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;

  Stream* create();
  void destroy(Stream* stream);
  bool is_idle(const Stream& stream);
  void run(Stream& stream, std::function<void()> work, bool delayed = true);
  // The stream goes on when `is_over` has returned true. It occupies no thread between the calls.
  void poll(Stream& stream, std::function<bool()> is_over, bool delayed = true);

  void record(Event& event, Stream& stream);
  bool has_passed(const Event& event);
  void wait(Stream& stream, const Event& event);

 private:
  using Clock = std::chrono::steady_clock;
  struct Step;

  // The caller holds the lock for these three.
  void append(Stream& stream, Step step);
  void schedule(Stream& first, bool by_worker);
  void call_for_help();
  void serve();

  const Settings settings_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::map<const Stream*, std::unique_ptr<Stream>> streams_;
  std::multimap<Clock::time_point, Stream*> ready_;
  uint64_t created_ = 0;
  size_t sleeping_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace basic
