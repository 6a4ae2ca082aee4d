#include "buffers/open_access.hpp"

#include <condition_variable>
#include <map>
#include <memory>

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace tidemark::detail {
namespace {

/// The wait-for graph of threads over all buffers, for detecting deadlock. An edge that would close a cycle is never
/// added.
struct WaitGraph {
  struct Wait {
    int thread;
    const OpenAccessList* at;
  };
  std::mutex mutex;
  std::map<int, Wait> by_thread;
  std::condition_variable wait_removed;
};

// Never destroyed, for buffers are used during exit. A forked child starts afresh, as the waiters are not its threads.
WaitGraph* const waits = new WaitGraph;
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { std::construct_at(waits); });

}  // namespace

int this_thread_id() {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local int id = 0;
  if (id == 0) [[unlikely]] {
    id = static_cast<int>(syscall(SYS_gettid));
  }
  return id;
}

bool OpenAccessList::wait(std::unique_lock<SpinLock>& lock, const OpenAccess& blocker) {
  const int self = this_thread_id();
  std::unique_lock waits_lock{waits->mutex};
  int last = blocker.thread;
  while (waits->by_thread.contains(last)) last = waits->by_thread.at(last).thread;
  if (last == self) return false;
  waits->by_thread[self] = {blocker.thread, this};

  ++waiters_;
  lock.unlock();
  waits->wait_removed.wait(waits_lock, [&] { return !waits->by_thread.contains(self); });
  waits_lock.unlock();  // a buffer's lock comes first
  lock.lock();
  --waiters_;
  return true;
}

// The closing thread removes the waiters' edges. If the waiters did that themselves, it could see a deadlock that had
// already ended before they woke.
void OpenAccessList::wake_waiters() {
  const std::scoped_lock waits_lock{waits->mutex};
  std::erase_if(waits->by_thread, [&](const auto& entry) { return entry.second.at == this; });
  waits->wait_removed.notify_all();
}

}  // namespace tidemark::detail
