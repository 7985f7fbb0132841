#include "builder.hpp"

namespace basic {

Builder::Builder(Draft& draft, const TeamConfig& config, const Request& request)
    : config(config),
      request(request),
      rank(request.team->rank),
      size(request.team->size),
      bytes(block_bytes(request)),
      draft_(draft) {}

Builder::Builder(const Builder& whole, const Request& request, Place dest, Place source)
    : Builder(whole.draft_, whole.config, request) {
  dest_ = dest;
  source_ = source;
}

systole_sched_place_t Builder::place(Place at) const {
  if (at.buffer != Place::kTemporary)
    at = (at.buffer == Place::kDest ? dest_ : source_) + at.offset;
  return {at.buffer, at.offset};
}

// The last entry of `after` is the step that ends the previous stage.
void Builder::add(systole_sched_step_t step) {
  if (!draft_.after.empty()) {
    step.first_after = draft_.after.size() - 1;
    step.n_after = 1;
  }
  draft_.steps.push_back(step);
}

void Builder::then() {
  const size_t steps = draft_.steps.size() - draft_.stage_start;
  if (steps == 0) return;
  if (steps > 1) {
    const size_t first_after = draft_.after.size();
    for (size_t i = draft_.stage_start; i < draft_.steps.size(); ++i)
      draft_.after.push_back(static_cast<uint32_t>(i));
    draft_.steps.push_back(
        {.kind = SYSTOLE_SCHED_JOIN, .first_after = first_after, .n_after = steps});
  }
  draft_.after.push_back(static_cast<uint32_t>(draft_.steps.size() - 1));
  draft_.stage_start = draft_.steps.size();
}

void Builder::send(int to, Place source, size_t length) {
  add({.kind = SYSTOLE_SCHED_SEND,
       .peer = systole_coll_team_pe(request.team, wrap(to)),
       .source = place(source),
       .blocks = {length, 1}});
}

void Builder::recv(int from, Place dest, size_t length) {
  add({.kind = SYSTOLE_SCHED_RECV,
       .peer = systole_coll_team_pe(request.team, wrap(from)),
       .dest = place(dest),
       .blocks = {length, 1}});
}

void Builder::copy(Place dest, Place source, const systole_rma_blocks_t& blocks) {
  add({.kind = SYSTOLE_SCHED_COPY, .dest = place(dest), .source = place(source), .blocks = blocks});
}

void Builder::reduce(Place dest, Place left, Place right, size_t length) {
  add({.kind = SYSTOLE_SCHED_REDUCE,
       .dest = place(dest),
       .source = place(left),
       .operand = place(right),
       .blocks = {length, 1},
       .type = request.type,
       .reduction = request.reduction});
}

Place Builder::temporary(size_t length) {
  const Place start{Place::kTemporary, draft_.temporary_bytes};
  draft_.temporary_bytes += (length + kLinePair - 1) / kLinePair * kLinePair;
  return start;
}

Part Builder::cut(int first, int end, int parts) const {
  const auto boundary = [&](int index) {
    const auto i = static_cast<size_t>(index);
    const auto n = static_cast<size_t>(parts);
    return (request.count / n * i + std::min(i, request.count % n)) * request.element_size;
  };
  return {boundary(first), boundary(end) - boundary(first)};
}

Part Builder::block_of(int sender) const {
  const Shape shape(request);
  return {shape.dest_offset(wrap(sender)), shape.items_of(wrap(sender))};
}

}  // namespace basic
