#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

// With these a program would link, and then misread the library's strings and vectors.
#if defined(_GLIBCXX_DEBUG) || (defined(_GLIBCXX_USE_CXX11_ABI) && !_GLIBCXX_USE_CXX11_ABI)
#error "rollcage::runtime cannot be used with _GLIBCXX_DEBUG or _GLIBCXX_USE_CXX11_ABI=0"
#endif

#define ROLLCAGE_API __attribute__((visibility("default")))

// What the public headers need in order to compile. Programs do not name any of it.
namespace rollcage::runtime::detail {

class Arguments;
class Borrowed;
struct Access;
struct Block;
struct CompilerState;
struct ContextState;
struct EventState;
struct KernelState;
struct LayoutState;
struct ModuleState;
struct PoolState;
struct StreamState;

// A shared reference. Moving one copies it, so that there is no empty handle to misuse.
template <class State>
class Handle {
 public:
  explicit Handle(std::shared_ptr<State> state) : state_(std::move(state)) {}
  Handle(const Handle&) = default;
  Handle& operator=(const Handle&) = default;

  State* operator->() const { return state_.get(); }
  State& operator*() const { return *state_; }
  const std::shared_ptr<State>& shared() const { return state_; }

 private:
  std::shared_ptr<State> state_;
};

// Bytes of a buffer, which may have been released since.
struct ROLLCAGE_API Range {
  std::weak_ptr<Block> block;
  // The same block and the stream that it was allocated on, if any, for a launch: see LaunchGate.
  Block* unheld = nullptr;
  const StreamState* home = nullptr;
  size_t offset = 0;
  size_t size = 0;

  Range part(size_t first, size_t count, size_t element_size) const;
  void load(size_t index, void* element, size_t element_size) const;
  void store(size_t index, const void* element, size_t element_size) const;
  void* on_host() const;
};

template <class T>
concept Plain = std::is_trivially_copyable_v<T> && std::is_same_v<T, std::remove_cv_t<T>>;

template <class T>
concept Scalar = std::is_arithmetic_v<T> && sizeof(T) <= 8;

// As in a NumPy type string.
template <Scalar T>
inline constexpr char kKind = std::is_same_v<std::remove_cv_t<T>, bool> ? 'b'
                              : std::is_floating_point_v<T>             ? 'f'
                              : std::is_signed_v<T>                     ? 'i'
                                                                        : 'u';

}  // namespace rollcage::runtime::detail
