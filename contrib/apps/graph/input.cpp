#include "contrib/apps/graph/input.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <optional>
#include <systole/coll.hpp>

namespace graph {
namespace {

using app::cat;
using namespace std::string_view_literals;

constexpr int64_t kEdgesBetweenUpdates = 1 << 16;
constexpr std::string_view kBlanks = " \t";
constexpr std::string_view kSeparators = " \t,;|";

bool is_comment(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of(kSeparators), line.size()));
  return line.empty() || line[0] == '#' || line[0] == '%' || line.starts_with("//");
}

// Takes a field and the separator after it. Nothing unless it is a whole number, which numerical
// tools may have written as 7.0 or 7e+00.
std::optional<Id> take_number(std::string_view& line) {
  const auto skip_blanks = [&] {
    line.remove_prefix(std::min(line.find_first_not_of(kBlanks), line.size()));
  };
  skip_blanks();
  std::string_view field = line.substr(0, line.find_first_of(" \t,;|#"));
  line.remove_prefix(field.size());
  skip_blanks();
  if (!line.empty() && kSeparators.find(line[0]) != std::string_view::npos) line.remove_prefix(1);
  if (field.size() > 2 && field.front() == '"' && field.back() == '"')
    field = field.substr(1, field.size() - 2);

  const auto reads_as = [&](auto& value) {
    const auto [end, error] = std::from_chars(field.begin(), field.end(), value);
    return error == std::errc() && end == field.end();
  };
  if (Id id = 0; reads_as(id)) return id;
  if (double real = 0; reads_as(real) && std::abs(real) < 0x1p53 && real == std::floor(real))
    return static_cast<Id>(real);
  return {};
}

std::string shown(std::string line) {
  constexpr size_t kLongest = 60;
  std::ranges::replace_if(
      line, [](unsigned char c) { return (c < ' ' && c != '\t') || c > '~'; }, '?');
  return cat("'", line.substr(0, kLongest), line.size() > kLongest ? "...'" : "'");
}

// Stops the job with the reason of the lowest PE that has one.
void stop_for_first(const std::string& reason) {
  const int pe = systole::allreduce(SHMEM_TEAM_WORLD, reason.empty() ? INT32_MAX : shmem_my_pe(),
                                    systole::min);
  if (pe == INT32_MAX) return;
  std::string first = reason;
  first.resize(systole::broadcast(SHMEM_TEAM_WORLD, reason.size(), pe));
  systole::broadcast(SHMEM_TEAM_WORLD, first, first, pe);
  app::stop(app::kMisused, first);
}

}  // namespace

void generate(uint64_t scale, uint64_t edges, uint64_t seed, const EdgeSink& sink,
              Progress& progress) {
  const auto pes = static_cast<uint64_t>(shmem_n_pes());
  for (auto edge = static_cast<uint64_t>(shmem_my_pe()); edge < edges; edge += pes) {
    const uint64_t stream = app::mix(app::mix(seed) + edge);
    uint64_t from = 0;
    uint64_t to = 0;
    // Each bit picks a quadrant of the adjacency matrix, with chances of 57, 19, 19 and 5%.
    for (uint64_t bit = 0; bit < scale; ++bit) {
      const uint64_t percent = (app::mix(stream + bit) >> 32U) * 100 >> 32U;
      from = 2 * from + (percent >= 76 ? 1 : 0);
      to = 2 * to + ((percent >= 57 && percent < 76) || percent >= 95 ? 1 : 0);
    }
    sink(static_cast<Id>(from), static_cast<Id>(to));
    if (edge / pes % kEdgesBetweenUpdates == 0) progress.update(edge * 100 / edges, "%");
  }
}

EdgeFile::EdgeFile(std::string path) : path_(std::move(path)) {
  std::string problem = open();
  if (problem.empty()) problem = read_header();
  if (const auto size = systole::broadcast(SHMEM_TEAM_WORLD, bytes_.size(), 0);
      problem.empty() && size != bytes_.size())
    problem = cat(": its size on PE ", shmem_my_pe(), " differs from that on PE 0");
  stop_for_first(problem.empty() ? "" : path_ + problem);
}

EdgeFile::~EdgeFile() { munmap(const_cast<char*>(bytes_.data()), bytes_.size()); }

