// Runs the Python package's search for holders on a thread of its own, while the thread that wants it waits.
//
// On one of the program's threads, the search would be traced by Dynamo, a debugger or a profiler, pass through
// PyTorch's modes, share the recursion limit, and be interrupted by the program's signal handlers.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <future>
#include <memory>
#include <string>
#include <thread>

#include <pthread.h>

#include "tidemark/cpython.hpp"
#include "tidemark/error.hpp"
#include "tidemark/events.hpp"
#include "tidemark/events/holder_search.hpp"
#include "tidemark/recording/event.hpp"

#include "base/system.hpp"

namespace tidemark::frameworks {
namespace {

using SearchOccasion = recording::HoldersFound::Occasion;
/// A ctypes callback, which takes Python's lock itself. `waiting` is the thread that stands still meanwhile, or 0
/// if none of the program's does.
using PythonSearch = void (*)(SearchOccasion occasion, pthread_t waiting);

/// The search keeps a limit of its own. This one is for when it cannot get Python's lock.
constexpr std::chrono::seconds search_timeout{5};
/// How long the main thread has to pause for a request, before the search goes ahead without that.
constexpr std::chrono::milliseconds main_thread_timeout{300};

constinit std::atomic<PythonSearch> python_search{nullptr};
constinit std::atomic<int> python_users{0};
constinit std::atomic<bool> is_search_requested{false};

/// While one lives, the interpreter is not finalised, unless `search` is null.
struct PythonUse {
  PythonUse() {
    ++python_users;
    search = python_search.load();
  }
  PythonUse(const PythonUse&) = delete;
  PythonUse& operator=(const PythonUse&) = delete;
  ~PythonUse() { --python_users; }

  PythonSearch search = nullptr;
};

/// The caller does not hold Python's lock.
void search_and_wait(SearchOccasion occasion, pthread_t waiting = pthread_self()) noexcept {
  if (!events::wanted()) return;
  try {
    const auto done = std::make_shared<std::promise<void>>();
    const std::future<void> finished = done->get_future();
    events::start_thread("tidemark-search", [occasion, done, waiting] {
      if (const PythonUse use; use.search != nullptr) use.search(occasion, waiting);
      done->set_value();
    });
    finished.wait_for(search_timeout);
  } catch (const std::exception& error) {
    diagnose(std::string{"there was no search for holders: "} + error.what());
  }
}

/// For a caller that may hold Python's lock.
void unlock_and_search(SearchOccasion occasion) {
  const PythonUse use;
  if (use.search == nullptr || !events::wanted()) return;
  const int state = PyGILState_Ensure();
  PyThreadState* const thread = PyEval_SaveThread();
  search_and_wait(occasion);
  PyEval_RestoreThread(thread);
  PyGILState_Release(state);
}

int pause_main_thread(void* /*unused*/) {
  if (is_search_requested.exchange(false)) unlock_and_search(SearchOccasion::request);
  return 0;
}

/// The main thread is best paused between two instructions, where no op is changing its tensors. If it does not get
/// there, it is blocked, as in a server that waits for work, or in a backward pass that goes on.
bool serve_request() {
  {
    const PythonUse use;
    if (use.search == nullptr) return false;
    if (is_search_requested.exchange(true)) return true;
    Py_AddPendingCall(pause_main_thread, nullptr);
  }
  std::this_thread::sleep_for(main_thread_timeout);
  if (is_search_requested.exchange(false)) search_and_wait(SearchOccasion::request, pthread_t{});
  return true;
}

constexpr events::HolderSearch python_holder_search{.on_request = serve_request};

}  // namespace

// The package calls these without Python's lock.
extern "C" {

/// `search` must stay callable until `tidemark_holders_stop`.
TIDEMARK_API void tidemark_holders_start(PythonSearch search) noexcept {
  python_search = search;
  events::set_holder_search(python_holder_search);
}

/// Waits for the searches under way, and allows no more: a thread that asks for the lock of a finalised interpreter is
/// killed.
TIDEMARK_API void tidemark_holders_stop() noexcept {
  python_search = nullptr;
  const auto deadline = std::chrono::steady_clock::now() + search_timeout;
  while (python_users != 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
}

/// Only the thread that forked lives on in a child.
TIDEMARK_API void tidemark_holders_forked() noexcept {
  python_users = 0;
  is_search_requested = false;
}

/// False if nobody is recording or watching, so that no blocks are known.
TIDEMARK_API bool tidemark_holders_search(SearchOccasion occasion) noexcept {
  search_and_wait(occasion);
  return events::wanted();
}

/// With the parameters of PyTorch's out-of-memory observers, so that no Python frame is needed in between.
TIDEMARK_API void tidemark_holders_observe_oom(std::int64_t /*device*/, std::int64_t /*bytes*/, std::int64_t /*limit*/,
                                               std::int64_t /*free*/) noexcept {
  search_and_wait(SearchOccasion::oom);
}

}  // extern "C"

}  // namespace tidemark::frameworks
