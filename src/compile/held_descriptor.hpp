#pragma once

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
    identity_ = support::identity_of(get());
  }

  int get() const { return descriptor_.get(); }
  bool intact() const { return descriptor_ && support::identity_of(get()) == identity_; }

 private:
  support::Descriptor descriptor_;
  support::FileIdentity identity_;
};

}  // namespace rollcage::compile
