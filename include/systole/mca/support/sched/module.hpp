// A whole sched module, around what a Host supplies: see graph.hpp and list.hpp.
#pragma once

#include <systole/mca/support/sched/graph.hpp>
#include <systole/mca/support/sched/list.hpp>

namespace systole::support {

// Host::open() comes before the first schedule, and Host::close() after the last.
template <class Host>
struct Sched {
  static const char* enable() {
    Host::open();
    Graphs<Host>::open();
    Lists<Host>::open();
    return nullptr;
  }

  static void finalize() {
    Lists<Host>::close();
    Graphs<Host>::close();
    Host::close();
  }

  static int progress() {
    const bool graphs_moved = Graphs<Host>::advance();
    return Lists<Host>::advance() || graphs_moved ? 1 : 0;
  }

  static constexpr systole_sched_module_t kModule = {
      .base = {.version = SYSTOLE_SCHED_VERSION,
               .flags = SYSTOLE_MCA_COMPLETE | SYSTOLE_MCA_CONCURRENT | SYSTOLE_SCHED_INDEXED,
               .enable = enable,
               .progress = progress},
      .create = Graphs<Host>::create,
      .destroy = Graphs<Host>::destroy,
      .start = Graphs<Host>::start,
      .poll = Graphs<Host>::poll,
      .awaits = Graphs<Host>::awaits,
      .list_create = Lists<Host>::create,
      .list_destroy = Lists<Host>::destroy,
      .list_start = Lists<Host>::start,
      .list_poll = Lists<Host>::poll};
};

}  // namespace systole::support
