// systole-fft3d: a distributed double-complex 3D FFT on schedules, with FFTW for the local work.
#include <sys/resource.h>

#include "contrib/apps/common/app.hpp"
#include "contrib/apps/fft/reference.hpp"
#include "contrib/apps/fft/transform.hpp"

namespace {

constexpr const char* kUsage = R"(usage: oshrun -n PES systole-fft3d [OPTION]...
  --size N | NXxNYxNZ   the grid (default 128)
  --repeat R            round trips to time; the best is reported (default 3)
  --decomposition D     slab, pencil or auto (the default)
  --pencils RxC         pencils, on R x C of the PEs
  --field-in-blocks     the field starts and ends in 3D blocks
  --spectrum-in-blocks  the spectrum goes to 3D blocks, and does not stay transposed
  --seed S              chooses the field (default 1))";

// FFTW takes lengths and strides as ints, and the reference squares them.
constexpr uint64_t kLongestAxis = uint64_t{1} << 24U;

struct Options {
  fft::Triple grid{128, 128, 128};
  uint64_t repeat = 3;
  std::string decomposition = "auto";
  std::array<uint64_t, 2> pencils{};
  bool field_in_blocks = false;
  bool spectrum_in_blocks = false;
  uint64_t seed = 1;
};

// Numbers from 1 to `most`, joined by x's. A single one stands for all.
app::Option extents(const char* flag, std::span<uint64_t> targets, uint64_t most) {
  const auto set = [=](const std::string& text) {
    const app::Words parts = split(text, "x", systole::support::Parts::kAsTheyAre);
    for (size_t i = 0; i < targets.size(); ++i) {
      if (!app::read_number(parts[i % parts.size()], targets[i], 1, most)) return false;
    }
    return parts.size() == 1 || parts.size() == targets.size();
  };
  return {flag,
          app::cat("a number from 1 to ", most, ", or ", targets.size(), " of them joined by x"),
          set};
}

fft::Decomposition decompose(const Options& options) {
  const auto pes = static_cast<uint64_t>(shmem_n_pes());
  const auto [rows, columns] = options.pencils;
  if (rows * columns > pes) {
    app::stop(app::kMisused, "--pencils asks for " + std::to_string(rows * columns) +
                                 " PEs, but the job has " + std::to_string(pes));
  }
  if (options.decomposition == "slab") {
    if (rows > 0) app::stop(app::kMisused, "--pencils contradicts --decomposition slab");
    return fft::slabs(pes);
  }
  return rows > 0 ? fft::pencils(rows, columns)
                  : fft::cheapest(options.grid, pes, options.decomposition == "auto");
}

double peak_mebibytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return app::max_over_pes(static_cast<double>(usage.ru_maxrss) / 1024);
}

bool run(std::span<char*> arguments) {
  Options options;
  app::parse(
      arguments, kUsage,
      {extents("--size", options.grid, kLongestAxis), app::number("--repeat", options.repeat, 1),
       app::choice("--decomposition", options.decomposition, {"slab", "pencil", "auto"}),
       extents("--pencils", options.pencils, INT32_MAX),
       app::toggle("--field-in-blocks", options.field_in_blocks),
       app::toggle("--spectrum-in-blocks", options.spectrum_in_blocks),
       app::number("--seed", options.seed)});
  fft::Decomposition decomposition = decompose(options);
  const bool slabs = decomposition.size() == 2;
  const fft::Division blocks = fft::blocks(options.grid, static_cast<uint64_t>(shmem_n_pes()));
  if (options.field_in_blocks) decomposition.insert(decomposition.begin(), blocks);
  if (options.spectrum_in_blocks) decomposition.push_back(blocks);

  std::unique_ptr<fft::Transform> transform;
  const double planning = app::seconds_for(
      [&] { transform = std::make_unique<fft::Transform>(options.grid, decomposition); });
  const fft::Reference reference(options.grid, options.seed);
  double error = reference.forward_error(transform->field(), transform->spectrum(),
                                         [&] { transform->forward(); });
  double best = INFINITY;
  for (uint64_t i = 0; i < options.repeat; ++i) {
    reference.fill(transform->field());
    best = std::min(best, app::seconds_for([&] {
                      transform->forward();
                      transform->backward();
                    }));
    error = app::worse(error, reference.round_trip_error(transform->field()));
  }

  app::report("pes", shmem_n_pes());
  app::report("size", fft::to_text(options.grid));
  app::report("decomposition", slabs ? "slab" : "pencil");
  app::report("field_parts", fft::to_text(decomposition.front().parts));
  app::report("spectrum_parts", fft::to_text(decomposition.back().parts));
  app::report("plan", planning * 1e3, 3);
  app::report("fft", best * 1e3, 3);
  app::report("resident_mib", peak_mebibytes());
  return app::report_error("error", error);
}

}  // namespace

int main(int argc, char** argv) { return app::run_job(argc, argv, run); }
