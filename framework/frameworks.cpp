// The list of frameworks.
#include "framework/atomic/atomic.hpp"
#include "framework/boot/boot.hpp"
#include "framework/channel/channel.hpp"
#include "framework/coll/coll.hpp"
#include "framework/device/device.hpp"
#include "framework/rma/rma.hpp"
#include "framework/sched/sched.hpp"

namespace systole {

std::span<const Framework* const> frameworks() {
  static constexpr std::array kAll = {&kBoot,    &kDevice, &kRma, &kAtomic,
                                      &kChannel, &kSched,  &kColl};
  return kAll;
}

}  // namespace systole
