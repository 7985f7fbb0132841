#include "runtime/memory/direct.hpp"

namespace {
systole_direct_t for_inlined_rma, for_inlined_atomics;
}  // namespace

systole_direct_t* const systole_direct_rma = &for_inlined_rma;
systole_direct_t* const systole_direct_atomic = &for_inlined_atomics;

namespace systole {

namespace {

bool is_direct(const systole_mca_module_t& best) { return (best.flags & SYSTOLE_MCA_DIRECT) != 0; }

}  // namespace

Mappings::Mappings(const Modules& modules, Memory& memory, const systole_mca_job_t& job,
                   bool at_start)
    : modules_(modules), memory_(memory), pe_(job.pe), is_open_(static_cast<size_t>(job.n_pes)) {
  rma_.heap = rma_.globals = atomic_.heap = atomic_.globals = std::vector<char*>(is_open_.size());
  // An earlier init may have left its own.
  for (systole_direct_t* inlined : {systole_direct_rma, systole_direct_atomic})
    std::ranges::fill(
        std::span(inlined->views).first(std::min<size_t>(job.n_pes, SYSTOLE_DIRECT_PES)),
        std::remove_extent_t<decltype(inlined->views)>());
  for (int pe = 0; pe < job.n_pes; ++pe) {
    all_direct_ = all_direct_ && is_direct(modules.rma(pe).base) &&
                  is_direct(modules.atomic().base) && maps(pe);
    if (at_start) open(pe);
  }
}

void Mappings::open(int pe) {
  const auto index = static_cast<size_t>(pe);
  const std::scoped_lock guard(opening_);
  if (is_open_[index]) return;
  char* heap = view(pe, Memory::kHeap);
  if (heap != nullptr && pe != pe_) memory_.heap().add_twin(heap);
  // Relaxed: a view only goes from null to a mapping that the kernel has made.
  const auto show = [&](Views& views, systole_direct_t& inlined) {
    char* globals = view(pe, Memory::kGlobals);
    __atomic_store_n(&views.heap[index], heap, __ATOMIC_RELAXED);
    __atomic_store_n(&views.globals[index], globals, __ATOMIC_RELAXED);
    if (index >= SYSTOLE_DIRECT_PES) return;
    __atomic_store_n(&inlined.views[index].heap, heap, __ATOMIC_RELAXED);
    __atomic_store_n(&inlined.views[index].globals, globals, __ATOMIC_RELAXED);
  };
  if (is_direct(modules_.rma(pe).base)) show(rma_, *systole_direct_rma);
  if (is_direct(modules_.atomic().base)) show(atomic_, *systole_direct_atomic);
  is_open_[index] = true;
}

char* Mappings::base(int pe, int segment) {
  use(pe);
  return view(pe, segment);
}

char* Mappings::view(int pe, int segment) const {
  if (pe == pe_) return static_cast<char*>(memory_.segments()[static_cast<size_t>(segment)].base);
  const auto map = modules_.rma(pe).map;
  return map != nullptr ? static_cast<char*>(map(pe, segment)) : nullptr;
}

Direct Mappings::direct(const Views& views) const {
  const auto window = [&](size_t index, const std::vector<char*>& by_pe) {
    const systole_mca_segment_t& segment = memory_.segments().at(index);
    if (segment.writable == 0) return Window();
    return Window{reinterpret_cast<uintptr_t>(segment.base), segment.size,
                  segment.size - Window::kMargin, by_pe.data()};
  };
  return {static_cast<unsigned>(views.heap.size()), window(Memory::kHeap, views.heap),
          window(Memory::kGlobals, views.globals)};
}

}  // namespace systole
