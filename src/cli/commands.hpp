#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "settings/settings.hpp"
#include "support/file.hpp"

// One function for each command. main.cpp alone parses arguments; each returns the exit status.
namespace rollcage::cli {

// For arguments or input that cannot be used.
constexpr int kUnusable = 2;
constexpr char kOutOfMemory[] = "there is not enough memory; raise the limit, such as `ulimit -v`";

inline int unusable(const support::Error& error) {
  support::notice(error.message);
  return kUnusable;
}

// Leaves in each option's variable the value that wins: the flag's, else the variable's, else the file's.
support::Result<settings::Settings> settle(const std::map<std::string, std::string>& flags);

// `flags` are the options that were given, by name, each as its variable would hold it.
int run(const std::map<std::string, std::string>& flags, const std::vector<std::string>& program);

// One rule or one of CUDA's errors, or with no topic a line for each rule.
int explain(const std::string& topic);
// The whole catalogue as docs/rules.md.
int explain_as_markdown();

struct CheckRequest {
  std::vector<std::string> files;
  std::string library;       // the compiler that they are bound for, if it is known
  std::string architecture;  // likewise
  bool json = false;
};
int check(const CheckRequest& request);

struct ReportRequest {
  std::optional<std::string> path;  // else the folder that `run` would store incidents in
  std::string html;                 // a file to write
  bool json = false;
  bool markdown = false;
};
int show_report(const ReportRequest& request);

struct StatusRequest {
  std::string subject;  // a pid or a folder; empty for all jobs on this host
  bool json = false;
  bool watch = false;
};
int show_status(const StatusRequest& request);

// For replay and reduce.
struct RerunRequest {
  std::string path;  // an incident, or with a command a file
  std::vector<std::string> command;
  std::string output;
  std::string library;
  double timeout = 0;  // 0: the default
  int runs = 0;        // likewise
  int jobs = 0;        // likewise
  bool any_site = false;
};
int replay(const RerunRequest& request);
int reduce_input(const RerunRequest& request);

// Empties the cache, or else describes it.
int cache(bool clear);

// `doctor`. With a library, it is the process that the doctor starts to ask that library about itself.
int examine(const std::string& only_library);

// For each command, each option with the placeholder of its value. The option "" is the command's argument.
using Vocabulary = std::map<std::string, std::map<std::string, std::string>>;
int print_completion_script(const std::string& shell);
// Answers that script. The last word is the one being typed.
int complete(const Vocabulary& vocabulary, const std::vector<std::string>& words);

}  // namespace rollcage::cli
