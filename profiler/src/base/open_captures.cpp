#include "tidemark/open_captures.hpp"

#include <atomic>
#include <mutex>
#include <set>

#include "tidemark/per_process.hpp"

namespace tidemark::open_captures {
namespace {

struct Captures {
  std::mutex mutex;
  std::multiset<std::uintptr_t> streams;  // one is here twice while a second attempt to begin is about to fail
  std::atomic<bool> any{false};
};

}  // namespace

void add(std::uintptr_t stream) {
  auto& captures = detail::per_process<Captures>();
  const std::scoped_lock lock{captures.mutex};
  captures.streams.insert(stream);
  captures.any = true;
}

void remove(std::uintptr_t stream) {
  auto& captures = detail::per_process<Captures>();
  const std::scoped_lock lock{captures.mutex};
  captures.streams.extract(stream);
  captures.any = !captures.streams.empty();
}

bool any() { return detail::per_process<Captures>().any; }

bool run_unless_any(const std::function<bool()>& work) {
  auto& captures = detail::per_process<Captures>();
  const std::scoped_lock lock{captures.mutex};
  return captures.streams.empty() && work();
}

bool run_unless_on(std::uintptr_t stream, const std::function<bool()>& work) {
  auto& captures = detail::per_process<Captures>();
  const std::scoped_lock lock{captures.mutex};
  return !captures.streams.contains(stream) && work();
}

}  // namespace tidemark::open_captures
