#include "keys.hpp"

#include "port.hpp"

namespace systole::engine {

void Registry::answer(Link& link, int segment, size_t known, size_t needed) {
  const Network& network = link.port.network;
  char* base = network.memory.find({link.pe, segment, needed}, 1, true) - needed;
  // A PE without native operations may give its pages away. The peer goes on with messages.
  if (!network.needs_keys()) return;
  std::vector<Range>& ranges = segments_[segment];
  const size_t end = ranges.empty() ? 0 : ranges.back().offset + ranges.back().bytes;
  if (const size_t used = std::max(needed + 1, services->segment_in_use(segment)); used > end) {
    // A heap that grows in small steps must not get a range for each.
    const size_t grain = network.traits.key_grain;
    const size_t wanted = (std::max(used, end + end / 8) + grain - 1) / grain * grain;
    const size_t bytes = std::min(wanted, services->segment(segment)->size) - end;
    std::string packed = link.port.worker().expose({base + end, bytes});
    ranges.push_back({end, bytes, std::move(packed)});
  }
  for (const Range& range : ranges) {
    if (range.offset < known) continue;
    link.append(record_for(Op::kKey, {link.pe, segment, range.offset}),
                cat(bytes_of(uint64_t{range.bytes}), range.packed));
  }
}

std::optional<Keys::Reach> Keys::find(Link& link, systole_mca_remote_t place) {
  const Traits& traits = link.port.network.traits;
  if (traits.key_grain == 0) {
    if (!link.is_open()) return std::nullopt;
    return Reach{{place}, traits.largest_native};
  }
  Segment& segment = segments_[place.segment];
  if (place.offset < segment.known) {
    const auto& [end, range] = *segment.by_end.upper_bound(place.offset);
    return Reach{{place, range.key.get(), place.offset - range.offset},
                 std::min(end - place.offset, traits.largest_native)};
  }
  // One question at a time, as its answer is likely to cover all.
  if (segment.asked <= segment.known) {
    segment.asked = place.offset + 1;
    link.append(record_for(Op::kAskKeys, {place.pe, place.segment, segment.known}),
                bytes_of(uint64_t{place.offset}));
  }
  return std::nullopt;
}

void Keys::add(Link& link, int number, size_t offset, size_t bytes, std::unique_ptr<Key> key) {
  Segment& segment = segments_[number];
  if (segment.asked == 0 || offset > segment.known || bytes == 0)
    refuse(link.pe, "has a key that was not asked for");
  // Two answers overlap if the second question left while the first was arriving.
  if (offset < segment.known) return;
  segment.known = offset + bytes;
  segment.by_end[segment.known] = {offset, std::move(key)};
}

}  // namespace systole::engine
