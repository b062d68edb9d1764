#pragma once

#include <sys/stat.h>

#include "support/file.hpp"

namespace rollcage::compile {

// A descriptor kept across the program's calls. The program may close it and open something else under its
// number, which must then be neither used nor closed.
class HeldDescriptor {
 public:
  HeldDescriptor() = default;
  HeldDescriptor(const HeldDescriptor&) = delete;
  ~HeldDescriptor() { reset({}); }

  void reset(support::Descriptor descriptor) {
    if (!intact()) descriptor_.release();
    descriptor_ = std::move(descriptor);
    fstat(get(), &identity_);
  }

  int get() const { return descriptor_.get(); }
  bool intact() const {
    struct stat now {};
    return descriptor_ && fstat(get(), &now) == 0 && now.st_dev == identity_.st_dev &&
           now.st_ino == identity_.st_ino;
  }

 private:
  support::Descriptor descriptor_;
  struct stat identity_ {};
};

}  // namespace rollcage::compile
