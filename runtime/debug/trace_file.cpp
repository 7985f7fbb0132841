#include "runtime/debug/trace_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <filesystem>
#include <set>
#include <systole/mca/support/launcher.hpp>
#include <unordered_map>

#include "framework/diag/messages.hpp"

namespace systole {
namespace {

// The file always ends with this, so it is valid JSON whenever the job ends.
constexpr std::string_view kTail = "\n]}\n";
constexpr size_t kPieceBytes = size_t{256} << 10U;
constexpr int kPingPongs = 16;
// Where the arrows of one-sided transfers meet their target. No thread or extra row has this id.
constexpr Trace::Row kMemoryRow = (1 << 23) - 1;

std::string microseconds(int64_t nanoseconds) {
  return cat(nanoseconds / 1000, ".", cat(1000 + nanoseconds % 1000).substr(1));
}

class OpenFile {
 public:
  OpenFile(const std::string& path, int flags)
      : path_(path), fd_(open(path.c_str(), O_RDWR | O_CLOEXEC | flags, 0666)) {
    if (fd_ < 0) give_up();
  }
  ~OpenFile() { close(fd_); }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  int fd() const { return fd_; }

  bool starts_with(const std::string& text) const {
    std::string found(text.size(), '\0');
    return pread(fd_, found.data(), found.size(), 0) >= 0 && found == text;
  }

  // False, with the reason in errno, if it could not write it all.
  bool write_at(off_t offset, std::string_view text) const {
    while (!text.empty()) {
      const ssize_t written = pwrite(fd_, text.data(), text.size(), offset);
      if (written < 0 && errno != EINTR) return false;
      text.remove_prefix(static_cast<size_t>(std::max<ssize_t>(written, 0)));
      offset += std::max<ssize_t>(written, 0);
    }
    return true;
  }

  [[noreturn]] void give_up(int error = errno) const {
    throw Error(cat("cannot write the trace to ", path_, " (base_trace): ", std::strerror(error)));
  }

 private:
  const std::string& path_;
  int fd_;
};

// One PE's events as JSON, each after a comma.
class EventWriter {
 public:
  EventWriter(int pe, uint64_t salt, const DebugChannel::Sink& emit)
      : pe_(pe), salt_(salt), emit_(emit) {}

  void name_process(uint64_t dropped, int64_t now) {
    const std::string label = support::launcher::host_name() +
                              (dropped != 0 ? cat(", ", dropped, " events dropped") : "");
    metadata("process_name", pe_, 0, "\"name\":" + json_string(cat("PE ", pe_)));
    metadata("process_sort_index", pe_, 0, cat("\"sort_index\":", pe_));
    metadata("process_labels", pe_, 0, "\"labels\":" + json_string(label));
    if (dropped != 0) {
      event('i', "dropped events", pe_, getpid(), now,
            cat(R"(,"s":"p","args":{"dropped":)", dropped, "}"));
    }
  }

  void write(const TraceEvent& it, std::string_view name, int64_t start, int64_t end) {
    switch (it.kind) {
      case TraceEvent::kRowName:
        metadata("thread_name", pe_, it.row, "\"name\":" + json_string(name));
        break;
      case TraceEvent::kSpan: span(name, pe_, it.row, start, end, it.peer, it.bytes); break;
      case TraceEvent::kArrowFrom: arrow('s', it.id, pe_, it.row, start); break;
      case TraceEvent::kArrowTo: arrow('f', it.id, pe_, it.row, start); break;
      case TraceEvent::kWrite:
      case TraceEvent::kRead: one_sided(it, name, start, end); break;
      case TraceEvent::kSend:
      case TraceEvent::kReceive: packet(it, name, start); break;
    }
    if (text_.size() >= kPieceBytes) flush();
  }

  void flush() { emit_(std::exchange(text_, {})); }

 private:
  void event(char phase, std::string_view name, int pe, Trace::Row row, int64_t time,
             const std::string& rest) {
    text_ += cat(",\n{\"ph\":\"", std::string_view(&phase, 1), R"(","name":)", json_string(name),
                 R"(,"pid":)", pe, R"(,"tid":)", row, R"(,"ts":)", microseconds(time), rest, "}");
  }

  void metadata(const char* name, int pe, Trace::Row row, const std::string& arguments) {
    event('M', name, pe, row, 0, cat(R"(,"args":{)", arguments, "}"));
  }

  // As a string, because a JavaScript number has only 53 bits.
  std::string id_text(uint64_t id) const {
    return cat("\"", reinterpret_cast<const void*>(id ^ salt_), "\"");
  }
  uint64_t new_id() { return Trace::arrow_id({static_cast<uint64_t>(pe_), ++n_ids_, salt_}); }

