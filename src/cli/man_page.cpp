#include "cli/man_page.hpp"

#include <fmt/core.h>

#include "settings/settings.hpp"

namespace rollcage::cli {
namespace {

// One line of text, as it can be searched for and copied from the page.
std::string roff_line(std::string_view text) {
  std::string result = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    switch (letter) {
      case '-': result += "\\-"; break;
      case '\\': result += "\\e"; break;
      case '\'': result += "\\(aq"; break;
      case '~': result += "\\(ti"; break;
      default: result += letter;
    }
  }
  return result;
}

std::string roff_item(std::string_view term, std::string_view help) {
  return fmt::format(".TP\n\\fB{}\\fR\n{}", roff_line(term), help.empty() ? "" : roff_line(help) + "\n");
}

constexpr char kManSynopsis[] = R"(.SH SYNOPSIS
.B rollcage
[\fIOPTIONS\fR] [\-\-] \fIPROGRAM\fR [\fIARG\fR...]
.br
.B rollcage
\fICOMMAND\fR [\fIARG\fR...]
.SH OPTIONS
Each option is also an environment variable, and a key in \fIrollcage.toml\fR.
The option wins over the variable, and the variable over the file.
)";

constexpr char kManEnding[] = R"(.SH FILES
.TP
.I rollcage.toml
Options, without their leading dashes.
It is looked for in the working folder and those above it.
.SH SEE ALSO
\fBrollcage explain\fR lists every finding, and says what to do about each.
)";

}  // namespace

std::string man_page(const Manual& manual) {
  std::string page = ".TH ROLLCAGE 1 \"\" \"rollcage " ROLLCAGE_VERSION "\"\n";
  page += fmt::format(".SH NAME\nrollcage \\- {}\n{}", roff_line(manual.summary), kManSynopsis);
  for (const settings::Option& option : settings::options()) {
    const std::string_view gap = option.placeholder.empty() ? "" : " ";
    page += roff_item(fmt::format("--{}{}{}, {}", option.name, gap, option.placeholder, option.variable()),
                      option.help);
  }
  page += ".SH COMMANDS\n";
  for (const Manual::Command& command : manual.commands) {
    page += fmt::format(".SS rollcage {}\n{}\n", command.name, roff_line(command.help));
    for (const Manual::Argument& argument : command.arguments)
      page += roff_item(argument.form, argument.help);
  }
  page += ".SH EXAMPLES\n.nf\n";
  for (const std::string& example : manual.examples) page += roff_line(example) + "\n";
  return page + ".fi\n" + kManEnding;
}

}  // namespace rollcage::cli
