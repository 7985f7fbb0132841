#include "runtime/dataflow/reports.hpp"

#include <unordered_set>

#include "framework/diag/messages.hpp"
#include "runtime/dataflow/tuple.hpp"

namespace systole::prt {
namespace {

constexpr size_t kMostListed = 64;
constexpr size_t kMostInputs = 16;

struct Finding {
  bool is_consequence;  // of another in the list, which therefore comes first
  std::vector<int> tuple;
  std::string text;

  auto operator<=>(const Finding&) const = default;
};

// Keeps the first few of all that it is given.
class Findings {
 public:
  template <class Describe>
  void add(bool is_consequence, const int* tuple, const Describe& describe) {
    const std::span<const int> parts = parts_of(tuple);
    Finding finding{is_consequence, {parts.begin(), parts.end()}, {}};
    if (first_.size() == kMostListed && first_.back() < finding) return;
    finding.text = describe();
    first_.insert(std::ranges::upper_bound(first_, finding), std::move(finding));
    if (first_.size() > kMostListed) first_.pop_back();
  }

  // Collective. At rank 0, a line for each of the first in the job.
  std::string lines(const Group& group, int64_t total) {
    std::string mine;
    for (Finding& finding : std::exchange(first_, {})) {
      finding.tuple.push_back(INT_MAX);
      pack(mine, finding.is_consequence);
      pack_tuple(mine, finding.tuple.data());
      pack_text(mine, finding.text);
    }
    const std::string all = group.gather(mine);
    std::vector<int> tuple;
    for (Unpacker bytes(all); !bytes.done();) {
      const bool is_consequence = bytes.next<bool>();
      bytes.tuple(tuple);
      const std::string_view text = bytes.text();
      add(is_consequence, tuple.data(), [&] { return std::string(text); });
    }
    std::string text;
    for (const Finding& finding : first_) text += "\n  " + finding.text;
    const int64_t rest = total - static_cast<int64_t>(first_.size());
    return rest > 0 ? cat(text, "\n  and ", rest, " more") : text;
  }

 private:
  std::vector<Finding> first_;
};

std::string lack_text(const RunState& run, const Input& input) {
  const Channel& channel = *input.channel;
  return cat(
      "input ", channel.dst_slot, " is empty, fed by ", tuple_text(channel.src_tuple), " output ",
      channel.src_slot,
      channel.far_rank != Channel::kHere ? cat(" on PE ", run.group.pe_of(channel.far_rank)) : "");
}

// Collective. The inputs in this process whose feeders have closed them.
std::unordered_set<const void*> inputs_run_dry(const RunState& run) {
  std::vector<std::string> parts(static_cast<size_t>(run.group.size()));
  for (Vdp* vdp : run.array.vdps.all()) {
    vdp->each_output([&](const Output& output) {
      if (!output.channel->is_closed) return;
      const int rank = output.channel->far_rank;
      pack(parts[static_cast<size_t>(rank == Channel::kHere ? run.group.rank() : rank)],
           output.channel->far_port);
    });
  }
  std::unordered_set<const void*> inputs;
  for (const std::string& part : run.group.exchange(parts)) {
    for (Unpacker bytes(part); !bytes.done();) inputs.insert(bytes.next<void*>());
  }
  return inputs;
}

}  // namespace

void report_deadlock(const RunState& run, int64_t stuck) {
  const auto dry = inputs_run_dry(run);
  const auto is_dry = [&](const Input& input) {
    return input.is_awaited() && dry.contains(&input);
  };
  Findings findings;
  for (Vdp* vdp : run.array.vdps.all()) {
    if (vdp->finished) continue;
    findings.add(std::ranges::none_of(vdp->inputs(), is_dry), vdp->tuple, [&] {
      std::string text =
          cat(vdp->text(), " on PE ", run.pe,
              vdp->is_uncounted() ? ", whose stream has not ended:"
                                  : cat(", with ", counted(vdp->counter, "firing"), " left:"));
      size_t lacking = 0;
      for (const Input& input : vdp->inputs()) {
        if (!input.is_awaited() || ++lacking > kMostInputs) continue;
        text += cat("\n    ", lack_text(run, input),
                    is_dry(input) ? ", which has finished" : ", which is stuck too");
      }
      return lacking > kMostInputs ? cat(text, "\n    and ", lacking - kMostInputs, " more") : text;
    });
  }
  const std::string lines = findings.lines(run.group, stuck);
  if (run.group.rank() == 0) {
    fail("prt_vsa_run", "deadlock: no VDP can fire and no packet is in flight, and ",
         counted(stuck, "VDP"), stuck == 1 ? " is" : " are", " stuck:", lines);
  }
  for (;;) run.group.barrier();  // until the first process has ended the job
}

void report_unread(const RunState& run) {
  Findings findings;
  std::array<int64_t, 2> totals{};
  auto& [packets, channels] = totals;
  for (Vdp* vdp : run.array.vdps.all()) {
    for (const Input& input : vdp->inputs()) {
      const auto unread = static_cast<int64_t>(input.channel->unread);
      if (unread == 0) continue;
      packets += unread;
      ++channels;
      findings.add(false, vdp->tuple,
                   [&] { return cat(counted(unread, "packet"), " in ", input.channel->text()); });
    }
  }
  run.group.reduce(totals, SYSTOLE_SUM);
  if (packets == 0) return;
  const std::string lines = findings.lines(run.group, channels);
  if (run.group.rank() == 0) {
    warn(cat("prt_vsa_run: the run ended with ", counted(packets, "packet"), " unread:", lines));
  }
}

std::string describe_waiting(const RunState& run, const Workers& workers, bool at_rest) {
  if (!at_rest) {
    std::string text = "while its workers are busy";
    for (const auto& worker : workers) {
      if (const Vdp* vdp = worker->firing()) {
        text += cat("\nworker ", worker->number, " is in a firing of ", vdp->text());
      }
    }
    return text;
  }
  constexpr int64_t kShown = 4;
  std::string lines;
  int64_t waiting = 0;
  for (Vdp* vdp : run.array.vdps.all()) {
    if (vdp->finished || ++waiting > kShown) continue;
    const auto input = std::ranges::find_if(vdp->inputs(), &Input::is_awaited);
    lines += cat("\n", vdp->text(), ": ",
                 input != vdp->inputs().end() ? lack_text(run, *input) : "an output is full");
  }
  return waiting == 0 ? "for the VDPs of other PEs to finish"
                      : cat("with ", counted(waiting, "VDP"), " that cannot fire", lines);
}

}  // namespace systole::prt