std::string EdgeFile::open() {
  const int fd = ::open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  struct stat status{};
  if (fd < 0 || fstat(fd, &status) != 0) return cat(": ", std::strerror(errno));
  if (!S_ISREG(status.st_mode)) return ": not a regular file, which the PEs could read in parts";
  if (status.st_size == 0) return ": the file is empty";
  const auto size = static_cast<size_t>(status.st_size);
  const void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (memory == MAP_FAILED) return cat(": ", std::strerror(errno));
  close(fd);
  bytes_ = {static_cast<const char*>(memory), size};

  for (const auto magic :
       {"\x1f\x8b"sv, "BZh"sv, "PK\3\4"sv, "\xfd\x37zXZ"sv, "\x28\xb5\x2f\xfd"sv}) {
    if (bytes_.starts_with(magic)) return ": the file is compressed; unpack it first";
  }
  if (bytes_.starts_with("\xef\xbb\xbf")) body_ = 3;
  if (bytes_.starts_with("\xff\xfe") || bytes_.starts_with("\xfe\xff")) {
    width_ = 2;
    low_byte_ = bytes_[0] == '\xfe' ? 1 : 0;
    body_ = 1;
  }
  length_ = size / width_;
  return {};
}

char EdgeFile::at(size_t position) const {
  if (width_ == 1) return bytes_[position];
  return bytes_[2 * position + 1 - low_byte_] == 0 ? bytes_[2 * position + low_byte_] : '?';
}

bool EdgeFile::starts_line(size_t position) const {
  return position == body_ || position == length_ || at(position - 1) == '\n' ||
         (at(position - 1) == '\r' && at(position) != '\n');
}

const std::string& EdgeFile::next_line(size_t& position) {
  line_.clear();
  do {
    if (const char c = at(position++); c != '\r' && c != '\n') line_ += c;
  } while (!starts_line(position));
  return line_;
}

// Moves `body_` past all that precedes the edges.
std::string EdgeFile::read_header() {
  bool is_matrix = false;
  for (size_t position = body_; position < length_; body_ = position, ++header_lines_) {
    std::string_view line = next_line(position);
    const std::string place = cat(":", header_lines_ + 1, ": ");
    if (std::string banner = line_; line.starts_with('%')) {
      std::ranges::transform(banner, banner.begin(),
                             [](unsigned char c) { return std::tolower(c); });
      if (banner.find("%matrixmarket") > 1) continue;
      if (banner.find("coordinate") == std::string::npos)
        return place + "only a Matrix Market file of the kind 'coordinate' lists edges";
      is_matrix = true;
    }
    if (is_comment(line)) continue;
    const std::array numbers{take_number(line), take_number(line), take_number(line)};
    const auto [rows, columns, entries] = numbers;
    if (is_matrix) {
      if (!rows || !columns || !entries || *entries < 0)
        return place + "expected the numbers of rows, columns and entries, not " + shown(line_);
      if (*rows != *columns)
        return cat(place, "the matrix is ", *rows, " x ", *columns, ", not square");
      least_id_ = 1;
      largest_id_ = *rows;
      promised_ = *entries;
    } else if (rows || columns ||
               line_.find_first_not_of("0123456789.+- \t,;|") == std::string::npos) {
      return {};  // otherwise it names the columns
    }
    body_ = position;
    ++header_lines_;
    return {};
  }
  return {};
}

void EdgeFile::read(const EdgeSink& sink, Progress& progress) {
  const size_t share = app::divide_up(length_ - body_, static_cast<size_t>(shmem_n_pes()));
  const size_t first = std::min(body_ + share * static_cast<size_t>(shmem_my_pe()), length_);
  const size_t end = std::min(first + share, length_);
  size_t position = first;
  while (!starts_line(position)) ++position;
  while (position < end) {
    std::string_view line = next_line(position);
    ++lines_;
    if (is_comment(line)) continue;
    const std::optional<Id> from = take_number(line);
    const std::optional<Id> to = take_number(line);
    if (!from || !to || std::min(*from, *to) < least_id_ || std::max(*from, *to) > largest_id_) {
      mistake_ = cat("expected two vertex ids from ", least_id_, " to ", largest_id_, ", not ",
                     shown(line_));
      return;
    }
    sink(*from, *to);
    if (++edges_ % kEdgesBetweenUpdates == 0)
      progress.update((position - first) * 100 / share, "%");
  }
}

void EdgeFile::check() const {
  const int64_t line = header_lines_ + systole::inscan(SHMEM_TEAM_WORLD, lines_, systole::sum);
  stop_for_first(mistake_.empty() ? "" : cat(path_, ":", line, ": ", mistake_));
  const int64_t edges = systole::allreduce(SHMEM_TEAM_WORLD, edges_, systole::sum);
  if (promised_ >= 0 && edges != promised_)
    app::stop(app::kMisused,
              cat(path_, ": its header promises ", promised_, " entries, but it has ", edges));
  if (edges == 0) app::stop(app::kMisused, path_ + ": the file has no edges");
}

}  // namespace graph
