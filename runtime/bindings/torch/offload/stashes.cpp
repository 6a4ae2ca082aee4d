#include "bindings/torch/offload/stashes.hpp"

#include <iterator>
#include <utility>

namespace tidemark::pytorch {

Stashes::Stashes(TensorMemory& memory, SavedTensors& tensors) : memory_{memory}, tensors_{tensors} {}

Stashes::~Stashes() {
  while (!places_.empty()) erase(places_.begin()->second);
}

std::optional<Stashes::Place> Stashes::find(StorageId storage) const {
  const auto known = places_.find(storage);
  return known != places_.end() ? std::optional{known->second} : std::nullopt;
}

void Stashes::move(Place stash, State state, End end) {
  Queue& from = queue(std::exchange(stash->state, state));
  Queue& to = queue(state);
  from.bytes -= stash->size;
  to.bytes += stash->size;
  to.stashes.splice(end == End::front ? to.stashes.begin() : to.stashes.end(), from.stashes, stash);
}

void Stashes::erase(Place stash) noexcept {
  if (stash->block == nullptr) memory_.pool().end_offload(nullptr, stash->size);
  staging_.give_back(stash->copy);
  device_.destroy_event(stash->last_copy);
  places_.erase(stash->id);
  Queue& from = queue(stash->state);
  from.bytes -= stash->size;
  from.stashes.erase(stash);
}

bool Stashes::can_order(TorchStream stream) const {
  return stream.handle != StreamHandle::per_thread && !device_.in_other_context();
}

void Stashes::time_stall(TorchStream stream, const void* block, const std::function<void()>& action) const {
  memory_.pool().time_stall(can_order(stream) ? std::optional{stream.handle} : std::nullopt, block, action);
}

bool Stashes::download(Place stash) {
  const std::optional<detail::PoolSpan> live = memory_.pool().find(stash->block);
  if (!live || live->start != stash->block) return false;
  stash->stream = live->stream;
  if (stash->copy.empty()) stash->copy = staging_.take(stash->size);
  // Programs count on autograd to keep a saved tensor alive for whichever stream uses it.
  if (stash->copy.empty() || !memory_.pool().follow_context(copier_.handle())) return false;

  const std::byte* from = stash->block;
  for (const StagingMemory::Piece& piece : stash->copy) {
    device_.copy(piece.memory.data(), from, piece.memory.size(), copier_.handle());
    from += piece.memory.size();
  }
  device_.record(stash->last_copy, copier_.handle());
  total_copied_ += stash->size;
  move(stash, State::copied, End::back);
  return true;
}

void Stashes::upload(Stash& stash, void* block, TorchStream stream) {
  // Earlier work on the stream may still be using the memory.
  if (can_order(stream) || !memory_.pool().follow_context(copier_.handle())) {
    device_.record(stash.last_copy, stream.handle);
    device_.wait(copier_.handle(), stash.last_copy);
  }
  auto* to = static_cast<std::byte*>(block);
  for (const StagingMemory::Piece& piece : stash.copy) {
    device_.copy(to, piece.memory.data(), piece.memory.size(), copier_.handle());
    to += piece.memory.size();
  }
  device_.record(stash.last_copy, copier_.handle());
  stash.block = static_cast<std::byte*>(block);
  stash.stream = stream.handle;
  memory_.pool().end_offload(block, stash.size);
}

void Stashes::await_copy(const Stash& stash, TorchStream stream) {
  if (device_.is_done(stash.last_copy)) return;
  time_stall(stream, stash.block, [&] {
    if (can_order(stream)) return device_.wait(stream.handle, stash.last_copy);
    device_.synchronize(stash.last_copy);
  });
}

bool Stashes::add(StorageId storage, void* block, std::size_t size) {
  drop(storage);  // in case an earlier storage's last call was interrupted
  Queue& claimed = queue(State::claimed);
  claimed.stashes.push_back(
      {.id = storage, .size = size, .block = static_cast<std::byte*>(block), .last_copy = device_.create_event()});
  claimed.bytes += size;
  const Place stash = places_[storage] = std::prev(claimed.stashes.end());
  if (download(stash)) return true;
  erase(stash);
  return false;
}

void Stashes::copy_used(std::size_t bytes) {
  std::vector<StorageId> used;
  for (const Stash& stash : queue(State::used).stashes) used.push_back(stash.id);
  const std::uint64_t goal = total_copied_ + bytes;
  for (auto storage = used.begin(); storage != used.end() && total_copied_ < goal; ++storage) {
    if (!tensors_.is_idle(*storage)) continue;
    if (const std::optional<Place> stash = find(*storage)) download(*stash);
  }
}

std::size_t Stashes::evict_next(TorchStream stream) {
  if (queue(State::copied).stashes.empty()) return 0;
  const auto stash = queue(State::copied).stashes.begin();
  if (stash->stream == stream.handle) {
    await_copy(*stash, stream);
  } else {
    time_stall(stream, stash->block, [&] { device_.synchronize(stash->last_copy); });  // that stream may be gone
  }
  const std::size_t size = stash->size;
  if (!memory_.pool().begin_offload(stash->block, size)) return 0;
  stash->block = nullptr;
  move(stash, State::away, stash->was_used ? End::front : End::back);
  tensors_.empty(stash->id);
  return size;
}

std::size_t Stashes::prefetch_next(std::size_t room, TorchStream stream) {
  const std::list<Stash>& away = queue(State::away).stashes;
  if (away.empty() || away.back().size > room) return 0;
  const StorageId storage = away.back().id;
  void* block = tensors_.refill(storage);
  const std::optional<Place> stash = find(storage);
  if (block == nullptr || !stash) return 0;
  upload(**stash, block, stream);
  move(*stash, State::copied, End::front);
  return (*stash)->size;
}

void Stashes::claim(StorageId storage) {
  if (const std::optional<Place> stash = find(storage)) move(*stash, State::claimed, End::back);
}

void Stashes::hand_over(StorageId storage, void* block, TorchStream stream) {
  const std::optional<Place> place = find(storage);
  if (!place) return;
  if (device_.capture_of(stream.handle) != CaptureId::none) {
    throw InvalidInput{"a backward pass cannot be captured if its forward pass was not, and has overflowed"};
  }
  Stash& stash = **place;
  if (stash.block == nullptr) upload(stash, block, stream);
  await_copy(stash, stream);
  // The program may have recorded this stream for the block that the storage had at first.
  if (stash.stream != stream.handle) memory_.record_stream(block, stream);
  staging_.give_back(std::exchange(stash.copy, {}));
  stash.was_used = true;
  move(*place, State::used, End::back);
}

void Stashes::drop(StorageId storage) {
  const std::optional<Place> stash = find(storage);
  if (!stash) return;
  if ((*stash)->block != nullptr && !(*stash)->copy.empty()) {
    memory_.pool().time_stall(std::nullopt, (*stash)->block, [&] { device_.synchronize((*stash)->last_copy); });
  }
  erase(*stash);
}

}  // namespace tidemark::pytorch
