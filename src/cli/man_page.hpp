#pragma once

#include <string>
#include <vector>

namespace rollcage::cli {

// What `--help` says, in parts.
struct Manual {
  struct Argument {
    std::string form;  // "--html FILE"
    std::string help;
  };
  struct Command {
    std::string name;
    std::string help;
    std::vector<Argument> arguments;
  };

  std::string summary;
  std::vector<Command> commands;  // but `run`, whose options are the table of settings
  std::vector<std::string> examples;
};

// rollcage(1), in roff.
std::string man_page(const Manual& manual);

}  // namespace rollcage::cli
