#include "tidemark/open_captures.hpp"

#include <mutex>
#include <set>

#include "tidemark/fork.hpp"

namespace tidemark::open_captures {
namespace {

struct Captures {
  BirthProcess birth;  // a forked child has no CUDA, and may have inherited the lock held
  std::mutex mutex;
  std::multiset<std::uintptr_t> streams;  // one is here twice while a second attempt to begin is about to fail
};

/// Never destroyed, as memory is freed until the very end of the process.
Captures& captures = *new Captures;  // NOLINT(bugprone-throwing-static-initialization)

std::unique_lock<std::mutex> lock_captures() {
  return captures.birth.is_current() ? std::unique_lock{captures.mutex} : std::unique_lock<std::mutex>{};
}

}  // namespace

void add(std::uintptr_t stream) {
  if (const auto lock = lock_captures()) captures.streams.insert(stream);
}

void remove(std::uintptr_t stream) {
  if (const auto lock = lock_captures()) captures.streams.extract(stream);
}

bool any() {
  const auto lock = lock_captures();
  return lock && !captures.streams.empty();
}

bool run_unless_any(const std::function<bool()>& work) {
  const auto lock = lock_captures();
  return (!lock || captures.streams.empty()) && work();
}

}  // namespace tidemark::open_captures
