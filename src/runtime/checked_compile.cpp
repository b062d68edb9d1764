#include "runtime/checked_compile.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "compile/job_files.hpp"
#include "findings/catalogue/library.hpp"
#include "findings/text.hpp"
#include "incident/writer.hpp"
#include "runtime/access.hpp"

namespace rollcage::runtime::detail {
namespace {

// A library leaves no folders about unasked. `rollcage` always sets the variable.
std::string store_incident(const findings::Finding& finding, const compile::Job& job,
                           const std::string& out) {
  const char* asked = std::getenv("ROLLCAGE_OUT");
  if (!asked || !*asked) return {};
  incident::Incident stored{finding};
  stored.time = incident::seconds_since_1970();
  stored.process = {.pid = getpid(), .program = program_invocation_name};
  stored.versions = {{"rollcage", ROLLCAGE_VERSION}, {"compiler", job.compiler.title()}};
  for (auto& [name, bytes] : compile::job_files(job))
    stored.files.push_back({std::move(name), std::move(bytes)});
  const auto folder = incident::write(stored, out);
  return folder ? *folder : "";
}

}  // namespace

settings::Settings current_settings() {
  auto settings = settings::from_environment();
  if (!settings) fail({findings::kCudaUnavailable, settings.error().message});
  return std::move(*settings);
}

CheckedCompile::CheckedCompile(compile::Compiler compiler, int device, const settings::Settings& settings,
                               std::string& log)
    : settings_(settings),
      log_(log),
      service_(
          {.compiler = std::move(compiler), .device = device}, settings,
          [this](findings::Finding finding, const compile::Job& job) { receive(std::move(finding), job); }) {}

void CheckedCompile::receive(findings::Finding finding, const compile::Job& job) {
  if (finding.severity == findings::Severity::error && !error_) {
    incident_ = store_incident(finding, job, settings_.out);
    error_ = std::move(finding);
  } else {
    log_ += findings::to_text(finding);
  }
}

void CheckedCompile::require_success(const compile::Reply& reply) {
  if (reply.status == 0) return;
  const compile::Compiler& compiler = service_.job().compiler;
  const bool in_driver = compiler.family == compile::Family::driver;
  findings::Finding finding =
      error_ ? *error_
             : findings::Finding(in_driver ? findings::kImageInvalid : findings::kCompileFailed,
                                 fmt::format("{} failed with its code {}", compiler.title(), reply.status));
  // Where the service made the failure, the log is the finding over again.
  const std::string said = text_output(reply, compile::traits(compiler.family).error_log);
  if (!said.empty() && !said.starts_with(findings::headline(finding))) finding.add("log", said);
  if (!log_.empty()) finding.add("earlier", log_);
  finding.outcome.clear();  // it speaks of return codes
  fail(std::move(finding), in_driver ? reply.status : 0, incident_);
}

compile::Reply CheckedCompile::run(compile::JobCall call) {
  compile::Reply reply = service_.run(std::move(call));
  require_success(reply);
  return reply;
}

std::string text_output(const compile::Reply& reply, std::string_view name) {
  const auto found = reply.outputs.find(name);
  if (found == reply.outputs.end() || found->second.status != 0) return {};
  return found->second.bytes.substr(0, found->second.bytes.find('\0'));
}

}  // namespace rollcage::runtime::detail
