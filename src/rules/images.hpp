#pragma once

#include "formats/image.hpp"
#include "rules/check.hpp"

// Images of device code: whether they are whole, and why the driver would not load them.
namespace rollcage::rules {

// All the readable memory from `address` on, as far as any image could reach.
std::string_view readable_memory(const void* address);

// What a call was given, and what is wrong with it.
struct GivenImage {
  std::string_view bytes;  // empty if they are of no kind that we know
  Verdict fault;
  std::optional<CUresult> code;  // to refuse it with, in place of the entry point's

  void check(Check& check) const {
    if (fault) check.warn_or_refuse(*fault, code.value_or(check.call.signature.refusal));
  }
};

// For an image with no size, which is followed through a fatbin's wrapper.
GivenImage image_at(std::string_view call, const void* address);
// For one whose end is known, which needs no NUL. `path` is empty unless it came from a file.
GivenImage image_of(std::string_view call, std::string_view bytes, std::string_view path = {});
GivenImage link_input(std::string_view call, CUjitInputType type, std::string_view data);

// Whether the result says that an image has no code that this GPU and driver can use.
bool is_unfit_code(CUresult result);
// Why code could not be loaded, which a lazy driver may find out at any later call that needs it. `image` may
// be null.
Verdict explain_image(std::string_view call, CUresult result, tracker::ImageFacts* image,
                      const Queries& queries);
Verdict explain_load(std::string_view call, CUresult result, std::string_view image, const Queries& queries);

}  // namespace rollcage::rules
