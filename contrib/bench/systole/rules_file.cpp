#include "contrib/bench/systole/rules_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <climits>
#include <cstring>
#include <sstream>

#include "contrib/bench/harness/choices.hpp"

namespace bench {
namespace {

constexpr std::string_view kRulesName = "coll_basic_rules";
constexpr size_t kLargestFile = 1U << 20U;  // that a job reads

void insist(bool succeeded) {
  if (!succeeded) throw Error(std::strerror(errno));
}

void insist_on_size(size_t bytes) {
  if (bytes > kLargestFile) throw Error("a parameter file has at most 1 MiB");
}

// A file, and a new one beside it that can take its place.
class Replacement {
 public:
  explicit Replacement(std::string path) : path_(std::move(path)) {
    const mode_t mask = umask(0);
    umask(mask);
    mode_ = 0666 & ~mask;
    struct stat status{};
    if (lstat(path_.c_str(), &status) == 0) read_old();
    draft_ = path_ + ".XXXXXX";
    fd_ = mkostemp(draft_.data(), O_CLOEXEC);
    insist(fd_ >= 0);
  }
  ~Replacement() {
    close(fd_);
    if (!draft_.empty()) unlink(draft_.c_str());
  }
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  void commit(std::string_view text) {
    insist_on_size(text.size());
    while (!text.empty()) {
      const ssize_t written = write(fd_, text.data(), text.size());
      insist(written >= 0 || errno == EINTR);
      if (written > 0) text.remove_prefix(static_cast<size_t>(written));
    }
    // As far as this user may.
    [[maybe_unused]] const bool kept =
        fchown(fd_, owner_, group_) == 0 || fchown(fd_, geteuid(), group_) == 0;
    insist(fchmod(fd_, mode_) == 0 && fsync(fd_) == 0 &&
           rename(draft_.c_str(), path_.c_str()) == 0);
    draft_.clear();
  }

  std::string old_text;

 private:
  // A link stays, and its target is replaced.
  void read_old() {
    char target[PATH_MAX];
    struct stat status{};
    insist(realpath(path_.c_str(), target) != nullptr && stat(target, &status) == 0);
    if (!S_ISREG(status.st_mode)) throw Error("it is not a regular file");
    insist_on_size(static_cast<size_t>(status.st_size));
    path_ = target;
    mode_ = status.st_mode & 0777;
    owner_ = status.st_uid;
    group_ = status.st_gid;
    const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(target, "r+e"), std::fclose);
    insist(file != nullptr);
    for (int c = 0; (c = std::getc(file.get())) != EOF; old_text += static_cast<char>(c)) {
      if (c == '\0') throw Error("it is not UTF-8 text");
    }
    insist(std::ferror(file.get()) == 0);
  }

  std::string path_;
  std::string draft_;
  mode_t mode_;
  uid_t owner_ = geteuid();
  gid_t group_ = static_cast<gid_t>(-1);  // as it is
  int fd_ = -1;
};

// Without its comment, blanks, quotes, capitals and byte-order mark, none of which a rule has.
std::string plain_form(const std::string& line) {
  std::string plain;
  for (const unsigned char c : line.substr(0, line.find('#'))) {
    if (c == ';') {
      plain += ',';
    } else if (c > ' ' && c < 0x80 && c != '"' && c != '\'') {
      plain += static_cast<char>(std::tolower(c));
    }
  }
  return plain;
}

bool is_outdated(const std::string& rule, const Tuning& tuning) {
  return std::ranges::count(tuning.operations, rule.substr(0, rule.find(':'))) != 0 &&
         std::ranges::count(rule, ':') == 2 &&
         rule.find(":" + std::to_string(tuning.pes) + "=") != std::string::npos;
}

std::string merged(std::string old_text, const Tuning& tuning) {
  for (size_t i = 0; i < old_text.size(); ++i) {
    if (old_text[i] == '\r' && old_text[i + 1] != '\n') old_text[i] = '\n';
  }
  std::string text;
  std::string old_rules;
  std::istringstream lines(old_text);
  for (std::string line; std::getline(lines, line); text += line + "\n") {
    const std::string plain = plain_form(line);
    const auto sets = [&](std::string_view name) { return plain.starts_with(cat(name, "=")); };
    if (sets(kRulesName)) old_rules = plain.substr(kRulesName.size() + 1);
    if (sets(kRulesName) ||
        std::ranges::any_of(tuning.settings, [&](const auto& it) { return sets(it.first); }))
      text += "# Before: ";
  }
  std::vector<std::string> rules = tuning.rules;
  for (const std::string& rule : split(old_rules, ",")) {
    if (!is_outdated(rule, tuning)) rules.push_back(rule);
  }
  text += cat("# ", tuning.heading, "\n", kRulesName, " = ", join(rules), "\n");
  for (const auto& [name, value] : tuning.settings) text += cat(name, " = ", value, "\n");
  return text;
}

template <class Act>
std::string failure_of(const std::string& path, Act act) {
  try {
    Replacement replacement(path);
    act(replacement);
    return {};
  } catch (const Error& error) {
    return "cannot write " + path + ": " + error.what();
  }
}

}  // namespace

std::string try_saving(const std::string& path) {
  return failure_of(path, [](Replacement&) {});
}

std::string save(const std::string& path, const Tuning& tuning) {
  return failure_of(path, [&](Replacement& file) { file.commit(merged(file.old_text, tuning)); });
}

}  // namespace bench
