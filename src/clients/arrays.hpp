#pragma once

#include <cstdint>

#include "tracker/guarded.hpp"

namespace rollcage::clients {

// Guarded arrays, for a framework that would carve them from its own pool. `client` is its name, at an
// address that stays the same. No function throws, and the object lasts as long as the process.
class Arrays {
 public:
  struct Order {
    const char* client;
    int device;
    uint64_t stream;  // the driver's handle
  };

  // 0 if the framework's pool must serve it. The device must have a context.
  virtual uint64_t allocate(const Order& order, uint64_t size) noexcept = 0;
  // For one that the framework takes from a pool of the program's choosing.
  virtual void count_in_pool(uint64_t size) noexcept = 0;
  // While this is on, what the thread takes from the driver is a pool's block, and is not guarded.
  virtual void fill_pool(bool on) noexcept = 0;
  // Whether the address is one that allocate() can give, and so not the pool's.
  virtual bool covers(uint64_t address) noexcept = 0;
  virtual void free(const char* client, uint64_t address) noexcept = 0;
  // It is not given out again until that stream is done with it.
  virtual void use_in(const Order& order, uint64_t address) noexcept = 0;
  // The start and size of the live array that holds the address, or zeros.
  virtual std::pair<uint64_t, uint64_t> extent_of(uint64_t address) noexcept = 0;
  // Until it is called with 0, the thread's cuIpcGetMemHandle gives a handle of this array, whatever it is
  // asked.
  virtual void share_instead(uint64_t address) noexcept = 0;
  // Gives the memory of freed arrays back to the driver.
  virtual void empty_cache() noexcept = 0;
  virtual tracker::Usage usage(const char* client, int device, void (*change)(tracker::Usage&)) noexcept = 0;

 protected:
  ~Arrays() = default;
};

}  // namespace rollcage::clients
