#include "reduce/headers.hpp"

#include <algorithm>
#include <filesystem>

#include "support/file.hpp"

namespace rollcage::reduce {
namespace {

// Where a path lies in the copied tree. The program's working folder is not recorded, so it is given a place
// deep enough for a few "..".
std::string inside_tree(const std::string& path) {
  return (std::filesystem::path("/work/ing/fol/der") / path.c_str()).lexically_normal();
}

}  // namespace

support::Result<compile::Job> place_headers(compile::Job job, const std::string& root,
                                            const std::string& known_as) {
  if (job.compiler.family != compile::Family::nvrtc) return job;
  std::vector<compile::Input>& given = job.calls[0].inputs;
  for (const compile::Input& file : job.files_read) {
    const std::string name = file.name.value_or("");
    // "a/../b.h" is found only if "a" exists.
    for (size_t end = 0; end != name.npos; end = name.find('/', end + 1)) {
      if (const auto made = support::make_private_folders(root + inside_tree(name.substr(0, end))); !made)
        return made.error();
    }
    if (const auto written = support::write_file(root + inside_tree(name), file.bytes); !written)
      return written.error();
  }
  if (given.empty()) return job;

  // An #include of an absolute path cannot be redirected, but NVRTC looks among the headers given to it
  // first.
  const auto included_by = [](const std::string& name) {
    return [name](const compile::Input& input) {
      return input.bytes.find('"' + name + '"') != name.npos ||
             input.bytes.find('<' + name + '>') != name.npos;
    };
  };
  for (const compile::Input& file : job.files_read) {
    if (!file.name || !file.name->starts_with('/')) continue;
    if (std::ranges::any_of(given, included_by(*file.name)) ||
        std::ranges::any_of(job.files_read, included_by(*file.name)))
      given.push_back(file);
  }
  const auto copy_of = [&](const std::string& path) { return known_as + inside_tree(path); };
  for (compile::JobCall& call : job.calls) {
    if (call.step != compile::Step::compile) continue;
    for (std::string& option : call.options) {
      if (option.starts_with("-I=")) option = "--include-path=" + copy_of(option.substr(3));
      if (option.starts_with("-include=/")) option = "-include=" + copy_of(option.substr(9));
    }
    // NVRTC looks beside the source first, and must find the copies there and not this machine's files.
    const std::string source = given[0].name.value_or("");
    if (job.files_read.empty() || compile::find_option(call.options, {"no-source-include"})) continue;
    const std::string beside = copy_of(source.substr(0, source.rfind('/') + 1));
    call.options.insert(call.options.begin(), "--include-path=" + beside);
    if (source.starts_with('/') || source.starts_with("../")) given[0].name = copy_of(source);
  }
  return job;
}

}  // namespace rollcage::reduce
