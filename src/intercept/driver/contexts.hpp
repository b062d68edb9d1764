#pragma once

#include "intercept/driver/call.hpp"

// Handlers for the driver's start and for contexts.
namespace rollcage::intercept::driver {

class Initialize : public Handler {
 public:
  void update(Call& call) override;
};

class CreateContext : public Handler {
 public:
  CreateContext(CUcontext* context, CUdevice device) : context_(context), device_(device) {}
  void update(Call& call) override;

 protected:
  CUcontext* context_;
  CUdevice device_;
};

class RetainPrimary : public CreateContext {
 public:
  using CreateContext::CreateContext;
  void update(Call& call) override;
};

class CreateGreenContext : public Handler {
 public:
  CreateGreenContext(CUgreenCtx* context, CUdevice device) : context_(context), device_(device) {}
  void update(Call& call) override;

 private:
  CUgreenCtx* context_;
  CUdevice device_;
};

// Driver 580 gives the same handle back, which nothing promises.
class ConvertGreenContext : public Handler {
 public:
  ConvertGreenContext(CUcontext* context, CUgreenCtx green) : context_(context), green_(word(green)) {}
  void update(Call& call) override;

 private:
  CUcontext* context_;
  uint64_t green_;
};

class ReleasePrimary : public Handler {
 public:
  explicit ReleasePrimary(CUdevice device) : device_(device) {}
  void update(Call& call) override;

 protected:
  CUdevice device_;
};

class ResetPrimary : public ReleasePrimary {
 public:
  using ReleasePrimary::ReleasePrimary;
  void update(Call& call) override;
};

class DestroyContext : public Handler {
 public:
  explicit DestroyContext(CUcontext context) : context_(word(context)) {}
  void update(Call& call) override;

 protected:
  uint64_t context_;
};

// Ends the context only if this was its last attachment.
class DetachContext : public DestroyContext {
 public:
  using DestroyContext::DestroyContext;
  void update(Call& call) override;
};

class DestroyGreenContext : public Handler {
 public:
  explicit DestroyGreenContext(CUgreenCtx context) : context_(word(context)) {}
  void update(Call& call) override;

 private:
  uint64_t context_;
};

class LeaveContext : public Handler {
 public:
  explicit LeaveContext(bool leaves) : leaves_(leaves) {}
  void update(Call& call) override {
    if (leaves_) call.thread().context_released = call.moment();
  }

 private:
  bool leaves_;
};

}  // namespace rollcage::intercept::driver
