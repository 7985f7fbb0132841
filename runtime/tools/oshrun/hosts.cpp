#include "runtime/tools/oshrun/hosts.hpp"

#include <numeric>

#include "framework/util/text.hpp"
#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

// `Setting` is a string or an optional, which is empty if the user did not give it.
template <class Setting>
void merge_setting(const Host& host, const char* what, Setting& known, const Setting& given) {
  if (given == Setting() || given == known) return;
  if (known != Setting())
    throw Error(cat(quote(host.name), " was given another ", what, " before"));
  known = given;
}

}  // namespace

int Hosts::add(const Host& host) {
  const auto [entry, is_new] = index_.try_emplace(lower(host.name), all_.size());
  if (is_new && std::ssize(all_) == limits_.hosts) {
    throw Error(cat("there are more than ", limits_.hosts, " hosts"));
  }
  Host& known = is_new ? all_.emplace_back(host) : all_.at(entry->second);
  if (!is_new) {
    known.slots += host.slots;
    known.is_counted = true;
    merge_setting(host, "max_slots", known.max_slots, host.max_slots);
    merge_setting(host, "user", known.user, host.user);
    merge_setting(host, "port", known.port, host.port);
  }
  if (known.slots > room_on(known)) {
    throw Error(cat(quote(host.name), " has ", known.slots, " slots, and ",
                    known.max_slots ? "its max_slots is " : "the limit for one host is ",
                    room_on(known)));
  }
  slots_ += host.slots;
  if (slots_ > limits_.slots)
    throw Error(cat("the hosts have more than ", limits_.slots, " slots"));
  return static_cast<int>(entry->second);
}

std::optional<int> Hosts::pes_asked_for() const {
  if (all_.empty() || (all_.size() == 1 && !all_[0].is_counted)) return std::nullopt;
  return slots_;
}

void Hosts::check_room_for(int n_pes) const {
  int64_t room = 0;
  for (const Host& host : all_) room += room_on(host);
  if (all_.empty() || n_pes <= room) return;
  throw Error(cat("the hosts have room for ", counted(room, "PE"), ", not ", n_pes,
                  ": each takes its max_slots, or else ", limits_.slots_of_one));
}

std::vector<int> Hosts::shares_of(int n_pes) const {
  check_room_for(n_pes);
  const auto with_extra = [&](const Host& host, int extra) {
    return std::min(host.slots + extra, room_on(host));
  };
  const auto holds = [&](int extra) {
    int64_t total = 0;
    for (const Host& host : all_) total += with_extra(host, extra);
    return total;
  };
  // The fewest PEs beyond its slots that some host must take.
  int extra = 0;
  for (int enough = limits_.slots_of_one; extra < enough;) {
    const int middle = (extra + enough) / 2;
    if (holds(middle) >= n_pes) {
      enough = middle;
    } else {
      extra = middle + 1;
    }
  }
  int left = n_pes - (extra == 0 ? 0 : static_cast<int>(holds(extra - 1)));
  std::vector<int> shares;
  shares.reserve(all_.size());
  for (const Host& host : all_) {
    const int sure = extra == 0 ? 0 : with_extra(host, extra - 1);
    const int more = std::min(with_extra(host, extra) - sure, left);
    left -= more;
    shares.push_back(sure + more);
  }
  return shares;
}

std::vector<int> Hosts::place(int n_pes, bool in_turn) const {
  std::vector<int> room = shares_of(std::max(n_pes, in_turn ? slots_ : 0));
  std::vector<int> open(all_.size());
  std::iota(open.begin(), open.end(), 0);
  std::vector<int> host_of_pe;
  while (std::ssize(host_of_pe) < n_pes) {
    for (const int host : open) {
      const int pes = in_turn ? 1 : room[host];
      host_of_pe.insert(host_of_pe.end(), static_cast<size_t>(pes), host);
      room[host] -= pes;
    }
    std::erase_if(open, [&](int host) { return room[host] == 0; });
  }
  host_of_pe.resize(static_cast<size_t>(n_pes));
  return host_of_pe;
}

}  // namespace systole::oshrun
