#pragma once

#include <optional>
#include <string>

#include "compile/compilation.hpp"

namespace rollcage::runtime::detail {

// The ROLLCAGE_* variables as they are now.
settings::Settings current_settings();

// One job of the compile service, with its findings turned into a log and an exception.
class CheckedCompile {
 public:
  // The settings must outlive this. Warnings and repairs are appended to `log`.
  CheckedCompile(compile::Compiler compiler, int device, const settings::Settings& settings,
                 std::string& log);
  CheckedCompile(const CheckedCompile&) = delete;

  compile::Compilation& service() { return service_; }
  // Throws unless the reply is a success.
  void require_success(const compile::Reply& reply);
  compile::Reply run(compile::JobCall call);

 private:
  void receive(findings::Finding finding, const compile::Job& job);

  const settings::Settings& settings_;
  std::string& log_;
  std::optional<findings::Finding> error_;
  std::string incident_;
  compile::Compilation service_;
};

// An output that is text, without its NULs; empty if there is none.
std::string text_output(const compile::Reply& reply, std::string_view name);

}  // namespace rollcage::runtime::detail
