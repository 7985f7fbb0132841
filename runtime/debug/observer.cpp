#include "runtime/debug/observer.hpp"

#include <cstdio>
#include <numeric>

#include "framework/base/component_list.hpp"
#include "framework/diag/messages.hpp"

namespace systole {
namespace {

Observer* the_observer = nullptr;

const char* function_of(const systole_channel_request_t& packet) {
  return packet.function != nullptr ? packet.function : "a packet";
}

std::string counts_line(const std::array<std::string, 6>& cells) {
  constexpr std::array kWidths = {-5, -5, -15, -11, 12, 16};  // negative for flush left
  std::string line = " ";
  for (size_t i = 0; i < cells.size(); ++i) {
    const int missing = std::abs(kWidths.at(i)) - static_cast<int>(cells.at(i).size());
    const std::string blanks(static_cast<size_t>(std::max(missing, 0)), ' ');
    line += " " + (kWidths.at(i) < 0 ? cells.at(i) + blanks : blanks + cells.at(i));
  }
  return line;
}

void choose_layers(Traces& trace, const Param& param) {
  const std::optional<ComponentList> list = ComponentList::parse(param.text);
  const auto is_layer = [](const std::string& name) {
    return std::ranges::count(Traces::kLayers, name) != 0;
  };
  if (!list || !std::ranges::all_of(list->names, is_layer)) {
    throw Error(cat(param.describe(), " must be 'a,b' or '^a,b', with layers among ",
                    join({Traces::kLayers.begin(), Traces::kLayers.end()})));
  }
  for (size_t i = 0; i < trace.layers.size(); ++i) {
    const bool is_named = std::ranges::count(list->names, Traces::kLayers.at(i)) != 0;
    if (is_named != list->excludes) trace.layers.at(i).log = trace.log;
  }
}

}  // namespace

std::string Observer::wanted(const Params& params) {
  std::vector<std::string> names;
  if (params.find("base_check")->number != 0) names.emplace_back("base_check");
  if (!params.find("base_trace")->text.empty()) names.emplace_back("base_trace");
  if (params.find("base_stats")->number != 0) names.emplace_back("base_stats");
  return join(names);
}

Observer::Observer(const Params& params, const Modules& modules, const systole_mca_job_t& job,
                   Traces& trace, Statistics& statistics)
    : modules_(modules), pe_(job.pe), trace_(trace), statistics_(statistics) {
  the_observer = this;
  if (params.find("base_stats")->number != 0) counts_ = std::make_unique<TransferCounts>();
  statistics.counts = counts_.get();
  if (const std::string& path = params.find("base_trace")->text; !path.empty()) {
    const auto bytes = static_cast<size_t>(params.find("base_trace_size")->number);
    trace_file_ = std::make_unique<TraceFile>(*modules.boot(), path, bytes);
    trace.log = &trace_file_->log();
    choose_layers(trace, *params.find("base_trace_layers"));
  }
}

void Observer::intercept(Stack& channel, const Progress& progress, const Memory& memory) {
  memory_ = &memory;
  channel_ = std::make_unique<DebugChannel>(channel, progress);
  channel.interpose(offsetof(systole_channel_module_t, send), reinterpret_cast<uintptr_t>(send));
  channel.interpose(offsetof(systole_channel_module_t, recv), reinterpret_cast<uintptr_t>(recv));
}

void Observer::started() {
  if (counts_) counts_->take();  // the start-up's packets are not the program's
  if (trace_file_) {
    trace_file_->align_clocks(*channel_);
    set_last_act([] { the_observer->rescue_trace(); });
  }
  trace_.span("shmem_init", init_began_, Trace::now());
}

// On every team, since a member may be waiting in a call on any of them.
void Observer::leaving() {
  finalize_began_ = Trace::now();
  const std::scoped_lock lock(checks_mutex_);
  for (CallCheck* check : checks_) check->announce("shmem_finalize");
}

void Observer::finish_checks() {
  for (CallCheck* check : checks_) check->drain();
}

void Observer::report() {
  trace_.span("shmem_finalize", finalize_began_, Trace::now());
  if (counts_) print_counts();
  try {
    if (trace_file_) trace_file_->write(*channel_);
  } catch (const Error& error) {
    fatal(error.what());
  }
}

void Observer::rescue_trace() {
  if (trace_file_) trace_file_->rescue();
}

// ---- Collectives ----

void Observer::adopt(Team& team) {
  team.router->divert(run, &team);
  if (memory_->bounds() == nullptr || team.view.size == 1) return;
  team.check = std::make_unique<CallCheck>(*channel_, *team.router);
  const std::scoped_lock lock(checks_mutex_);
  checks_.push_back(team.check.get());
}

void Observer::forget(Team& team) {
  const std::scoped_lock lock(checks_mutex_);
  std::erase(checks_, team.check.get());
  team.check.reset();
}

bool Observer::advance_checks() {
  // A collective that this dispatches may drive progress, and come back here.
  if (memory_ == nullptr || memory_->bounds() == nullptr || advancing_.test_and_set()) return false;
  bool moved = false;
  {
    const std::scoped_lock lock(checks_mutex_);
    for (CallCheck* check : checks_) moved |= check->advance();
  }
  advancing_.clear();
  return moved;
}

void Observer::run(void* team, systole_coll_request_t& request) {
  const Observer& self = *the_observer;
  const Team& it = *static_cast<Team*>(team);
  const TraceSpan span(self.trace_[Layer::kCollectives], request.function, -1,
                       request.count * request.element_size);
  if (it.check) it.check->agree(request);
  self.count(it, request);
  it.router->run_pieces(request);
}

void Observer::start(Team& team, const systole_coll_request_t& request,
                     std::function<void()> dispatch) {
  const TraceSpan span(trace_[Layer::kCollectives], request.function, -1,
                       request.count * request.element_size);
  count(team, request);
  team.check ? team.check->agree(request, std::move(dispatch)) : dispatch();
}

// ---- Transfers ----

void ObservedAccess::begin(OneSided access) {
  the_observer->memory_->check_bounds(access.function,
                                      access.kind == OneSided::kGet ? "dest" : "source",
                                      access.buffer, access.buffer_bytes);
  access.start = Trace::now();
  access_ = access;
}

void ObservedAccess::end() const {
  if (access_) the_observer->transferred(*access_);
}

void Observer::transferred(const OneSided& access) {
  const auto& [kind, function, module, pe, bytes, buffer, buffer_bytes, start] = access;
  if (trace_[Layer::kRma].on()) {
    trace_file_->log().add({kind == OneSided::kGet ? TraceEvent::kRead : TraceEvent::kWrite,
                            Trace::kThisThread, pe, start, Trace::now(), bytes},
                           function);
  }
  if (kind == OneSided::kAtomic) {
    count(*modules_.stack("atomic"), module, offsetof(systole_atomic_module_t, fadd), "atomic", pe,
          bytes);
  } else if (kind == OneSided::kGet) {
    count(*modules_.stack("rma"), module, offsetof(systole_rma_module_t, get), "get", pe, bytes);
  } else {
    count(*modules_.stack("rma"), module, offsetof(systole_rma_module_t, put),
          kind == OneSided::kPut ? "put" : "put_signal", pe, bytes);
  }
}

void Observer::trace_packet(TraceEvent::Kind kind, const systole_channel_request_t& packet) {
  auto from = static_cast<uint64_t>(pe_);
  auto to = static_cast<uint64_t>(packet.peer);
  if (kind == TraceEvent::kReceive) std::swap(from, to);
  trace_file_->log().add({.kind = kind,
                          .peer = packet.peer,
                          .start = Trace::now(),
                          .bytes = packet.bytes,
                          .id = Trace::arrow_id({from, to, packet.context, packet.tag})},
                         function_of(packet));
}

void Observer::send(systole_channel_request_t* packet) {
  Observer& self = *the_observer;
  self.memory_->check_bounds(function_of(*packet), "the buffer", packet->buffer, packet->bytes);
  if (self.trace_[Layer::kPackets].on()) self.trace_packet(TraceEvent::kSend, *packet);
  self.count(*self.modules_.stack("channel"), nullptr, offsetof(systole_channel_module_t, send),
             "send", packet->peer, packet->bytes);
  self.channel_->start_send(*packet);
}

void Observer::recv(systole_channel_request_t* packet) {
  Observer& self = *the_observer;
  self.memory_->check_bounds(function_of(*packet), "the buffer", packet->buffer, packet->bytes);
  if (self.trace_[Layer::kPackets].on()) {
    Receipt& receipt = self.receipts_.take();
    receipt = {std::exchange(packet->callback, received), std::exchange(packet->user, &receipt)};
  }
  self.channel_->start_recv(*packet);
}

void Observer::received(systole_channel_request_t* packet) {
  Observer& self = *the_observer;
  Receipt& receipt = *static_cast<Receipt*>(packet->user);
  packet->callback = receipt.callback;
  packet->user = receipt.user;
  self.receipts_.give(receipt);
  self.trace_packet(TraceEvent::kReceive, *packet);
  systole_channel_complete(packet);
}

// ---- Statistics ----

void Observer::count(const Stack& stack, const void* module, size_t entry, const char* operation,
                     int pe, size_t bytes) const {
  if (!counts_) return;
  const bool on_device = module != nullptr && module == stack.for_devices();
  const Component& component =
      on_device ? *stack.device_module()->component : stack.provider(pe, entry);
  statistics_.count(cat(stack.framework().name, "/", component.name), operation, pe, bytes);
}

void Observer::count(const Team& team, const systole_coll_request_t& request) const {
  if (!counts_) return;
  const auto sum = [&](const size_t* counts) {
    return std::accumulate(counts, counts + team.view.size, size_t{0});
  };
  const size_t elements = request.op == SYSTOLE_COLL_ALLTOALLV ? sum(request.source_counts)
                          : request.op == SYSTOLE_COLL_ALLGATHERV
                              ? request.dest_counts[team.view.rank]
                              : request.count;
  const systole_coll_module_t* chosen = team.router->route(request).module;
  const Stack& stack = *modules_.stack("coll");
  const Stack::Module* module = stack.device_module();
  for (const Stack::Module& other : stack.modules()) {
    if (&other.as<systole_coll_module_t>() == chosen) module = &other;
  }
  statistics_.count("coll/" + module->component->name, systole_coll_op_name(request.op),
                    Statistics::kNoPeer, elements * request.element_size);
}

void Observer::print_counts() {
  std::string lines;
  for (const auto& [key, total] : counts_->take()) {
    const auto& [peer, component, operation] = key;
    lines += counts_line({cat(pe_), peer < 0 ? "-" : cat(peer), component, operation,
                          cat(total.operations), cat(total.bytes)}) +
             "\n";
  }
  if (pe_ == 0) {
    say("statistics (base_stats), by the PE that started each operation:\n" +
        counts_line({"PE", "peer", "component", "operation", "operations", "bytes"}));
  }
  channel_->gather([&](const DebugChannel::Sink& emit) { emit(lines); },
                   [](std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); });
  std::fflush(stderr);
}

}  // namespace systole
