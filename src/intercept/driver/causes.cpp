#include "intercept/driver/causes.hpp"

#include <fmt/core.h>

#include <unordered_set>

#include "intercept/driver/captures.hpp"
#include "support/text.hpp"

namespace rollcage::intercept::driver {
namespace {

struct Causes {
  // A client may keep the text for good, so none is ever freed.
  static constexpr size_t kMostTexts = 4096;

  std::atomic<const char*>* slot(CUresult code) {
    return static_cast<size_t>(code) < latest.size() ? &latest[code] : nullptr;
  }

  std::array<std::atomic<const char*>, CUDA_ERROR_UNKNOWN + 1> latest{};
  support::ForkSafeMutex mutex;
  std::unordered_set<std::string> texts;
};

}  // namespace

void remember_cause(CUresult code, const Finding& finding) {
  auto& causes = support::forever<Causes>();
  const char* usual = nullptr;
  if (!causes.slot(code) || ask(real.cuGetErrorString, code, &usual) != CUDA_SUCCESS) return;
  std::string text =
      support::printable(fmt::format("{} (rollcage: {} [{}])", usual, finding.message, finding.rule));
  const std::lock_guard lock(causes.mutex);
  const bool has_room = causes.texts.size() < Causes::kMostTexts || causes.texts.contains(text);
  *causes.slot(code) = has_room ? causes.texts.insert(std::move(text)).first->c_str() : nullptr;
}

void forget_cause(CUresult code) {
  auto* slot = support::forever<Causes>().slot(code);
  if (slot && *slot) *slot = nullptr;
}

void AddCause::update(Call& /*call*/) {
  if (code_ == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED) show_held_captures();
  auto* slot = support::forever<Causes>().slot(code_);
  if (const char* cause = slot ? slot->load() : nullptr) *text_ = cause;
}

}  // namespace rollcage::intercept::driver
