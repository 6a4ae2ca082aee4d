#include "bindings/torch/offload/offloader.hpp"

#include <algorithm>
#include <utility>

#include "tidemark/saturating.hpp"

namespace tidemark::pytorch {
namespace {

// Shares of the device's room. docs/internals/tuning.md has the reasons.
constexpr std::size_t margin_share = 64;
constexpr std::size_t lookahead_share = 32;
constexpr std::size_t backward_share = 16;
constexpr std::size_t shortest_interval_share = 64;
constexpr std::size_t longest_interval_share = 4;
constexpr std::size_t nearly_full_share = 4;
constexpr std::size_t pinned_ahead_share = 3;

constexpr std::size_t searches_in_plan = 8;
/// Memory is idle if so many steps in a row have not used it. Models that take turns use theirs in every few.
constexpr unsigned idle_steps = 3;

}  // namespace

/// The right to act on a request. There is none for a request that the offloader itself has caused, while another
/// thread acts, or where a block that is brought back would land in a private pool or a graph.
class Offloader::Turn {
 public:
  Turn(Offloader& offloader, TorchStream stream)
      : offloader_{offloader},
        lock_{offloader.mutex_, std::try_to_lock},
        is_granted_{lock_ && !offloader.is_acting_ && !offloader.memory_.private_pools().any_open() &&
                    offloader.memory_.runtime().device().capture_of(stream.handle) == CaptureId::none} {
    if (is_granted_) offloader_.is_acting_ = true;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (is_granted_) offloader_.is_acting_ = false;
  }

  explicit operator bool() const { return is_granted_; }