  void span(std::string_view name, int pe, Trace::Row row, int64_t start, int64_t end, int peer,
            uint64_t bytes) {
    std::vector<std::string> parts;
    if (peer >= 0) parts.push_back(cat("\"peer\":", peer));
    if (bytes != 0) parts.push_back(cat("\"bytes\":", bytes));
    const std::string arguments = parts.empty() ? "" : cat(R"(,"args":{)", join(parts, ","), "}");
    if (row != Trace::kOverlapping) {
      event('X', name, pe, row, start, cat(R"(,"dur":)", microseconds(end - start), arguments));
      return;
    }
    const std::string id = R"(,"cat":"operation","id":)" + id_text(new_id());
    event('b', name, pe, getpid(), start, id + arguments);
    event('e', name, pe, getpid(), end, id);
  }

  void arrow(char phase, uint64_t id, int pe, Trace::Row row, int64_t time) {
    event(phase, "transfer", pe, row, time,
          cat(R"(,"cat":"transfer","id":)", id_text(id), phase == 'f' ? R"(,"bp":"e")" : ""));
  }

  // The target knows nothing of it, so the origin records both ends.
  void one_sided(const TraceEvent& it, std::string_view name, int64_t start, int64_t end) {
    if (targets_.insert(it.peer).second) {
      metadata("thread_name", it.peer, kMemoryRow, R"("name":"symmetric memory")");
    }
    const uint64_t id = new_id();
    span(name, pe_, it.row, start, end, it.peer, it.bytes);
    if (it.kind == TraceEvent::kWrite) {
      arrow('s', id, pe_, it.row, start);
      span("written", it.peer, kMemoryRow, end, end, pe_, it.bytes);
      arrow('f', id, it.peer, kMemoryRow, end);
    } else {
      const int64_t middle = start + (end - start) / 2;
      span("read", it.peer, kMemoryRow, start, start, pe_, it.bytes);
      arrow('s', id, it.peer, kMemoryRow, start);
      arrow('f', id, pe_, it.row, middle);
    }
  }

  // Packets that are alike arrive in order, so both ends can number them.
  void packet(const TraceEvent& it, std::string_view name, int64_t time) {
    const bool sends = it.kind == TraceEvent::kSend;
    const uint64_t number = (sends ? sent_ : received_)[it.id]++;
    span(cat(sends ? "sent: " : "received: ", name), pe_, it.row, time, time, it.peer, it.bytes);
    arrow(sends ? 's' : 'f', Trace::arrow_id({it.id, number}), pe_, it.row, time);
  }

  int pe_;
  uint64_t salt_;
  const DebugChannel::Sink& emit_;
  std::string text_;
  uint64_t n_ids_ = 0;
  std::set<int> targets_;
  std::unordered_map<uint64_t, uint64_t> sent_;
  std::unordered_map<uint64_t, uint64_t> received_;
};

}  // namespace

std::string json_string(std::string_view text) {
  std::string json = "\"";
  while (!text.empty()) {
    const size_t bytes = utf8_length(text);
    const auto first = static_cast<uint8_t>(text[0]);
    if (bytes == 0) {
      json += "\\ufffd";
    } else if (first < ' ') {
      json += cat("\\u00", first / 16, std::string_view(&"0123456789abcdef"[first % 16], 1));
    } else {
      if (first == '"' || first == '\\') json += '\\';
      json += text.substr(0, bytes);
    }
    text.remove_prefix(std::max<size_t>(bytes, 1));
  }
  return json + '"';
}

TraceFile::TraceFile(const systole_boot_module_t& boot, const std::string& path, size_t log_bytes)
    : boot_(boot), log_(log_bytes) {
  if (boot.pe() != 0) return;
  static const uint64_t kFirstInit = Trace::now();
  origin_ = kFirstInit;
  salt_ = Trace::arrow_id({Trace::now()});
  path_ = std::filesystem::absolute(path);  // the program may change folder
  create();
}

void TraceFile::create() const {
  const OpenFile file(path_, O_CREAT);
  if (file.starts_with(head())) return;
  // A device cannot be truncated, and need not be.
  if ((ftruncate(file.fd(), 0) != 0 && errno != EINVAL) || !file.write_at(0, cat(head(), kTail))) {
    file.give_up();
  }
}

// The origin tells this job's file from one that an earlier job left on another host.
std::string TraceFile::head() const {
  return cat(R"({"displayTimeUnit":"ns","otherData":{"origin":")", origin_, R"("},"traceEvents":[)",
             "\n",
             R"({"ph":"M","name":"process_name","pid":0,"tid":0,"ts":0,"args":{"name":"PE 0"}})");
}

