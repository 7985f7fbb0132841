#include "builder.hpp"

namespace basic {
namespace {

systole_sched_place_t place(Place at) { return {at.buffer, at.offset}; }

}  // namespace

Builder::Builder(const Request& request, int radix)
    : request(request),
      rank(request.team->rank),
      size(request.team->size),
      bytes(block_bytes(request)),
      radix(radix) {}

// The last entry of after_ is the step that ends the previous stage.
void Builder::add(systole_sched_step_t step) {
  if (!after_.empty()) {
    step.first_after = after_.size() - 1;
    step.n_after = 1;
  }
  steps_.push_back(step);
}

void Builder::then() {
  const size_t steps = steps_.size() - stage_start_;
  if (steps == 0) return;
  if (steps > 1) {
    const size_t first_after = after_.size();
    for (size_t i = stage_start_; i < steps_.size(); ++i)
      after_.push_back(static_cast<uint32_t>(i));
    steps_.push_back({.kind = SYSTOLE_SCHED_JOIN, .first_after = first_after, .n_after = steps});
  }
  after_.push_back(static_cast<uint32_t>(steps_.size() - 1));
  stage_start_ = steps_.size();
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
  const Place start{Place::kTemporary, temporary_bytes_};
  temporary_bytes_ += (length + kApart - 1) / kApart * kApart;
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

Part Builder::block_of(int giver) const {
  const Shape shape(request);
  return {shape.dest_offset(wrap(giver)), shape.items_of(wrap(giver))};
}

systole_sched_plan_t Builder::plan() const {
  return {sizeof(systole_sched_step_t), steps_.data(), steps_.size(), after_.data()};
}

}  // namespace basic
