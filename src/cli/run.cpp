#include <cstdlib>

#include "cli/commands.hpp"
#include "cli/config_file.hpp"
#include "supervise/program.hpp"
#include "supervise/supervisor.hpp"
#include "support/path.hpp"

namespace rollcage::cli {

support::Result<settings::Settings> settle(const std::map<std::string, std::string>& flags) {
  const auto file = read_config_file();
  if (!file) return file.error();
  for (const settings::Option& option : settings::options()) {
    const std::string name(option.name);
    const char* variable = std::getenv(option.variable().c_str());
    std::string value = variable ? variable : "";
    if (flags.contains(name)) {
      value = flags.at(name);
      settings::Settings trial;
      const auto applied = option.apply(trial, value);
      if (!applied) return support::Error{"--" + name + ": " + applied.error().message};
    } else if (value.empty() && file->contains(name)) {
      value = file->at(name);
    }
    if (value.empty() && name == "out") value = settings::Settings().out;
    // The program may change its folder.
    if (!value.empty() && option.form == settings::Option::Form::path) value = support::absolute_path(value);
    if (!value.empty() || variable) setenv(option.variable().c_str(), value.c_str(), 1);
  }
  return settings::from_environment();
}

int run(const std::map<std::string, std::string>& flags, const std::vector<std::string>& program) {
  const auto settings = settle(flags);
  if (!settings) return unusable(settings.error());
  supervise::end_like(supervise::supervise(program, *settings));
}

}  // namespace rollcage::cli
