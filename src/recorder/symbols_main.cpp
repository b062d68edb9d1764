// rollcage-symbols: turns addresses in ELF files into functions, files and lines.
//
// It reads "OFFSET PATH" requests to the end of its input, those for one file together. For each it writes
// its frames, innermost first, as the three fields "=FUNCTION", "=FILE" and "LINE", and then the field ".".
// Every request and field ends in a NUL.

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>

#include "support/file.hpp"
#include "support/text.hpp"

namespace {

class Binary {
 public:
  explicit Binary(std::string path) : path_(std::move(path)) {
    static const Dwfl_Callbacks kCallbacks{.find_debuginfo = dwfl_standard_find_debuginfo};
    session_.reset(dwfl_begin(&kCallbacks));
    module_ = dwfl_report_elf(session_.get(), path_.c_str(), path_.c_str(), -1, 0, true);
    dwfl_report_end(session_.get(), nullptr, nullptr);
  }

  const std::string& path() const { return path_; }

  void describe(Dwarf_Addr address, std::string& out) const {
    if (!module_) return;
    Dwarf_Addr bias = 0;
    Dwarf_Die* unit = unit_at(address, bias);
    Dwarf_Line* row = dwarf_getsrc_die(unit, address - bias);
    int line = 0;
    dwarf_lineno(row, &line);
    const char* file = dwarf_linesrc(row, nullptr, nullptr);
    Dwarf_Attribute attribute;
    const char* folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    const auto add_frame = [&](const char* function) {
      const bool relative = file && folder && *file != '/';
      out += fmt::format("={1}{0}={2}{3}{4}{0}{5}{0}", '\0', function ? function : "", relative ? folder : "",
                         relative ? "/" : "", file ? file : "", line);
    };

    const char* function = dwfl_module_addrname(module_, address);
    for (Dwarf_Die& scope : scopes(unit, address - bias)) {
      if (dwarf_tag(&scope) == DW_TAG_subprogram) {
        if (dwarf_diename(&scope)) function = dwarf_diename(&scope);
        break;
      }
      if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine) continue;
      add_frame(dwarf_diename(&scope));
      Dwarf_Files* files = nullptr;
      dwarf_getsrcfiles(unit, &files, nullptr);
      file = dwarf_filesrc(files, number(scope, DW_AT_call_file), nullptr, nullptr);
      line = static_cast<int>(number(scope, DW_AT_call_line));
    }
    add_frame(function);
  }

 private:
  // The index of addresses leaves out what Clang compiled, and may then name a neighbour. Null if none has
  // it.
  Dwarf_Die* unit_at(Dwarf_Addr address, Dwarf_Addr& bias) const {
    Dwarf_Die* unit = dwfl_module_addrdie(module_, address, &bias);
    if (unit && dwarf_haspc(unit, address - bias) == 1) return unit;
    for (unit = nullptr; (unit = dwfl_module_nextcu(module_, unit, &bias));) {
      if (dwarf_haspc(unit, address - bias) == 1) break;
    }
    return unit;
  }

  static Dwarf_Word number(Dwarf_Die& scope, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(&scope, name, &attribute), &value);
    return value;
  }

  // Those that hold the address, innermost first. dwarf_getscopes would lead from an inlined function to
  // where it was declared, not to where it was called.
  static std::vector<Dwarf_Die> scopes(Dwarf_Die* parent, Dwarf_Addr address) {
    Dwarf_Die child;
    if (!parent || dwarf_child(parent, &child) != 0) return {};
    do {
      const bool holds = dwarf_haspc(&child, address) == 1;
      if (!holds && dwarf_tag(&child) != DW_TAG_namespace) continue;
      std::vector<Dwarf_Die> found = scopes(&child, address);
      if (holds) found.push_back(child);
      if (!found.empty()) return found;
    } while (dwarf_siblingof(&child, &child) == 0);
    return {};
  }

  std::string path_;
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;
};

}  // namespace

int main() {
  unsetenv("DEBUGINFOD_URLS");  // a finding must not wait for the network
  const auto requests = rollcage::support::read_all(STDIN_FILENO);
  if (!requests) return 1;
  std::string reply;
  std::unique_ptr<Binary> binary;
  for (const std::string_view request : rollcage::support::split(*requests, '\0')) {
    const std::string_view path = request.substr(request.find(' ') + 1);
    if (!binary || binary->path() != path) binary = std::make_unique<Binary>(std::string(path));
    binary->describe(std::strtoull(request.data(), nullptr, 10), reply);
    reply.append(".", 2);
  }
  return rollcage::support::write_all(STDOUT_FILENO, reply) ? 0 : 1;
}
