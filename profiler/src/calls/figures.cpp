#include "tidemark/calls/figures.hpp"

#include <cstdlib>
#include <new>
#include <utility>

#include <cxxabi.h>
#include <pthread.h>

#include "tidemark/invariant.hpp"

#include "base/locks.hpp"

namespace tidemark {
namespace {

using detail::ThreadFigures;

// The heads of two lists, guarded by table_mutex.
constinit const ThreadFigures* all = nullptr;
constinit ThreadFigures* idle = nullptr;

void hand_on(void* held) {
  this_thread_figures = nullptr;
  auto* figures = static_cast<ThreadFigures*>(held);
  const std::scoped_lock lock{table_mutex};
  figures->next_idle = std::exchange(idle, figures);
}

// A key's destructor runs after those of thread-local objects, and again if another key's makes a timed call.
const pthread_key_t thread_exit = [] {
  pthread_key_t key{};
  invariant(pthread_key_create(&key, hand_on) == 0, "a thread key is available");
  return key;
}();

ThreadFigures* take_figures() {
  const std::scoped_lock lock{table_mutex};
  if (idle != nullptr) return std::exchange(idle, idle->next_idle);

  // calloc leaves fresh pages untouched, so only the calls in use take up memory.
  auto* figures = static_cast<ThreadFigures*>(std::calloc(1, sizeof(ThreadFigures)));
  if (figures == nullptr) throw std::bad_alloc{};
  figures->next = std::exchange(all, figures);
  return figures;
}

/// Where std::uncaught_exceptions() gets its answer, after two calls between libraries that a scope would pay twice.
const unsigned* find_exception_count() {
  struct ExceptionGlobals {  // Itanium C++ ABI, exception handling, 2.2.2
    void* caught;
    unsigned uncaught;
  };
  return &reinterpret_cast<const ExceptionGlobals*>(abi::__cxa_get_globals())->uncaught;
}

}  // namespace

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadFigures* this_thread_figures = nullptr;

ThreadFigures* adopt_figures() {
  ThreadFigures* figures = take_figures();
  figures->exceptions_in_flight = find_exception_count();
  pthread_setspecific(thread_exit, figures);
  this_thread_figures = figures;
  return figures;
}

const ThreadFigures* all_figures() noexcept {
  const std::scoped_lock lock{table_mutex};
  return all;
}

}  // namespace tidemark
