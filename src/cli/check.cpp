#include <fmt/core.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/input.hpp"
#include "compile/engine.hpp"
#include "findings/json.hpp"
#include "findings/text.hpp"
#include "formats/bytes.hpp"
#include "formats/image.hpp"
#include "formats/ir.hpp"
#include "formats/limits.hpp"
#include "inspect/inspect.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace rollcage::cli {
namespace {

using support::Error;
using support::Result;

Result<inspect::Context> context_for(const CheckRequest& request, const settings::Settings& settings) {
  inspect::Context context{.sm = formats::parse_architecture(request.architecture).sm,
                           .limits = settings.limits};
  if (!request.architecture.empty() && context.sm == 0) {
    return Error{"--arch: '" + request.architecture + "' is not like sm_90 or compute_90"};
  }
  if (request.library.empty()) return context;
  const auto compiler = compile::identify_compiler(request.library);
  if (!compiler) return Error{"--library: " + compiler.error().message};
  context.release = compiler->release;
  context.ir_version = compiler->ir_version;
  return context;
}

// What kind of device code this is, or why it cannot be checked.
Result<std::string_view> kind_of(std::string_view bytes) {
  if (bytes.empty()) return Error{"it is empty"};
  if (formats::looks_like_bitcode(bytes)) {
    return Error{"LLVM bitcode and LTO-IR are not inspected; check the text that it was made from"};
  }
  const formats::ImageExtent extent = formats::measure_image(bytes);
  const bool ptx = extent.kind == formats::ImageKind::ptx;
  const bool ir = formats::looks_like_ir(bytes);
  const bool comment = bytes.starts_with("//") || bytes.starts_with(';');
  if ((ptx || ir || comment) && formats::has_inner_nul(bytes)) {
    return Error{
        fmt::format("a NUL byte at offset {} ends the text early", support::with_commas(bytes.find('\0')))};
  }
  if (ptx || ir) return ptx ? name(extent.kind) : "NVVM IR";
  if (extent.truncated) {
    return Error{fmt::format("the {} is truncated: it needs {} bytes and has {}", name(extent.kind),
                             support::with_commas(extent.size), support::with_commas(bytes.size()))};
  }
  if (extent.kind == formats::ImageKind::unknown) return Error{"it is not PTX, NVVM IR, a cubin or a fatbin"};
  const auto code = formats::list_code(bytes);
  if (!code) return code.error();
  return name(extent.kind);
}

struct CheckedFile {
  std::string path;
  Result<std::string_view> kind;
  std::vector<findings::Finding> findings;
  std::vector<std::string> not_inspected;
};

CheckedFile check_file(const std::string& path, const inspect::Context& context,
                       const settings::Settings& settings) try {
  const auto bytes = read_input(path, formats::size_limit);
  if (!bytes) return {path, bytes.error()};
  CheckedFile file{path, kind_of(*bytes)};
  if (!file.kind) return {path, Error{path + ": " + file.kind.error().message}};
  const inspect::Unit unit{path, *bytes};
  inspect::Inspection inspection = inspect::inspect({&unit, 1}, context);
  if (inspection.past_limit) return {path, Error{inspection.not_inspected.back()}};
  if (!inspection.unfinished.empty()) {
    return {path, Error{fmt::format("{}: the {} is truncated: it ends inside {}", path, *file.kind,
                                    inspection.unfinished)}};
  }
  for (inspect::Concern& concern : inspection.concerns) {
    if (!settings.suppresses(concern.finding.rule)) file.findings.push_back(std::move(concern.finding));
  }
  file.not_inspected = std::move(inspection.not_inspected);
  return file;
} catch (const std::bad_alloc&) {
  return {path, Error{path + ": " + kOutOfMemory}};
}

std::string checked_as_text(const CheckedFile& file) {
  std::string text;
  for (findings::Finding finding : file.findings) {
    finding.details.insert(finding.details.begin(), {"file", support::printable(file.path)});
    text += findings::for_stream(STDOUT_FILENO, finding);
  }
  for (const std::string& part : file.not_inspected)
    text += support::printable("not inspected: " + part) + "\n";
  if (file.kind && file.findings.empty())
    text += support::printable(fmt::format("{}: {}, no findings", file.path, *file.kind)) + "\n";
  return text;
}

findings::Json checked_as_json(const CheckedFile& file) {
  findings::Json json = {
      {"file", file.path}, {"findings", file.findings}, {"not_inspected", file.not_inspected}};
  json[file.kind ? "kind" : "error"] = file.kind ? std::string(*file.kind) : file.kind.error().message;
  return json;
}

}  // namespace

int check(const CheckRequest& request) {
  const auto settings = settle({});
  const auto context = settings ? context_for(request, *settings) : settings.error();
  if (!context) return unusable(context.error());
  int status = 0;
  findings::Json files = findings::Json::array();
  for (const std::string& path : request.files) {
    const CheckedFile file = check_file(path, *context, *settings);
    status = std::max(status, !file.kind ? kUnusable : file.findings.empty() ? 0 : 1);
    if (!file.kind) support::notice(file.kind.error().message);
    if (request.json) {
      files.push_back(checked_as_json(file));
    } else {
      (void)support::write_all(STDOUT_FILENO, checked_as_text(file));
    }
  }
  if (request.json)
    (void)support::write_all(STDOUT_FILENO, findings::dump({{"format", 1}, {"files", files}}));
  return status;
}

}  // namespace rollcage::cli
