#pragma once

#include <memory>
#include <new>

#include <pthread.h>

#include "tidemark/error.hpp"

namespace tidemark::c {

/// This thread's T, which is destroyed as the thread ends. Unlike a thread_local it can still be used after that, by
/// the exit handlers and key destructors from which C programs clean up.
template <class T>
T& per_thread() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    const int error = pthread_key_create(&made, [](void* value) { delete static_cast<T*>(value); });
    if (error != 0) throw SystemError{"the process has used up its thread-specific keys"};
    return made;
  }();
  if (void* known = pthread_getspecific(key)) return *static_cast<T*>(known);

  auto value = std::make_unique<T>();
  if (pthread_setspecific(key, value.get()) != 0) throw std::bad_alloc{};
  return *value.release();
}

}  // namespace tidemark::c
