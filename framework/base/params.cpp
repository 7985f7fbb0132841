#include "framework/base/params.hpp"

#include <algorithm>

#include "framework/util/text.hpp"
#include "framework/util/text_file.hpp"
#include "framework/util/values.hpp"

namespace systole {
namespace {

std::string or_empty(const char* text) { return text != nullptr ? text : ""; }

bool answers_to(const Param& param, const std::string& name) {
  return name == param.name || std::ranges::count(param.old_names, name) != 0;
}

int64_t in_range(std::optional<int64_t> number, const systole_mca_param_t& spec,
                 const char* expected) {
  if (!number) throw Error(cat("it must be ", expected));
  if ((spec.min != 0 || spec.max != 0) && (*number < spec.min || *number > spec.max)) {
    throw Error(cat("it must be from ", spec.min, " to ", spec.max));
  }
  return *number;
}

// Changes nothing if it throws.
void assign(Param& param, const systole_mca_param_t& spec, std::string text) {
  if (const char* problem = spec.check != nullptr ? spec.check(text.c_str()) : nullptr) {
    throw Error(problem);
  }
  switch (spec.type) {
    case SYSTOLE_MCA_INTEGER:
      param.number = in_range(parse_integer(text), spec, "a whole number");
      break;
    case SYSTOLE_MCA_SIZE:
      param.number = in_range(parse_size(text), spec, "a size such as 4096, 64k or 1.5m");
      break;
    case SYSTOLE_MCA_BOOLEAN: {
      const auto value = parse_boolean(text);
      if (!value) throw Error("it must be 1 or 0, true or false, yes or no, on or off");
      param.number = *value ? 1 : 0;
      text = *value ? "true" : "false";
      break;
    }
    case SYSTOLE_MCA_ENUM: {
      const auto choice = std::ranges::find(param.choices, lower(text), lower);
      if (choice == param.choices.end()) throw Error("it must be one of " + join(param.choices));
      param.number = choice - param.choices.begin();
      text = *choice;
      break;
    }
    case SYSTOLE_MCA_STRING: break;
    default: throw Error("its type is unknown");
  }
  param.text = std::move(text);
}

}  // namespace

std::string Param::describe() const {
  return cat(name, " = '", excerpt(text), "' (", is_default() ? "the default" : "from ", source,
             ")");
}

const Param& Params::declare(const std::string& prefix, const systole_mca_param_t& spec) {
  Param fresh{.name = lower(prefix + spec.name),
              .type = spec.type,
              .default_value = or_empty(spec.default_value),
              .help = or_empty(spec.help),
              .choices = split(or_empty(spec.choices), ","),
              .old_names = split(lower(or_empty(spec.old_names)), ",")};
  if (find(fresh.name) != nullptr) throw Error("parameter " + fresh.name + " exists already");
  try {
    assign(fresh, spec, fresh.default_value);
  } catch (const Error& error) {
    throw Error(cat("parameter ", fresh.name, " has a bad default: ", error.what()));
  }
  fresh.default_value = fresh.text;
  Param& param = params_.emplace_back(std::move(fresh));

  const auto setting = std::find_if(settings_.list.rbegin(), settings_.list.rend(),
                                    [&](const Setting& s) { return answers_to(param, s.name); });
  if (setting != settings_.list.rend()) {
    const std::string source =
        setting->source + (setting->name == param.name ? "" : ", as " + setting->name);
    try {
      assign(param, spec, setting->value);
      param.source = source;
    } catch (const Error& error) {
      errors_.push_back(cat("bad value '", excerpt(setting->value), "' for parameter ", param.name,
                            " (from ", source, "): ", error.what()));
    }
  }
  if (spec.number != nullptr) *spec.number = param.number;
  if (spec.text != nullptr) *spec.text = param.text.c_str();
  return param;
}

const Param* Params::find(const std::string& name) const {
  const auto found = std::ranges::find_if(params_, [&](auto& p) { return answers_to(p, name); });
  return found == params_.end() ? nullptr : &*found;
}

std::vector<std::string> Params::names() const {
  std::vector<std::string> names;
  names.reserve(params_.size());
  for (const Param& param : params_) names.push_back(param.name);
  return names;
}

const char* type_name(systole_mca_param_type_t type) {
  switch (type) {
    case SYSTOLE_MCA_INTEGER: return "integer";
    case SYSTOLE_MCA_SIZE: return "size";
    case SYSTOLE_MCA_BOOLEAN: return "boolean";
    case SYSTOLE_MCA_ENUM: return "enumeration";
    default: return "string";
  }
}

}  // namespace systole
