#include "provider.hpp"

#include <rdma/fi_errno.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <systole/mca/support/limits.hpp>
#include <systole/mca/support/thread.hpp>
#include <vector>

namespace ofi {
namespace {

std::string_view core_of(const fi_info& info) {
  const std::string_view name = info.fabric_attr->prov_name;
  return name.substr(0, name.find(';'));
}

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

enum Merit { kOneHostOnly, kSlowSockets, kLayeredTcp, kTcp, kFabric };

Merit merit_of(const fi_info& info) {
  const std::string_view core = core_of(info);
  if (is_among(core, {"shm", "sm2"})) return kOneHostOnly;
  if (is_among(core, {"tcp", "net"}))
    return core == info.fabric_attr->prov_name ? kTcp : kLayeredTcp;
  // psm3 also runs over plain sockets.
  return is_among(core, {"sockets", "udp"}) || services->job->fabric == nullptr ? kSlowSockets
                                                                                : kFabric;
}

size_t rank_on_host() {
  size_t rank = 0;
  for (int pe = 0; pe < services->job->pe; ++pe) rank += engine::boot().is_local(pe) != 0 ? 1 : 0;
  return rank;
}

}  // namespace

void check(ssize_t result, const char* call) {
  if (result >= 0) return;
  throw Error(cat(call, ": ", fi_strerror(static_cast<int>(-result)),
                  result == -FI_ENOMEM ? lock_limit_hint() : ""));
}

Provider::Provider(const Settings& settings) : info_(nullptr, fi_freeinfo) {
  demand_room({.who = "libfabric", .descriptors = 48, .address_space_mib = 256});
  // ofi_rxm sizes its completion queue by this. The default overflows in a large job, and is more
  // than some cards take.
  const int64_t endpoints =
      services->job->n_pes * (services->job->threads != 0 ? 1 + settings.workers : 1);
  const Suggestion peers("FI_UNIVERSE_SIZE", std::clamp<int64_t>(endpoints, 32, 8192));
  const bool wants_atomics = settings.atomic_path == Settings::kNative;
  info_ = choose(settings.provider, settings.domain, wants_atomics ? FI_ATOMIC : 0);
  // Not at first: the request would put a layer that emulates atomics on top of some providers.
  if (settings.atomic_path == Settings::kAuto && has_atomics_in_hardware())
    info_ = choose(info_->fabric_attr->prov_name, info_->domain_attr->name, FI_ATOMIC);
}

Provider::Info Provider::choose(const char* provider, const char* domain, uint64_t capabilities) {
  const auto given = [](const char* text) { return text != nullptr && *text != '\0'; };
  const Info hints(fi_allocinfo(), fi_freeinfo);
  hints->caps = FI_TAGGED | FI_RMA | capabilities;
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  // The engine restores the order of messages, and orders the rest by completing it.
  hints->tx_attr->msg_order = 0;
  // Each worker has a domain, which one thread at a time uses, and which the engine polls.
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
  // Without FI_MR_LOCAL, the provider registers local buffers itself, through its cache.
  hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  if (given(provider)) hints->fabric_attr->prov_name = strdup(provider);

  const HelperMask for_new_threads;
  fi_info* first = nullptr;
  check(fi_getinfo(FI_VERSION(1, 17), nullptr, nullptr, 0, hints.get(), &first), "fi_getinfo");
  const Info all(first, fi_freeinfo);
  std::vector<const fi_info*> fit;
  for (const fi_info* info = first; info != nullptr; info = info->next) {
    if (merit_of(*info) != kOneHostOnly && info->ep_attr->max_msg_size >= engine::kLargestMessage &&
        (!given(domain) || std::strcmp(domain, info->domain_attr->name) == 0))
      fit.push_back(info);
  }
  if (fit.empty()) throw Error("no provider that reaches other hosts has such a domain");
  const fi_info* best =
      *std::ranges::max_element(fit, {}, [](auto* info) { return merit_of(*info); });
  // On these fabrics every card reaches every other, so a host's PEs can spread over its cards.
  if (is_among(core_of(*best), {"cxi", "efa"})) {
    std::erase_if(fit, [&](const fi_info* info) {
      return std::strcmp(info->fabric_attr->name, best->fabric_attr->name) != 0 ||
             info->ep_attr->protocol != best->ep_attr->protocol;
    });
    best = fit[rank_on_host() % fit.size()];
  }
  return {fi_dupinfo(best), fi_freeinfo};
}

std::string_view Provider::core() const { return core_of(*info_); }

bool Provider::is_on_fabric() const { return merit_of(*info_) == kFabric; }

// The others run on the target's CPU, where aggregation is faster. Worker::emulates_rma may object.
bool Provider::has_rma_in_hardware() const {
  return has_atomics_in_hardware() || core() == "efa" ||
         (core() == "verbs" && info_->ep_attr->protocol == FI_PROTO_RXM);
}

}  // namespace ofi
