#include "rollcage/compiler.hpp"

#include <fmt/core.h>

#include "findings/catalogue/library.hpp"
#include "runtime/access.hpp"
#include "runtime/checked_compile.hpp"
#include "runtime/toolkit.hpp"
#include "support/file.hpp"

namespace rollcage::runtime {
namespace detail {

struct CompilerState {
  explicit CompilerState(std::string_view root) : toolkit(root) {}

  const settings::Settings settings = current_settings();
  Toolkit toolkit;
};

namespace {

using compile::Family;
using compile::Step;

constexpr int kJitLinkPtxInput = 2;

// One source on its way to an image.
class Build {
 public:
  Build(CompilerState& compiler, const Compiler::Source& source, std::string_view architecture)
      : compiler_(compiler), source_(source), wants_ptx_(architecture.starts_with("compute_")) {
    const formats::Architecture parsed = formats::parse_architecture(architecture);
    real_ = parsed.text();
    virtual_ = "compute_" + real_.substr(real_.find('_') + 1);
    if (parsed.sm == 0 || architecture != (wants_ptx_ ? virtual_ : real_))
      refuse(in_quotes(architecture) + " is not an architecture such as sm_90 or compute_90");
    if (source.language != Compiler::Language::cuda && !source.headers.empty())
      refuse("only CUDA C++ takes headers");
    // The compilers would take a NUL for the end, and go on with the part before it.
    require_text(source.name, "the source's name");
    for (const std::string& option : source.options) require_text(option, "an option");
    for (const auto& [name, text] : source.headers) require_text(name + text, "a header");
    if (source.language != Compiler::Language::nvvm_ir)
      require_text(std::string_view(source.text).substr(0, source.text.find_last_not_of('\0') + 1),
                   "the source");
  }

  Compiler::Output run() && {
    switch (source_.language) {
      case Compiler::Language::cuda: from_cuda(); break;
      case Compiler::Language::nvvm_ir: from_ir(); break;
      case Compiler::Language::ptx: from_ptx(source_.text, source_.options); break;
    }
    if (output_.image.empty()) refuse("the options left the compiler with no loadable code to give");
    return std::move(output_);
  }

 private:
  [[noreturn]] static void refuse(std::string why) { fail({findings::kCompileFailed, std::move(why)}); }

  static void require_text(std::string_view text, std::string_view what) {
    if (text.find('\0') != text.npos) refuse(fmt::format("{} has a NUL in it", what));
  }

  static std::vector<std::string> for_architecture(const std::string& name,
                                                   std::vector<std::string> options) {
    options.insert(options.begin(), "-arch=" + name);
    return options;
  }

  static std::string binary_output(const compile::Reply& reply, std::string_view name) {
    const auto found = reply.outputs.find(name);
    if (found == reply.outputs.end() || found->second.status != 0) return {};
    return found->second.bytes.substr(0, found->second.size);
  }

  CheckedCompile start(Family family) {
    return {compiler_.toolkit.compiler(family), 0, compiler_.settings, output_.log};
  }

  void from_cuda() {
    CheckedCompile job = start(Family::nvrtc);
    compile::JobCall create{Step::create, {}, {{source_.name, source_.text}}};
    for (const auto& [name, text] : source_.headers) create.inputs.push_back({name, text});
    job.service().defer(std::move(create));
    std::vector<std::string> options = for_architecture(wants_ptx_ ? virtual_ : real_, source_.options);
    for (const std::string& folder : Toolkit::include_folders(job.service().job().compiler))
      options.push_back("--include-path=" + folder);
    const compile::Reply reply = job.run({Step::compile, std::move(options)});
    output_.log += text_output(reply, "ProgramLog");
    output_.image = wants_ptx_ ? text_output(reply, "PTX") : binary_output(reply, "CUBIN");
  }

  void from_ir() {
    CheckedCompile job = start(Family::nvvm);
    job.service().defer({Step::create});
    job.service().defer({Step::add, {}, {{source_.name, source_.text}}});
    // Bitcode does not show what it calls.
    if (source_.text.find("@__nv_") != std::string::npos || source_.text.find('\0') != std::string::npos) {
      if (const auto path = Toolkit::libdevice(job.service().job().compiler)) {
        auto library = support::read_file(*path);
        if (!library) fail({findings::kCudaUnavailable, library.error().message});
        job.service().defer({Step::add_lazily, {}, {{"libdevice", std::move(*library)}}});
      }
    }
    const compile::Reply reply = job.run({Step::compile, for_architecture(virtual_, source_.options)});
    output_.log += text_output(reply, "ProgramLog");
    output_.image = text_output(reply, "CompiledResult");
    if (!wants_ptx_) from_ptx(std::exchange(output_.image, {}), {});
  }

  void from_ptx(std::string ptx, const std::vector<std::string>& options) {
    if (wants_ptx_) refuse(fmt::format("PTX compiles to a cubin: ask for {}, not {}", real_, virtual_));
    CheckedCompile job = start(Family::jitlink);
    job.run({Step::create, for_architecture(real_, options)});
    if (!ptx.ends_with('\0')) ptx += '\0';
    job.run({Step::add, {}, {{source_.name, std::move(ptx), kJitLinkPtxInput}}});
    const compile::Reply reply = job.run({Step::compile});
    output_.log += text_output(reply, "ErrorLog") + text_output(reply, "InfoLog");
    output_.image = binary_output(reply, "LinkedCubin");
  }

  CompilerState& compiler_;
  const Compiler::Source& source_;
  bool wants_ptx_;
  std::string real_;
  std::string virtual_;
  Compiler::Output output_;
};

}  // namespace
}  // namespace detail

Compiler::Compiler(std::string_view toolkit) : state_(std::make_shared<detail::CompilerState>(toolkit)) {}

Compiler::Output Compiler::compile(const Source& source, std::string_view architecture) const {
  return detail::Build(*state_, source, architecture).run();
}

}  // namespace rollcage::runtime
