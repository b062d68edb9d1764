#include "intercept/driver/callbacks.hpp"

#include "intercept/driver/nodes.hpp"
#include "rules/captures.hpp"

namespace rollcage::intercept::driver {
namespace {

using recorder::Callback;

struct UserObject {
  std::atomic<int64_t> references;
  std::atomic<bool> given_to_graph = false;
};

class Destructor final : public Callback {
 public:
  using Callback::Callback;

  uint64_t object = 0;
  uint64_t serial = 0;

 private:
  void begin() override {
    ProcessState::get().tracker.end(tracker::Kind::user_object, object,
                                    {"the loss of its last reference", 0, support::ticks()}, serial + 1);
  }
};

}  // namespace

std::optional<CUresult> LaunchHostFunction::forward(Call& call) {
  if (!function_) return std::nullopt;
  if (rules::may_be_captured(call.facts(), call.thread().world)) {
    if (const auto site = call.tracker().captures.take_host_site(call.stream())) call.record().site = *site;
    function_ = recorder::stand_in_for(function_, call.record().site);
  } else {
    data_ = given_ =
        new Callback(Callback::Kind::host_function, reinterpret_cast<void*>(function_), data_, call.record());
    function_ = Callback::run;
  }
  return std::nullopt;
}

void LaunchHostFunction::update(Call& call) {
  if (call.is_captured()) NewNode(call, Node::Type::host_function).host_function(original_).capture();
}

std::optional<CUresult> AddCallback::forward(Call& call) {
  if (!function_) return std::nullopt;
  data_ = given_ =
      new Callback(Callback::Kind::stream_callback, reinterpret_cast<void*>(function_), data_, call.record());
  function_ = Callback::run<CUstream, CUresult>;
  return std::nullopt;
}

std::optional<CUresult> CreateUserObject::forward(Call& call) {
  if (!destructor_) return std::nullopt;
  data_ = given_ =
      new Destructor(Callback::Kind::destructor, reinterpret_cast<void*>(destructor_), data_, call.record());
  destructor_ = Callback::run;
  return std::nullopt;
}

void CreateUserObject::update(Call& call) {
  if (!given_) return call.note_returned(Kind::user_object, word(*object_));
  auto& destructor = static_cast<Destructor&>(*given_);
  tracker::Object object{call.new_life(), Kind::user_object, word(*object_)};
  object.note = std::shared_ptr<UserObject>(new UserObject{references_});
  destructor.object = object.handle;
  destructor.serial = object.serial;
  call.tracker().objects.add(std::move(object));
}

// The destructor may run inside the call.
std::optional<CUresult> CountUserObject::forward(Call& call) {
  const auto object = call.thread().note_of<UserObject>(Kind::user_object, object_);
  if (object && for_graph_) object->given_to_graph = true;
  if (object && (object->references += change_) == 0 && !object->given_to_graph)
    call.tracker().end(Kind::user_object, object_, call.moment(), call.serial_at_start());
  return std::nullopt;
}

}  // namespace rollcage::intercept::driver
