#pragma once

#include "intercept/driver/call.hpp"
#include "recorder/callbacks.hpp"

// Handlers for the calls that give the driver a function of the program's. Each changes the hook's arguments,
// so that the function is on record while it runs.
namespace rollcage::intercept::driver {

class GiveCallback : public Handler {
 public:
  void update_after_failure(Call& /*call*/) override { delete given_; }

 protected:
  recorder::Callback* given_ = nullptr;
};

class LaunchHostFunction : public GiveCallback {
 public:
  LaunchHostFunction(CUhostFn& function, void*& data)
      : original_(function), function_(function), data_(data) {}
  std::optional<CUresult> forward(Call& call) override;
  void update(Call& call) override;

 private:
  CUhostFn original_;
  CUhostFn& function_;
  void*& data_;
};

class AddCallback : public GiveCallback {
 public:
  AddCallback(CUstreamCallback& function, void*& data) : function_(function), data_(data) {}
  std::optional<CUresult> forward(Call& call) override;

 private:
  CUstreamCallback& function_;
  void*& data_;
};

// Graphs hold references to it too, and drop them unseen, so it is known to have ended only by its
// destructor.
class CreateUserObject : public GiveCallback {
 public:
  CreateUserObject(const CUuserObject* object, CUhostFn& destructor, void*& data, unsigned references)
      : object_(object), destructor_(destructor), data_(data), references_(references) {}
  std::optional<CUresult> forward(Call& call) override;
  void update(Call& call) override;

 private:
  const CUuserObject* object_;
  CUhostFn& destructor_;
  void*& data_;
  unsigned references_;
};

// Follows the program's own references, so that the call which drops the last can be named.
class CountUserObject : public Handler {
 public:
  CountUserObject(CUuserObject object, int64_t change, bool for_graph = false)
      : object_(word(object)), change_(change), for_graph_(for_graph) {}
  std::optional<CUresult> forward(Call& call) override;

 private:
  uint64_t object_;
  int64_t change_;
  bool for_graph_;
};

}  // namespace rollcage::intercept::driver
