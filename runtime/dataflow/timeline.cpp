#include "runtime/dataflow/timeline.hpp"

#include <cmath>
#include <map>

#include "framework/diag/messages.hpp"
#include "runtime/dataflow/tuple.hpp"

namespace systole::prt {
namespace {

// In pixels.
constexpr double kLeft = 150;
constexpr double kPlot = 1000;
constexpr double kWidth = kLeft + kPlot + 80;
constexpr double kTop = 44;
constexpr double kFiringRow = 28;
constexpr double kTransferRow = 16;
constexpr double kLegendLine = 20;

constexpr int kInboundColor = 0x5b7083;
constexpr int kOutboundColor = 0xa3b1bd;
constexpr size_t kMostLegendEntries = 36;
constexpr size_t kBarsInAll = 40000;

// The program's locale may have a decimal comma.
std::string decimal(double value) {
  const long long hundredths = std::llround(value * 100);
  std::string text = cat(hundredths / 100, ".", hundredths / 10 % 10, hundredths % 10);
  while (text.back() == '0') text.pop_back();
  if (text.back() == '.') text.pop_back();
  return text;
}

// `scale` chooses the unit.
std::string time_text(double nanoseconds, double scale) {
  for (const char* unit : {" ns", " \u00b5s", " ms"}) {
    if (scale < 1000) return decimal(nanoseconds) + unit;
    scale /= 1000;
    nanoseconds /= 1000;
  }
  return decimal(nanoseconds) + " s";
}

std::string text_at(double x, double y, const char* anchor, const std::string& markup) {
  return cat("<text x=\"", decimal(x), "\" y=\"", decimal(y), "\" text-anchor=\"", anchor, "\">",
             markup, "</text>\n");
}

std::string box_at(double x, double y, double width, double height, int color,
                   const std::string& tip = "") {
  return cat("<rect x=\"", decimal(x), "\" y=\"", decimal(y), "\" width=\"", decimal(width),
             "\" height=\"", decimal(height), "\" fill=\"", color_text(color),
             tip.empty() ? "\"/>\n" : cat("\"><title>", tip, "</title></rect>\n"));
}

// A colour of the legend, and what it stands for.
struct Key {
  std::string label;
  int color;
  auto operator<=>(const Key&) const = default;
};

// Draws this process's rows, each from its own origin.
class Rows {
 public:
  Rows(int64_t start, int64_t nanoseconds, size_t most_bars)
      : start_(start), length_(static_cast<double>(nanoseconds)), most_bars_(most_bars) {}

  void add(const std::string& name, Activity activity, Strip& strip) {
    const bool fires = activity == Activity::kFiring;
    if (!fires && strip.bars.empty()) return;
    const double height = fires ? kFiringRow : kTransferRow;
    std::string row = text_at(kLeft - 8, height / 2 + 3, "end", name) +
                      box_at(kLeft, 1, kPlot, height - 4, 0xf2f2f2);
    if (fires) {
      const long percent = std::lround(100 * static_cast<double>(strip.busy) / length_);
      row += text_at(kLeft + kPlot + 8, height / 2 + 3, "start", cat(percent, "% busy"));
    }
    strip.shrink_to(most_bars_);
    for (const Bar& bar : strip.bars) row += draw(bar, activity, height);
    pack(bytes, height);
    pack_text(bytes, row);
  }

  std::string bytes;

 private:
  std::string draw(const Bar& bar, Activity activity, double height) const {
    const auto x_of = [&](int64_t time) {
      return kLeft + std::clamp(static_cast<double>(time - start_) / length_, 0.0, 1.0) * kPlot;
    };
    const double width = x_of(bar.end) - x_of(bar.start);
    const auto lasted = static_cast<double>(bar.end - bar.start);
    const std::string tip =
        cat(bar.vdp != nullptr ? as_markup(bar.vdp->text()) : cat(bar.bytes, " bytes"),
            bar.count > 1 ? cat(", one of ", bar.count) : "", ", ", time_text(lasted, lasted));
    const int transfer_color = activity == Activity::kInbound ? kInboundColor : kOutboundColor;
    // A gap keeps wide neighbours of one colour apart; a least width keeps short ones in sight.
    return box_at(x_of(bar.start), 1, width > 4 ? width - 0.6 : std::max(width, 0.4), height - 4,
                  bar.vdp != nullptr ? bar.vdp->color : transfer_color, tip);
  }

