#include "keys.hpp"

namespace systole::engine {

std::span<const Registry::Range> Registry::cover(const Network& network, Worker& worker,
                                                 systole_mca_remote_t needed) {
  char* base = network.memory.find(needed, 1, true) - needed.offset;
  // A PE without native operations may give its pages away. The peer goes on with messages.
  if (!network.needs_keys()) return {};
  std::vector<Range>& ranges = segments_[needed.segment];
  const size_t end = ranges.empty() ? 0 : ranges.back().offset + ranges.back().bytes;
  const size_t used = std::max(needed.offset + 1, services->segment_in_use(needed.segment));
  if (used > end) {
    // A heap that grows in small steps must not get a range for each.
    const size_t grain = network.traits.key_grain;
    const size_t wanted = (std::max(used, end + end / 8) + grain - 1) / grain * grain;
    const size_t bytes = std::min(wanted, services->segment(needed.segment)->size) - end;
    std::string packed = worker.expose({base + end, bytes});
    ranges.push_back({end, bytes, std::move(packed)});
  }
  return ranges;
}

std::optional<Reach> Keys::find(systole_mca_remote_t place, size_t most_bytes) {
  const Segment& segment = segments_[place.segment];
  if (place.offset >= segment.known) return std::nullopt;
  const auto& [end, range] = *segment.by_end.upper_bound(place.offset);
  return Reach{{place, range.key.get(), place.offset - range.offset},
               std::min(end - place.offset, most_bytes)};
}

std::optional<size_t> Keys::ask(systole_mca_remote_t place) {
  Segment& segment = segments_[place.segment];
  if (segment.asked > segment.known) return std::nullopt;
  segment.asked = place.offset + 1;
  return segment.known;
}

void Keys::add(systole_mca_remote_t start, size_t bytes, std::unique_ptr<Key> key) {
  Segment& segment = segments_[start.segment];
  if (segment.asked == 0 || start.offset > segment.known || bytes == 0)
    refuse(start.pe, "has a key that was not asked for");
  // Two answers overlap if the second question left while the first was arriving.
  if (start.offset < segment.known) return;
  segment.known = start.offset + bytes;
  segment.by_end[segment.known] = {start.offset, std::move(key)};
}

}  // namespace systole::engine
