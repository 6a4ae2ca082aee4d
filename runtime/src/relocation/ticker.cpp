#include "relocation/ticker.hpp"

#include <cstdlib>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <utility>

#include "tidemark/per_process.hpp"
#include "tidemark/posix.hpp"

namespace tidemark::detail {
namespace {

struct Exit {
  std::shared_mutex mutex;  ///< shared by each call of a tick
  bool has_begun = false;
};

void note_exit() {
  auto& exit = per_process<Exit>();
  const std::scoped_lock lock{exit.mutex};
  exit.has_begun = true;
}

}  // namespace

struct Ticker::State {
  bool take_turn() {
    auto& exit = per_process<Exit>();
    const std::shared_lock before_exit{exit.mutex};
    const std::scoped_lock lock{mutex};
    is_running = !exit.has_begun && tick && tick();
    return is_running;
  }

  const char* name;
  std::chrono::milliseconds interval;
  std::function<bool()> tick;  ///< empty once the Ticker is gone
  std::mutex mutex;
  bool is_running = false;
};

Ticker::Ticker(const char* name, std::chrono::milliseconds interval, std::function<bool()> tick)
    : state_{new State{name, interval, std::move(tick)}} {}

Ticker::~Ticker() {
  const std::scoped_lock lock{state_->mutex};
  state_->tick = nullptr;
}

void Ticker::start() {
  // It is registered after CUDA's own handlers, and so runs before the driver is taken apart.
  [[maybe_unused]] static const int registration = std::atexit(note_exit);
  const std::scoped_lock lock{state_->mutex};
  if (state_->is_running) return;
  events::start_thread(state_->name, [state = state_] {
    do {
      std::this_thread::sleep_for(state->interval);
    } while (state->take_turn());
  });
  state_->is_running = true;
}

}  // namespace tidemark::detail
