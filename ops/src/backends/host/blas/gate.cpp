#include "backends/host/blas/gate.hpp"

#include <mutex>

#include <pthread.h>

#include "tidemark/invariant.hpp"

namespace tidemark::ops {
namespace {

/// Keeps further calls out, or busy streams could starve whoever waits for `in_progress`.
constinit std::mutex entrance;
constinit std::shared_mutex in_progress;
constinit bool unloading = false;  // guarded by entrance

void close_entrance() {
  entrance.lock();
  const std::scoped_lock drained{in_progress};
}

void open_entrance() { entrance.unlock(); }

// This module is loaded after OpenBLAS, so its handler and its destructor run before OpenBLAS's.

[[gnu::constructor]] void drain_at_forks() {
  invariant(pthread_atfork(close_entrance, open_entrance, open_entrance) == 0, "fork handlers are installed");
}

[[gnu::destructor]] void drain_at_exit() {
  close_entrance();
  unloading = true;
  open_entrance();
}

}  // namespace

std::shared_lock<std::shared_mutex> enter_openblas() {
  const std::scoped_lock lock{entrance};
  if (unloading) return {};
  return std::shared_lock{in_progress};
}

}  // namespace tidemark::ops
