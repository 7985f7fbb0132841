#include "runtime/memory/direct.hpp"

namespace systole {

Mappings::Mappings(const Modules& modules, Memory& memory, const systole_mca_job_t& job)
    : modules_(modules), memory_(memory), pe_(job.pe) {
  const auto add = [&](Views& views, int pe, const systole_mca_module_t& best) {
    const bool direct = (best.flags & SYSTOLE_MCA_DIRECT) != 0;
    views.heap.push_back(direct ? base(pe, Memory::kHeap) : nullptr);
    views.globals.push_back(direct ? base(pe, Memory::kGlobals) : nullptr);
    all_direct_ = all_direct_ && views.heap.back() != nullptr && views.globals.back() != nullptr;
  };
  for (int pe = 0; pe < job.n_pes; ++pe) {
    add(rma_, pe, modules.rma(pe).base);
    add(atomic_, pe, modules.atomic().base);
    if (char* heap = base(pe, Memory::kHeap); heap != nullptr && pe != pe_)
      memory.heap().add_twin(heap);
  }
}

char* Mappings::base(int pe, int segment) const {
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
