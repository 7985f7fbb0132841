#include "streams.hpp"

#include <systole/mca/support/thread.hpp>

#include <list>
#include <random>

#include "../common.hpp"

namespace basic {

struct Streams::Mark {
  bool passed = false;
  std::vector<Stream*> waiting;
};

// One of the three.
struct Streams::Step {
  std::function<bool()> work;  // whether it is over
  Event passes;
  Event awaits;
  Clock::duration delay{};
};

struct Streams::Stream {
  std::list<Step> steps;  // the first is ready, running or waiting
  std::minstd_rand random;
  bool destroyed = false;
};

Streams::Streams(const Settings& settings) : settings_(settings) {}

Streams::~Streams() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

Streams::Stream* Streams::create() {
  auto stream = std::make_unique<Stream>();
  const std::scoped_lock lock(mutex_);
  // A sequence for each stream, so that its delays do not depend on how the threads interleave.
  std::seed_seq seeds{settings_.seed, static_cast<uint64_t>(services->job->pe), created_++};
  stream->random.seed(seeds);
  return streams_.emplace(stream.get(), std::move(stream)).first->second.get();
}

void Streams::destroy(Stream* stream) {
  const std::scoped_lock lock(mutex_);
  stream->destroyed = true;
  if (stream->steps.empty()) streams_.erase(stream);
}

bool Streams::is_idle(const Stream& stream) {
  const std::scoped_lock lock(mutex_);
  return stream.steps.empty();
}

void Streams::run(Stream& stream, std::function<void()> work, bool delayed) {
  poll(stream, [work = std::move(work)] { return work(), true; }, delayed);
}

void Streams::poll(Stream& stream, std::function<bool()> is_over, bool delayed) {
  const std::scoped_lock lock(mutex_);
  Step step{.work = std::move(is_over)};
  // Half of the work is not delayed, so that streams also overtake each other.
  if (delayed && settings_.delay.count() != 0 && stream.random() % 2 == 0) {
    step.delay = std::chrono::microseconds(
        std::uniform_int_distribution<int64_t>(0, settings_.delay.count())(stream.random));
  }
  append(stream, std::move(step));
}

void Streams::record(Event& event, Stream& stream) {
  const std::scoped_lock lock(mutex_);
  event = stream.steps.empty() ? nullptr : std::make_shared<Mark>();
  if (event) append(stream, {.passes = event});
}

bool Streams::has_passed(const Event& event) {
  const std::scoped_lock lock(mutex_);
  return !event || event->passed;
}

void Streams::wait(Stream& stream, const Event& event) {
  const std::scoped_lock lock(mutex_);
  if (event && !event->passed) append(stream, {.awaits = event});
}

void Streams::append(Stream& stream, Step step) {
  stream.steps.push_back(std::move(step));
  if (stream.steps.size() == 1) schedule(stream, false);
}

// Moves a stream on to its next piece of work, and any that were waiting for it.
void Streams::schedule(Stream& first, bool by_worker) {
  for (std::vector<Stream*> moving{&first}; !moving.empty();) {
    Stream& stream = *moving.back();
    moving.pop_back();
    for (; !stream.steps.empty(); stream.steps.pop_front()) {
      const Step& step = stream.steps.front();
      if (step.passes) {
        step.passes->passed = true;
        moving.insert(moving.end(), step.passes->waiting.begin(), step.passes->waiting.end());
      } else if (step.work) {
        ready_.emplace(Clock::now() + step.delay, &stream);
        // The thread that has just served this stream is free for it.
        if (!by_worker || &stream != &first) call_for_help();
        break;
      } else if (!step.awaits->passed) {
        step.awaits->waiting.push_back(&stream);
        break;
      }
    }
    if (stream.steps.empty() && stream.destroyed) streams_.erase(&stream);
  }
}

void Streams::serve() {
  for (std::unique_lock lock(mutex_); !stopping_;) {
    if (ready_.empty() || ready_.begin()->first > Clock::now()) {
      ++sleeping_;
      if (ready_.empty()) {
        wake_.wait(lock);
      } else {
        wake_.wait_until(lock, Clock::time_point(ready_.begin()->first));
      }
      --sleeping_;
      continue;
    }
    Stream& stream = *ready_.extract(ready_.begin()).mapped();
    if (!ready_.empty()) call_for_help();
    const Step& step = stream.steps.front();
    lock.unlock();
    const bool is_over = step.work();
    lock.lock();
    if (!is_over) {
      ready_.emplace(Clock::now() + std::chrono::microseconds(20), &stream);
      continue;
    }
    stream.steps.pop_front();
    schedule(stream, true);
  }
}

void Streams::call_for_help() {
  if (sleeping_ == 0 && threads_.size() < settings_.threads && !stopping_) {
    threads_.push_back(start_helper("systole-device", [this] { serve(); }));
  }
  wake_.notify_one();
}

}  // namespace basic
