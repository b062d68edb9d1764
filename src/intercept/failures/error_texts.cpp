#include "intercept/failures/error_texts.hpp"

#include <fmt/core.h>

#include <array>
#include <unordered_set>

#include "cuda/driver.hpp"
#include "support/guest.hpp"
#include "support/text.hpp"

namespace rollcage::intercept::failures {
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
  if (!causes.slot(code) || cuda::ask(cuda::real.cuGetErrorString, code, &usual) != CUDA_SUCCESS) return;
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

const char* text_with_cause(CUresult code) {
  auto* slot = support::forever<Causes>().slot(code);
  return slot ? slot->load() : nullptr;
}

}  // namespace rollcage::intercept::failures
