// The command line. Only this file knows CLI11.

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <exception>

#include "cli/commands.hpp"
#include "cli/man_page.hpp"
#include "settings/settings.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace rollcage::cli {
namespace {

using Arguments = std::vector<std::string>;
using Form = settings::Option::Form;

const Arguments kExamples = {
    "rollcage python train.py",
    "rollcage --strict --error-exitcode 3 ./solver --steps 100",
    "rollcage torchrun --nproc-per-node 2 train.py",
    "mpirun -n 4 rollcage ./solver",
    "pytest --rollcage",
    "rollcage status --watch",
    "rollcage check kernel.ptx",
    "rollcage report",
    "rollcage explain stream-destroyed",
    "rollcage explain cudaErrorIllegalAddress",
    "rollcage doctor",
    "source <(rollcage completion bash)",
};
constexpr char kOtherForms[] =
    "Each option of run is also a variable (ROLLCAGE_ERROR_EXITCODE) and a key in rollcage.toml "
    "(error-exitcode).";

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "rollcage " ROLLCAGE_VERSION);
    app_.require_subcommand(1);
    app_.footer("\nExamples:\n  " + support::join(kExamples, "\n  ") + "\n\n" + kOtherForms);
    add_run();
    add_status();
    add_check();
    add_report();
    add_replay();
    add_reduce();
    add_explain();
    add_cache();
    add_doctor();
    add_completion();
  }

  int execute(Arguments arguments) {
    if (arguments.empty()) {
      std::cerr << app_.help();
      return kUnusable;
    }
    if (arguments == Arguments{"--man-page"}) {  // for the build
      std::cout << man_page(manual());
      return std::cout.flush() ? 0 : kUnusable;
    }
    if (arguments.size() > 1 && arguments[0] == "completion" && arguments[1] == "--")
      return complete(vocabulary(), {arguments.begin() + 2, arguments.end()});
    separate_program(arguments);
    try {
      std::ranges::reverse(arguments);  // as CLI11 takes them
      app_.parse(arguments);
    } catch (const CLI::Success& request) {
      if (request.get_name() != "CallForHelp" || !app_.get_subcommands().empty()) return app_.exit(request);
      std::cout << app_.help("", CLI::AppFormatMode::All);
    } catch (const CLI::ParseError& error) {
      return unusable({std::string(error.what()) + "; see rollcage --help"});
    }
    return status_;
  }

 private:
  void add_run() {
    CLI::App* command =
        app_.add_subcommand("run", "[OPTIONS] [--] PROGRAM [ARG...]: run it under guard (the default)");
    for (const settings::Option& option : settings::options()) {
      const std::string name(option.name);
      const std::string help(option.help);
      if (option.form == Form::flag) {
        command->add_flag_function(
            "--" + name, [this, name](int64_t count) { flags_[name] = count > 0 ? "true" : "false"; }, help);
        continue;
      }
      const auto take = [this, name, list = option.form == Form::list](const Arguments& values) {
        flags_[name] = list ? support::join(values, ",") : values.back();
        return true;
      };
      command->add_option("--" + name, take, help)->type_name(std::string(option.placeholder))->take_all();
    }
    command->callback([this] {
      if (program_.empty()) throw CLI::RequiredError("a program to run");
      status_ = run(flags_, program_);
    });
  }

  void add_status() {
    CLI::App* command = app_.add_subcommand("status", "Show what running jobs are doing now");
    command->add_option("PID_OR_FOLDER", asked_.subject,
                        "A process of the job, or its --out folder; by default, all your jobs on this host");
    CLI::Option* json = command->add_flag("--json", asked_.json, "Print JSON");
    command->add_flag("--watch", asked_.watch, "Redraw every second")->excludes(json);
    command->callback([this] { status_ = show_status(asked_); });
  }

  void add_check() {
    CLI::App* command =
        app_.add_subcommand("check", "Look for known faults in PTX, NVVM IR, cubins and fatbins");
    command->add_option("FILE", check_.files, "- is standard input")->required();
    command->add_flag("--json", check_.json, "Print the findings as JSON");
    command->add_option("--library", check_.library, "Check for this compiler, not for all")
        ->type_name("PATH");
    command->add_option("--arch", check_.architecture, "Check for this architecture")->type_name("sm_NN");
    command->callback([this] { status_ = check(check_); });
  }

  void add_report() {
    CLI::App* command = app_.add_subcommand("report", "Show an incident, or a folder of them");
    command->add_option("INCIDENT_OR_FOLDER", report_.path, "By default, where run stores them");
    command->add_option("--html", report_.html, "Write one self-contained page")->type_name("FILE");
    CLI::Option* json = command->add_flag("--json", report_.json, "Print JSON");
    command->add_flag("--markdown", report_.markdown, "Print Markdown for a bug tracker")->excludes(json);
    command->callback([this] { status_ = show_report(report_); });
  }

  CLI::App* add_rerun(const std::string& name, const std::string& help) {
    CLI::App* command = app_.add_subcommand(name, help);
    command->add_option("INCIDENT", rerun_.path)->required();
    command->add_option("--library", rerun_.library, "Use this compiler")->type_name("PATH");
    command->add_option("--timeout", rerun_.timeout, "Count a run as stuck after this long")
        ->type_name("S")
        ->check(CLI::Range(0.001, 1e6).description(""));
    return command;
  }

  void add_replay() {
    CLI::App* command = add_rerun("replay", "Run an incident's compile again, without its program");
    command->add_option("--runs", rerun_.runs, "Run it this many times")
        ->type_name("N")
        ->check(CLI::Range(1, 1'000'000).description(""));
    command->callback([this] { status_ = replay(rerun_); });
  }

  void add_reduce() {
    CLI::App* command = add_rerun("reduce", "Shrink an incident's compile, or: FILE -o FILE -- COMMAND {}");
    command->add_option("-o,--output", rerun_.output, "Write the reduced input here")->type_name("FILE");
    command->add_option("-j,--jobs", rerun_.jobs, "Trials at a time (one a core)")
        ->type_name("N")
        ->check(CLI::Range(1, 256).description(""));
    command->add_flag("--any-site", rerun_.any_site, "Count a crash as the same wherever it happens");
    command->callback([this] {
      rerun_.command = program_;
      status_ = reduce_input(rerun_);
    });
  }

  void add_cache() {
    CLI::App* command = app_.add_subcommand("cache", "Describe or empty the cache of compiles");
    CLI::Option* action = command->add_option("ACTION")->required()->check(CLI::IsMember({"stats", "clear"}));
    command->callback([=, this] { status_ = cache(action->as<std::string>() == "clear"); });
  }

  void add_explain() {
    CLI::App* command =
        app_.add_subcommand("explain", "Say what a rule or a CUDA error means, or list the rules");
    CLI::Option* topic = command->add_option("RULE_OR_ERROR", topic_, "An error's name, number or message");
    CLI::Option* markdown =
        command->add_flag("--markdown")->description("Print every rule as a Markdown page")->excludes(topic);
    command->callback(
        [=, this] { status_ = *markdown ? explain_as_markdown() : explain(support::join(topic_, " ")); });
  }

  void add_doctor() {
    CLI::App* command =
        app_.add_subcommand("doctor", "Describe the driver, compilers and clients here, and test the guard");
    CLI::Option* library = command->add_option("--probe")->group("");
    command->callback([=, this] { status_ = examine(*library ? library->as<std::string>() : ""); });
  }

  void add_completion() {
    CLI::App* command = app_.add_subcommand("completion", "Print the script that completes these commands");
    CLI::Option* shell =
        command->add_option("SHELL")->required()->check(CLI::IsMember({"bash", "zsh", "fish"}));
    command->callback([=, this] { status_ = print_completion_script(shell->as<std::string>()); });
  }

  Vocabulary vocabulary() const {
    Vocabulary words;
    for (const CLI::App* command : app_.get_subcommands({})) {
      auto& options = words[command->get_name()];
      for (const CLI::Option* option : command->get_options()) {
        if (option->get_group().empty()) continue;
        const std::string type = option->get_type_name();
        if (option->get_positional()) {
          options.emplace("", type.find('{') == type.npos ? option->get_name() : type.substr(type.find('{')));
        } else {
          options[option->get_name()] = option->get_items_expected_max() == 0 ? ""
                                        : type.empty()                        ? "FILE"
                                                                              : type;
        }
      }
    }
    return words;
  }

  Manual manual() const {
    Manual parts{.summary = app_.get_description(), .examples = kExamples};
    for (const CLI::App* command : app_.get_subcommands({})) {
      if (command->get_name() == "run") continue;
      parts.commands.push_back({command->get_name(), command->get_description()});
      for (const CLI::Option* option : command->get_options()) {
        if (option->get_group().empty() || option == command->get_help_ptr()) continue;
        const std::string type = option->get_type_name();
        std::string form = option->get_name(option->get_positional(), !option->get_positional());
        if (type.find('{') != type.npos) {
          form = type.substr(type.find('{'));
        } else if (!option->get_positional() && option->get_items_expected_max() > 0) {
          form += " " + type;
        }
        parts.commands.back().arguments.push_back({form, option->get_description()});
      }
    }
    return parts;
  }

  // Makes `run` explicit, and sets the program and its arguments aside, where no parser can alter them.
  void separate_program(Arguments& arguments) {
    const std::string first = arguments[0];
    const auto named_first = [&](const CLI::App* command) { return command->get_name() == first; };
    if (first == "-h" || first == "--help" || first == "--version") return;
    if (app_.get_subcommands(named_first).empty()) arguments.insert(arguments.begin(), "run");
    if (const auto mark = std::ranges::find(arguments, "--"); first == "reduce" && mark != arguments.end()) {
      program_.assign(mark + 1, arguments.end());
      arguments.erase(mark, arguments.end());
    }
    if (arguments[0] != "run") return;

    size_t end = 1;
    while (end < arguments.size() && arguments[end].starts_with('-') && arguments[end] != "--") {
      const auto takes_value = [&](const settings::Option& option) {
        return option.form != Form::flag && arguments[end] == "--" + std::string(option.name);
      };
      end = std::min(arguments.size(), end + (std::ranges::any_of(settings::options(), takes_value) ? 2 : 1));
    }
    const bool marked = end < arguments.size() && arguments[end] == "--";
    program_.assign(arguments.begin() + end + (marked ? 1 : 0), arguments.end());
    arguments.resize(end);
  }

  CLI::App app_{"Runs a CUDA program, and turns crashes in NVIDIA's libraries into explained errors.",
                "rollcage"};
  std::map<std::string, std::string> flags_;
  Arguments program_;
  Arguments topic_;
  StatusRequest asked_;
  CheckRequest check_;
  ReportRequest report_;
  RerunRequest rerun_;
  int status_ = 0;
};

// No catch is reached if a destructor runs out of memory, as that of a JSON value can.
void end_plainly_when_out_of_memory() {
  static const std::terminate_handler kUsual = std::set_terminate([] {
    try {
      if (std::current_exception()) throw;
    } catch (const std::bad_alloc&) {
      for (const char* piece : {"rollcage: ", kOutOfMemory, "\n"})
        (void)support::write_all(STDERR_FILENO, piece);
      _exit(kUnusable);
    } catch (...) {
      kUsual();
    }
    kUsual();
  });
}

}  // namespace
}  // namespace rollcage::cli

int main(int count, char** arguments) try {
  rollcage::cli::end_plainly_when_out_of_memory();
  return rollcage::cli::CommandLine().execute({arguments + 1, arguments + count});
} catch (const std::bad_alloc&) {
  return rollcage::cli::unusable({rollcage::cli::kOutOfMemory});
}
