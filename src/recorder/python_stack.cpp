#include "recorder/python_stack.hpp"

#include <algorithm>
#include <vector>

#include "recorder/store.hpp"
#include "support/path.hpp"
#include "support/spread.hpp"

namespace rollcage::recorder {
namespace {

constexpr size_t kDeepest = 200;

constexpr std::string_view kFrameworks[] = {
    "cuda",  "cupy",   "cupy_backends", "cupyx",           "jax",     "jaxlib",
    "numba", "pycuda", "numba_cuda",    "pytools",         "torch",   "triton",
    "warp",  "pluggy", "_pytest",       "numba_cuda_mlir", "rollcage"};

}  // namespace

Origin origin_of(std::string_view file) {
  const auto has = [&](std::string_view part) { return file.find(part) != std::string_view::npos; };
  for (const std::string_view folder : {"/site-packages/", "/dist-packages/"}) {
    if (!has(folder)) continue;
    const std::string_view inside = file.substr(file.rfind(folder) + folder.size());
    const bool framework = std::ranges::count(kFrameworks, inside.substr(0, inside.find('/'))) > 0;
    return framework ? Origin::framework : Origin::installed;
  }
  const bool standard = file.starts_with("<frozen ") || has("/lib/python3") || has("/lib64/python3");
  const bool generated = has("/torchinductor_") || file.starts_with("<eval_with_key>");
  const bool launcher = has("/bin/") && !file.ends_with(".py");
  return standard || generated || launcher ? Origin::framework : Origin::user;
}

PythonStacks::Pointer PythonStacks::chosen_frame() {
  Pointer best = nullptr;
  Origin best_origin = Origin::framework;
  Pointer frame = python_ ? python_->innermost_frame() : nullptr;
  for (size_t depth = 0; frame && depth < kDeepest; frame = python_->caller(frame), ++depth) {
    const Pointer code = python_->code(frame);
    if (!code) continue;
    KnownCode& known = codes_[support::spread(reinterpret_cast<uint64_t>(code), codes_.size())];
    const Pointer file = python_->file(code);
    if (known.code != code || known.file != file) {
      const std::string name = python_->text(file);
      // The interpreter's own shims have code too, under a name that is no file's.
      const bool shim = name == "<shim>" || name == "<interpreter trampoline>" || name == "__init__";
      known = {code, file, shim ? Origin::framework : origin_of(name)};
    }
    if (known.origin == Origin::user) return frame;
    if (!best || known.origin > best_origin) {
      best = frame;
      best_origin = known.origin;
    }
  }
  return best;
}

PythonFrameRecord PythonStacks::describe(Pointer frame, bool chosen) const {
  const Pointer code = python_->code(frame);
  std::string file = python_->text(python_->file(code));
  const bool user = chosen || origin_of(file) == Origin::user;
  if (!file.starts_with('<')) file = support::absolute_path(file);
  return {intern(file), intern(python_->text(python_->function(code))),
          std::max(python_->line(code, python_->instruction(frame, code)), 0), user};
}

Ref PythonStacks::capture_line() {
  const Pointer frame = chosen_frame();
  if (!frame) return 0;
  const Pointer code = python_->code(frame);
  const int instruction = python_->instruction(frame, code);
  const uint64_t fingerprint = python_->fingerprint(code);
  KnownLine& known = lines_[support::spread(reinterpret_cast<uint64_t>(code) + instruction, lines_.size())];
  if (known.code != code || known.instruction != instruction || known.fingerprint != fingerprint) {
    const PythonFrameRecord record = describe(frame, true);
    known = {code, fingerprint, instruction, intern_array<PythonFrameRecord>({&record, 1})};
  }
  return known.ref;
}

Ref PythonStacks::capture_whole() {
  const Pointer chosen = chosen_frame();
  if (!chosen) return 0;
  std::vector<PythonFrameRecord> records;
  for (Pointer frame = python_->innermost_frame(); frame && records.size() < kDeepest;
       frame = python_->caller(frame)) {
    // A shim has no caller's line to give: its instruction lies outside any source.
    const Pointer code = python_->code(frame);
    if (!code || (frame != chosen && python_->line(code, python_->instruction(frame, code)) <= 0)) continue;
    records.push_back(describe(frame, frame == chosen));
  }
  return intern_array<PythonFrameRecord>(records);
}

}  // namespace rollcage::recorder
