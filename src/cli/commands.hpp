#pragma once

#include <map>
#include <string>
#include <vector>

// One function for each command. main.cpp alone parses arguments; each returns the exit status.
namespace rollcage::cli {

// For arguments or input that cannot be used.
constexpr int kUnusable = 2;

// `flags` are the options that were given, by name, each as its variable would hold it.
int run(const std::map<std::string, std::string>& flags, const std::vector<std::string>& program);

// One rule, or with no id a line for each.
int explain(const std::string& id);
// The whole catalogue as docs/rules.md.
int explain_as_markdown();

}  // namespace rollcage::cli
