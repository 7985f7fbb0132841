// The reference for reductions. Its operands keep every result exact, in any order of evaluation.
#pragma once

#include "test/conformance/trial.hpp"

namespace systole::check {

struct Arithmetic {
  // Every operator on every type where it is defined.
  static std::vector<Arithmetic> all();

  size_t size() const { return systole_type_size(type); }
  std::string name() const;
  // What the member of this rank contributes.
  Bytes operands(size_t count, int rank) const;
  Bytes combine(const Bytes& left, const Bytes& right) const;
  // Compares values, not bytes: a long double has padding, and zero has two signs.
  void require(const Trial& trial, const void* found, const Bytes& wanted,
               const std::string& what) const;
  // By its effect, since both the largest float and infinity would do for a minimum.
  void require_identity(const Trial& trial, const void* found, size_t count,
                        const std::string& what) const;

  systole_type_t type;
  systole_reduction_t reduction;
};

}  // namespace systole::check