 private:
  Offloader& offloader_;
  std::unique_lock<std::recursive_mutex> lock_;
  bool is_granted_;
};

Offloader::Offloader(int device, TensorMemory& memory, SavedTensors& tensors)
    : device_{device}, memory_{memory}, tensors_{tensors} {}

std::size_t Offloader::margin() const { return room_ / margin_share; }

std::int64_t Offloader::spare() {
  const PoolStats pool = memory_.runtime().stats();
  if (std::exchange(limit_, pool.limit) != pool.limit) room_ = memory_.pool().device_room();
  const std::size_t room = room_ + pool.residency.overflowed + pool.residency.asleep - (is_pressed_ ? margin() : 0);
  return static_cast<std::int64_t>(room) - static_cast<std::int64_t>(pool.bytes.requested + pool.bytes.padding);
}

void Offloader::review(std::size_t bytes, TorchStream stream) {
  const Turn turn{*this, stream};
  if (!turn) return;
  const auto left_over = [&] { return spare() - static_cast<std::int64_t>(bytes); };
  if (!is_pressed_) {
    if (left_over() < 0) room_ = memory_.pool().device_room();
    sure_room_ = left_over();
    if (sure_room_ >= 0) return;
    is_pressed_ = true;
  }
  sure_room_ = 0;
  step_.until_search = sub_sat(step_.until_search, bytes);
  recent_request_ = std::max(bytes, recent_request_ - recent_request_ / 16);

  if (const std::int64_t left = left_over(); left < 0) {
    evict(positive_part(-left), stream, false);
  } else if (tensors_.is_in_backward()) {
    // If the nodes' results pushed out what has just come back, backward would wait for every copy that is queued.
    prefetch(sub_sat(positive_part(left), 2 * recent_request_ + room_ / backward_share), stream);
  } else if (left_of_plan() != 0 && step_.until_search == 0) {
    search(left_of_plan(), SavedTensors::Scope::recent, stream);
  }
}

bool Offloader::relieve(std::size_t bytes, TorchStream stream) {
  const Turn turn{*this, stream};
  if (!turn) return false;
  room_ = memory_.pool().device_room();
  is_pressed_ = step_.had_shortage = true;
  sure_room_ = 0;
  return evict(bytes + positive_part(-spare()), stream, true) != 0;
}

std::size_t Offloader::evict(std::size_t bytes, TorchStream stream, bool is_shortage) {
  const auto has_copied = [&] { return stashes_.bytes_in(Stashes::State::copied) != 0; };
  std::size_t freed = 0;
  while (freed < bytes) {
    if (!has_copied()) stashes_.copy_used(bytes - freed);
    if (!has_copied() && (is_shortage || step_.until_search == 0)) {
      search(std::max(bytes - freed + room_ / lookahead_share, left_of_plan()), SavedTensors::Scope::all, stream);
    }
    const std::size_t evicted = stashes_.evict_next(stream);
    if (evicted == 0) break;
    freed += evicted;
  }
  step_.most_away = std::max(step_.most_away, stashes_.bytes_in(Stashes::State::away));
  return freed;
}

std::size_t Offloader::left_of_plan() const {
  return sub_sat(step_.plan, stashes_.total_copied() - step_.copied_before);
}

void Offloader::search(std::size_t bytes, SavedTensors::Scope scope, TorchStream stream) {
  const std::uint64_t before = stashes_.total_copied();
  bytes = std::min(bytes, stashes_.staging().room());
  if (bytes != 0) stashes_.time_stall(stream, nullptr, [&] { tensors_.search(device_, bytes, scope); });

  // A search takes milliseconds, and in some programs there is never anything to find.
  const std::uint64_t found = stashes_.total_copied() - before;
  const std::size_t shortest = room_ / shortest_interval_share;
  step_.search_interval = found != 0 ? std::max(shortest, step_.plan / searches_in_plan)
                                     : std::clamp(2 * step_.search_interval, shortest, room_ / longest_interval_share);
  step_.until_search = found >= bytes && found != 0 ? 0 : step_.search_interval;
}

void Offloader::prefetch(std::size_t room, TorchStream stream) {
  // The copy that backward is waiting for goes first.
  if (stashes_.bytes_in(Stashes::State::claimed) != 0) return;
  while (const std::size_t fetched = stashes_.prefetch_next(room, stream)) room -= fetched;
}

void Offloader::end_step() {
  memory_.pool().collect_stalls();
  const std::scoped_lock lock{mutex_};
  if (is_acting_ || memory_.private_pools().any_open()) return;
  room_ = memory_.pool().device_room();
  // Pinning is ten times slower than copying, so the first long batch should not have to wait for it.
  if (memory_.runtime().stats().peak_requested > room_ - room_ / nearly_full_share) {
    stashes_.staging().pin_ahead(room_ / pinned_ahead_share);
  }

  // A step that needed no more than the margin would have fitted.
  is_pressed_ = step_.most_away > margin() || (step_.had_shortage && step_.most_away != 0);
  step_ = {.plan = is_pressed_ ? step_.most_away : 0,
           .copied_before = stashes_.total_copied(),
           .most_away = stashes_.bytes_in(Stashes::State::away),
           .until_search = is_pressed_ ? room_ / shortest_interval_share : 0};
  sure_room_ = 0;
  if (!is_pressed_) stashes_.staging().release_if_unused();
  pressed_steps_ = is_pressed_ ? pressed_steps_ + 1 : 0;
  if (pressed_steps_ % idle_steps == 1) overflow_idle_memory();
}

void Offloader::stop() {
  stashes_.staging().stop_pinning();
  memory_.pool().collect_stalls();
}

/// Memory that no step uses goes to the host once, where activations would go in every step.
void Offloader::overflow_idle_memory() {
  const bool is_first_call = pressed_steps_ == 1;
  step_.plan = sub_sat(step_.plan, memory_.pool().overflow_idle(is_first_call ? 0 : step_.plan));
}

bool Offloader::offer(StorageId storage, void* block, std::size_t size) {
  const std::scoped_lock lock{mutex_};
  return size >= smallest && stashes_.add(storage, block, size);
}

void Offloader::claim(StorageId storage) {
  const std::scoped_lock lock{mutex_};
  stashes_.claim(storage);
}

void Offloader::hand_over(StorageId storage, void* block, TorchStream stream) {
  const std::scoped_lock lock{mutex_};
  stashes_.hand_over(storage, block, stream);
}

bool Offloader::try_drop(StorageId storage) {
  const std::unique_lock lock{mutex_, std::try_to_lock};
  if (lock) stashes_.drop(storage);
  return lock.owns_lock();
}

}  // namespace tidemark::pytorch
