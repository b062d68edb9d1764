#include <cstdlib>

#include "cli/commands.hpp"
#include "cli/config_file.hpp"
#include "supervise/program.hpp"
#include "supervise/supervisor.hpp"
#include "support/digest.hpp"
#include "support/path.hpp"
#include "support/text.hpp"

namespace rollcage::cli {

namespace {

// Holds a digest of each variable that `rollcage` set from its file or by default. To a `rollcage` further
// in, those are weaker than its own file.
constexpr char kWeakVariables[] = "ROLLCAGE_INHERITED";

std::string weak_mark(const settings::Option& option, const std::string& value) {
  return support::digest(option.name).then(value).hex().substr(0, 12);
}

}  // namespace

support::Result<settings::Settings> settle(const std::map<std::string, std::string>& flags) {
  const auto file = read_config_file();
  if (!file) return file.error();
  const char* inherited = std::getenv(kWeakVariables);
  std::vector<std::string> weak_marks;
  for (const settings::Option& option : settings::options()) {
    const std::string name(option.name);
    const char* variable = std::getenv(option.variable().c_str());
    std::string value = variable ? variable : "";
    bool weak = value.empty() || (inherited && support::is_among(weak_mark(option, value), inherited));
    if (flags.contains(name)) {
      value = flags.at(name);
      weak = false;
      settings::Settings trial;
      const auto applied = option.apply(trial, value);
      if (!applied) return support::Error{"--" + name + ": " + applied.error().message};
    } else if (weak && file->contains(name)) {
      value = file->at(name);
    }
    if (value.empty() && name == "out") value = settings::Settings().out;
    // The program may change its folder.
    if (!value.empty() && option.form == settings::Option::Form::path) value = support::absolute_path(value);
    if (!value.empty() || variable) setenv(option.variable().c_str(), value.c_str(), 1);
    if (!value.empty() && weak) weak_marks.push_back(weak_mark(option, value));
  }
  setenv(kWeakVariables, support::join(weak_marks, " ").c_str(), 1);
  return settings::from_environment();
}

int run(const std::map<std::string, std::string>& flags, const std::vector<std::string>& program) {
  const auto settings = settle(flags);
  if (!settings) return unusable(settings.error());
  supervise::end_like(supervise::supervise(program, *settings));
}

}  // namespace rollcage::cli