// Cristian's method (1989): of several exchanges with PE 0, the quickest bounds the error best. One
// PE does it for each host, so that a host's PEs stay exactly in step.
TraceFile::Reading TraceFile::compare_clocks(const DebugChannel& channel) const {
  const auto now = [] { return static_cast<int64_t>(Trace::now()); };
  std::map<int, std::vector<int>> hosts;
  const auto host_of = [&](int pe) {
    if (boot_.host_of != nullptr) return boot_.host_of(pe);
    return boot_.is_local(0) != 0 && boot_.is_local(pe) != 0 ? 0 : pe;
  };
  for (int pe = 0; pe < boot_.n_pes(); ++pe) hosts[host_of(pe)].push_back(pe);

  Reading best{now(), 0};
  const std::vector<int>& neighbours = hosts.at(host_of(boot_.pe()));
  if (boot_.pe() == 0) {
    for (const auto& [host, pes] : hosts) {
      for (int turn = 0; pes[0] != 0 && turn < kPingPongs; ++turn) {
        channel.recv(pes[0], nullptr, 0);
        const int64_t time = now();
        channel.send(pes[0], &time, sizeof time);
      }
    }
  } else if (neighbours[0] == boot_.pe()) {
    int64_t quickest = INT64_MAX;
    for (int turn = 0; turn < kPingPongs; ++turn) {
      const int64_t asked = now();
      int64_t theirs = 0;
      channel.send(0, nullptr, 0);
      channel.recv(0, &theirs, sizeof theirs);
      if (const int64_t trip = now() - asked; trip < quickest) {
        quickest = trip;
        best = {asked + trip / 2, theirs - (asked + trip / 2)};
      }
    }
    for (size_t i = 1; i < neighbours.size(); ++i) channel.send(neighbours[i], &best, sizeof best);
  } else if (neighbours[0] != 0) {
    channel.recv(neighbours[0], &best, sizeof best);
  }
  return best;
}

void TraceFile::align_clocks(const DebugChannel& channel) {
  struct {
    uint64_t origin;
    uint64_t salt;
    std::array<char, PATH_MAX> path;
  } card{origin_, salt_, {}};
  if (boot_.pe() == 0) {
    path_.copy(card.path.data(), card.path.size() - 1);
    boot_.put("trace", &card, sizeof card - card.path.size() + std::strlen(card.path.data()));
  }
  boot_.fence();
  boot_.get(0, "trace", &card, sizeof card);
  origin_ = card.origin;
  salt_ = card.salt;
  path_ = card.path.data();
  first_ = compare_clocks(channel);
  ready_ = true;
}

int64_t TraceFile::job_time(uint64_t time) const {
  const auto here = static_cast<int64_t>(time);
  const auto drifted = static_cast<int64_t>(drift_ * static_cast<double>(here - first_.time));
  return std::max<int64_t>(here + first_.offset + drifted - static_cast<int64_t>(origin_), 0);
}

void TraceFile::emit_events(const DebugChannel::Sink& emit) const {
  EventWriter writer(boot_.pe(), salt_, emit);
  writer.name_process(log_.dropped(), job_time(Trace::now()));
  log_.each([&](const TraceEvent& event, std::string_view name) {
    writer.write(event, name, job_time(event.start), job_time(std::max(event.start, event.end)));
  });
  writer.flush();
}

void TraceFile::append(std::string_view events) const {
  const OpenFile file(path_, 0);
  flock(file.fd(), LOCK_EX);  // until it is closed; without locks only a rescue is at risk
  const off_t end = lseek(file.fd(), 0, SEEK_END) - std::ssize(kTail);
  if (end < 0) return;  // such as /dev/null
  if (!file.starts_with(head())) {
    throw Error(cat("another job has replaced the trace ", path_, " (base_trace)"));
  }
  if (file.write_at(end, cat(events, kTail))) return;
  const int error = errno;
  if (ftruncate(file.fd(), end) == 0) file.write_at(end, kTail);
  file.give_up(error);
}

void TraceFile::write(const DebugChannel& channel) {
  ready_ = false;
  // Again, since a program that this one ran may have had the same setting.
  if (boot_.pe() == 0) create();
  // Clocks drift by parts in a million. Over a short job the readings' own error is more than that.
  constexpr int64_t kLeastTimeForDrift = 1'000'000'000;
  if (const Reading last = compare_clocks(channel); last.time - first_.time > kLeastTimeForDrift) {
    drift_ = static_cast<double>(last.offset - first_.offset) /
             static_cast<double>(last.time - first_.time);
  }
  channel.gather([&](const DebugChannel::Sink& emit) { emit_events(emit); },
                 [&](std::string_view events) { append(events); });

  uint64_t dropped = 0;
  channel.gather([&](const DebugChannel::Sink& emit) { emit(cat(log_.dropped())); },
                 [&](std::string_view count) { dropped += std::stoull(std::string(count)); });
  if (dropped != 0) {
    say(cat("warning: the trace has dropped ", dropped, " events; raise base_trace_size"));
  }
}

void TraceFile::rescue() {
  if (!ready_.exchange(false)) return;
  try {
    emit_events([&](std::string_view events) { append(events); });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the job's own error matters more
  }
}

}  // namespace systole
