// The registry of typed parameters: gives each declared parameter its value from the settings.
#pragma once

#include <systole/mca/mca.h>

#include <deque>
#include <string>
#include <vector>

#include "framework/base/settings.hpp"

namespace systole {

struct Param {
  std::string name;
  systole_mca_param_type_t type;
  std::string default_value;
  std::string help;
  std::vector<std::string> choices;
  std::vector<std::string> old_names;

  std::string text;  // booleans and enumerations in their one spelling
  int64_t number = 0;
  std::string source;  // empty for the default

  bool is_default() const { return source.empty(); }
  // Such as "rma = 'x' (from --mca on the command line)".
  std::string describe() const;
};

class Params {
 public:
  explicit Params(Settings settings) : settings_(std::move(settings)) {}

  // Registers `prefix` + spec.name and stores its value where the spec says. A bad value is noted
  // in errors(), and the default stands in. Throws if the spec itself is wrong.
  const Param& declare(const std::string& prefix, const systole_mca_param_t& spec);

  // By its name or an old one; null if there is none.
  const Param* find(const std::string& name) const;
  std::vector<std::string> names() const;

  const std::deque<Param>& all() const { return params_; }
  const Settings& settings() const { return settings_; }
  const std::vector<std::string>& errors() const { return errors_; }

 private:
  Settings settings_;
  std::deque<Param> params_;  // a deque, because components keep pointers to the texts
  std::vector<std::string> errors_;
};

const char* type_name(systole_mca_param_type_t type);

}  // namespace systole
