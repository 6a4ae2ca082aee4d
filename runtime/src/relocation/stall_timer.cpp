#include "relocation/stall_timer.hpp"

#include <exception>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"

#include "allocator/locked_pool.hpp"

namespace tidemark::detail {
namespace {

/// An action within another, such as a free by the garbage collector, is part of the outer one's time.
class OutermostAction {
 public:
  OutermostAction() = default;
  OutermostAction(const OutermostAction&) = delete;
  OutermostAction& operator=(const OutermostAction&) = delete;
  ~OutermostAction() { is_under_way = is_nested_; }

  explicit operator bool() const { return !is_nested_; }

 private:
  static inline constinit thread_local bool is_under_way = false;
  bool is_nested_ = std::exchange(is_under_way, true);
};

}  // namespace

StallTimer::StallTimer(RelocationContext& context)
    : context_{context}, ticker_{"tidemark-stalls", std::chrono::seconds{1}, [this] { return collect(); }} {}

void StallTimer::time(std::optional<StreamHandle> stream, const void* block, const std::function<void()>& action) {
  const OutermostAction outermost;
  if (!outermost) return action();
  const events::Origin owner = LockedPool{context_.pool}.owner_of(block);
  // An event that is recorded in a capture becomes part of the graph, and has no time.
  if (stream && !context_.device.is_capturing(*stream)) return time_on_stream(*stream, owner, action);
  const auto began = std::chrono::steady_clock::now();
  action();
  count(owner, std::chrono::steady_clock::now() - began);
}

void StallTimer::time_on_stream(StreamHandle stream, const events::Origin& owner, const std::function<void()>& action) {
  std::list<Stall> measured;
  const Stall& stall = measured.emplace_back(context_.device, owner);
  context_.device.record(stall.start.event(), stream);
  action();
  context_.device.record(stall.stop.event(), stream);
  {
    const std::scoped_lock lock{mutex_};
    unread_.splice(unread_.end(), measured);
  }
  try {
    ticker_.start();
  } catch (const SystemError& error) {
    diagnose(fmt::format("the time that offloading costs is counted only at the end of a step: {}", error.what()));
  }
}

bool StallTimer::collect() noexcept {
  const std::scoped_lock lock{mutex_};
  unread_.remove_if([&](const Stall& stall) {
    try {
      if (!context_.device.is_done(stall.stop.event())) return false;
      count(stall.owner, context_.device.elapsed(stall.start.event(), stall.stop.event()));
      return true;
    } catch (const std::exception& /*which is for the program's next call on the device to report*/) {
      return true;
    }
  });
  return !unread_.empty();
}

void StallTimer::count(const events::Origin& owner, std::chrono::duration<double> time) const {
  LockedPool{context_.pool}.note_stall(owner, std::chrono::round<std::chrono::nanoseconds>(time));
}

}  // namespace tidemark::detail