  int64_t start_;
  double length_;
  size_t most_bars_;
};

// Collective. At rank 0: each name with its colour, and for a colour without a name some VDP of it.
std::vector<Key> gather_legend(const RunState& run) {
  std::map<Key, std::string> examples;
  for (const Vdp* vdp : run.array.vdps.all()) {
    const auto [entry, is_new] = examples.try_emplace({vdp->name ? *vdp->name : "", vdp->color});
    if (is_new) entry->second = tuple_text(vdp->tuple);
    if (examples.size() > kMostLegendEntries) break;
  }
  std::string mine;
  for (const auto& [key, example] : std::exchange(examples, {})) {
    pack_text(mine, key.label);
    pack(mine, key.color);
    pack_text(mine, example);
  }
  const std::string all = run.group.gather(mine);
  for (Unpacker bytes(all); !bytes.done();) {
    const Key key{std::string(bytes.text()), bytes.next<int>()};
    examples.try_emplace(key, bytes.text());
  }
  std::vector<Key> legend;
  for (const auto& [key, example] : examples) {
    if (legend.size() == kMostLegendEntries) {
      legend.push_back({"and more", 0xffffff});
      break;
    }
    legend.push_back({key.label.empty() ? "VDPs such as " + example : key.label, key.color});
  }
  return legend;
}

std::string draw_axis(double y, double length) {
  const double power = std::pow(10, std::floor(std::log10(length / 5)));
  const double ratio = length / power;
  const double step = power * (ratio > 25 ? 5 : ratio > 10 ? 2 : 1);
  std::string axis = box_at(kLeft, y, kPlot, 1, 0x444444);
  for (int tick = 0; tick * step <= length; ++tick) {
    const double x = kLeft + tick * step / length * kPlot;
    axis += box_at(x - 0.5, y, 1, 6, 0x444444) +
            text_at(x, y + 20, "middle", time_text(tick * step, length));
  }
  return axis;
}

// Moves `y` below it.
std::string draw_legend(const std::vector<Key>& legend, double& y) {
  std::string keys;
  double x = kLeft;
  for (const Key& key : legend) {
    const double width = 40 + 7 * static_cast<double>(key.label.size());
    if (x > kLeft && x + width > kWidth) {
      x = kLeft;
      y += kLegendLine;
    }
    keys +=
        box_at(x, y, 12, 12, key.color) + text_at(x + 17, y + 10, "start", as_markup(key.label));
    x += width;
  }
  y += kLegendLine;
  return keys;
}

}  // namespace

Timeline::Timeline(const RunState& run, const Workers& workers) : run_(run), workers_(workers) {
  if (!run.array.traced || run.group.rank() != 0) return;
  std::string path = run.array.svg_file;
  if (path.empty()) {
    // The arrays of one job, in turn or on different teams, must not overwrite each other's.
    static std::atomic<int> unnamed = 0;
    const int number = ++unnamed;
    path = cat("timeline", run.pe != 0 ? cat("-pe", run.pe) : "",
               number > 1 ? cat("-", number) : "", ".svg");
  }
  file_.emplace("prt_vsa_run", path);
}

void Timeline::write(int64_t start, int64_t nanoseconds) {
  const Array& array = run_.array;
  if (!array.traced) return;
  const size_t n_rows = (workers_.size() + 2) * static_cast<size_t>(array.size);
  Rows rows(start, nanoseconds, std::clamp<size_t>(kBarsInAll / n_rows, 250, 4000));
  const auto add_transfers = [&](const std::string& name, Recorder& recorder) {
    rows.add(name + " in", Activity::kInbound, recorder.strip(Activity::kInbound));
    rows.add(name + " out", Activity::kOutbound, recorder.strip(Activity::kOutbound));
  };
  for (const auto& worker : workers_) {
    const std::string name = cat("PE ", run_.pe, " ", array.worker_name(worker->number));
    rows.add(name, Activity::kFiring, worker->recorder.strip(Activity::kFiring));
    add_transfers(name, worker->recorder);
  }
  if (run_.transport) add_transfers(cat("PE ", run_.pe), run_.transport->recorder);
  const std::string all = run_.group.gather(std::move(rows.bytes));
  std::vector<Key> legend = gather_legend(run_);
  if (!file_) return;

  const auto length = static_cast<double>(nanoseconds);
  std::string body = text_at(
      kLeft, 24, "start",
      cat("<tspan font-size=\"15\">A systolic array on ", array.size,
          array.size == 1 ? " process, " : " processes, ", time_text(length, length), "</tspan>"));
  double y = kTop;
  for (Unpacker bytes(all); !bytes.done();) {
    const auto height = bytes.next<double>();
    body += cat("<g transform=\"translate(0,", decimal(y), ")\">\n", bytes.text(), "</g>\n");
    y += height;
  }
  body += draw_axis(y + 2, length);
  y += 42;
  if (run_.has_pump()) {
    legend.push_back({"transfers in", kInboundColor});
    legend.push_back({"transfers out", kOutboundColor});
  }
  body += draw_legend(legend, y);
  file_->write_and_close(cat("<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"", decimal(kWidth),
                             "\" height=\"", decimal(y + 8),
                             "\" font-family=\"sans-serif\" font-size=\"12\">\n",
                             box_at(0, 0, kWidth, y + 8, 0xffffff), body, "</svg>\n"));
}

}  // namespace systole::prt
