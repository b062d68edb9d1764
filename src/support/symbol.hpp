#pragma once

#include <dlfcn.h>

namespace rollcage::support {

// Points `target` at what the program or its libraries export under this name, and says whether there is any.
template <class Pointer>
bool find_symbol(Pointer& target, const char* name, void* scope = RTLD_DEFAULT) {
  void* address = dlsym(scope, name);
  if (!address) dlerror();  // else the program would be told of our failure
  target = reinterpret_cast<Pointer>(address);
  return address != nullptr;
}

}  // namespace rollcage::support
