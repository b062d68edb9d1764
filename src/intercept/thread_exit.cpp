// Hands the destructors of our thread_local objects to glibc, which runs them before any handler of exit(). A
// libstdc++ that was built for an older glibc, as conda-forge's is, would run them as one of those handlers.

extern "C" int __cxa_thread_atexit_impl(void (*destroy)(void*), void* object, void* library);

extern "C" int __cxa_thread_atexit(void (*destroy)(void*), void* object, void* library) noexcept {
  return __cxa_thread_atexit_impl(destroy, object, library);
}
