#include "runtime/core/services.hpp"

#include <csignal>

#include "framework/device/services.hpp"
#include "framework/diag/hang_detector.hpp"
#include "framework/diag/messages.hpp"
#include "framework/util/streams.hpp"
#include "runtime/core/shutdown.hpp"
#include "runtime/memory/sharing.hpp"

namespace systole {
namespace {

Runtime* served = nullptr;

Runtime& runtime() { return *served; }

bool is_pe(int pe) { return pe >= 0 && pe < runtime().job().n_pes; }

const void* table(const char* framework, int pe) {
  if (std::string_view(framework) == "device") return &runtime().devices().module();
  const Stack* stack = runtime().modules().stack(framework);
  return stack != nullptr && is_pe(pe) ? stack->table(pe) : nullptr;
}

const systole_mca_segment_t* segment(int index) {
  if (!runtime().has_memory()) return nullptr;
  const auto& segments = runtime().memory().segments();
  return static_cast<size_t>(index) < segments.size() ? &segments[static_cast<size_t>(index)]
                                                      : nullptr;
}

int locate(const void* address, size_t bytes, systole_mca_remote_t* where) {
  where->pe = runtime().job().pe;
  return runtime().has_memory() && runtime().memory().locate(address, bytes, *where) ? 1 : 0;
}

void* shared_alloc(size_t bytes) {
  return runtime().has_memory() ? runtime().memory().allocate_scratch(bytes) : nullptr;
}

struct ComponentWait {
  const systole_mca_wait_t& wait;
  systole_mca_describe_t describe;

  static int awaits(void* argument, int pe) {
    const systole_mca_wait_t& wait = static_cast<ComponentWait*>(argument)->wait;
    return wait.awaits != nullptr ? wait.awaits(wait.argument, pe) : 0;
  }
  static Description description(void* argument) {
    const ComponentWait& self = *static_cast<ComponentWait*>(argument);
    std::array<char, 2048> text{};
    self.describe(self.wait.argument, text.data(), text.size() - 1);
    return {text.data()};
  }
};

void wait_described(const systole_mca_wait_t* wait, systole_mca_describe_t describe) {
  ComponentWait call{*wait, describe};
  Waiter waiter(runtime().progress(),
                {wait->function, &call, ComponentWait::awaits,
                 describe != nullptr ? ComponentWait::description : nullptr, true});
  for (systole_mca_poll_t found; (found = wait->poll(wait->argument)) != SYSTOLE_MCA_DONE;) {
    waiter.after_poll(found == SYSTOLE_MCA_MOVED);
  }
}

void still_waiting() {
  if (HangDetector* hang_detector = runtime().progress().hang_detector) hang_detector->attend();
}

const char* open_segments(int pe, void (*use)(int, int, int, uint64_t)) {
  try {
    pe == SYSTOLE_MCA_AT_START ? runtime().sharing().open_all(use, still_waiting)
                               : runtime().sharing().open(pe, use);
    return nullptr;
  } catch (const Error& error) {
    static auto& reason = *new std::string;
    return (reason = error.what()).c_str();
  }
}

}  // namespace

systole_mca_services_t make_services(Runtime& to_serve) {
  served = &to_serve;
  return {
      .version = {sizeof(systole_mca_services_t), SYSTOLE_MCA_MAJOR, SYSTOLE_MCA_MINOR},
      .job = &to_serve.job(),
      .table = table,
      .next = [](const systole_mca_component_t* self,
                 int pe) { return runtime().modules().below(self, pe); },
      .segment = segment,
      .locate = locate,
      .shared_alloc = shared_alloc,
      .shared_free = [](void* address) { runtime().memory().free_scratch(address); },
      .progress =
          [] {
            if (!runtime().progress().run()) return 0;
            WaitScope::moved();
            return 1;
          },
      .wait = [](const systole_mca_wait_t* wait) { wait_described(wait, nullptr); },
      .warn = [](const char* message) { warn(message); },
      .fatal = [](const char* message) { fatal(message); },
      .exit_with_job = [](int status) { exit_with_job(status); },
      .keep_pages =
          [] {
            if (runtime().has_memory()) runtime().memory().keep_pages();
          },
      .wait_described = wait_described,
      .still_waiting = still_waiting,
      .tracing = [] { return runtime().trace(Layer::kComponents).on() ? 1 : 0; },
      .counting = [] { return runtime().statistics().on() ? 1 : 0; },
      .trace_clock = Trace::now,
      .trace_row = [](const char* name) { return runtime().trace(Layer::kComponents).row(name); },
      .trace_span =
          [](const char* name, uint64_t start, uint64_t end, int row, int peer, size_t bytes) {
            runtime().trace(Layer::kComponents).span(name, start, end, row, peer, bytes);
          },
      .trace_arrow_from =
          [](uint64_t id, uint64_t time, int row) {
            runtime().trace(Layer::kComponents).arrow_from(id, time, row);
          },
      .trace_arrow_to =
          [](uint64_t id, uint64_t time, int row) {
            runtime().trace(Layer::kComponents).arrow_to(id, time, row);
          },
      .count =
          [](const char* component, const char* operation, int peer, size_t bytes) {
            runtime().statistics().count(component, operation, peer, bytes);
          },
      .devices = &device_services(to_serve.devices()),
      .device_segment =
          [](int index) {
            return runtime().has_memory() ? runtime().memory().device_heap().segment(index)
                                          : nullptr;
          },
      .flush_streams =
          [](int signal) {
            if (signal == 0) return flush_streams(), 1;
            if (!flush_streams_in_handler(signal)) return 0;
            if (signal == SIGTERM) control::Control::leave_status_to_lost_pe();
            return 1;
          },
      .stay_awake = [] { runtime().progress().stays_awake.store(true, std::memory_order_relaxed); },
      .check_descriptors = check_descriptors,
      .add_duty = [](int (*duty)()) { runtime().progress().thread.add_duty(duty); },
      .wake_on = [](int descriptor) { runtime().progress().thread.wake_on(descriptor); },
      .wake_after =
          [](int64_t nanoseconds) {
            runtime().progress().thread.wake_at(Waiter::Clock::now() +
                                                std::chrono::nanoseconds(nanoseconds));
          },
      .wake_now = [] { runtime().progress().thread.wake_now(); },
      .can_map = [](int pe) { return runtime().sharing().reaches(pe) ? 1 : 0; },
      .open_segments = open_segments,
      .process_of = [](int pe) { return runtime().sharing().process_of(pe); },
      .segment_in_use = [](int index) { return runtime().memory().in_use(index); },
      .place_of = [](int pe) { return runtime().neighbours().place_of(pe); },
      .wake = [](int pe) { runtime().wake(pe); }};
}

}  // namespace systole
