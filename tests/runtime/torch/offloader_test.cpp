// A stand-in for autograd trains under a limit. The simulator objects to any unordered access, and every activation's
// bytes are checked when backward reads them.

#include "bindings/torch/offload/offloader.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/allocator/simulated.hpp"

namespace tidemark::pytorch {
namespace {

constexpr TorchStream main_stream{StreamHandle::process_default, true};
constexpr std::size_t layer_size = 2_MiB;
constexpr std::size_t device_limit = 64_MiB;
constexpr std::size_t layers_that_fit = device_limit / layer_size;

/// Does what tidemark/_torch_offload.py and the backend's `allocate` do.
class Autograd final : public SavedTensors {
 public:
  Autograd(test::Simulator& device, Runtime& runtime) : memory{runtime}, device_{device} {}

  void* allocate(std::size_t bytes, TorchStream stream = main_stream) {
    offloader.before_request(bytes, stream);
    do {
      if (void* block = memory.try_allocate(bytes, stream, {})) return block;
      ++shortages;
    } while (offloader.relieve(bytes, stream));
    return memory.allocate(bytes, stream, {});
  }

  StorageId save(std::size_t bytes = layer_size, TorchStream stream = main_stream) {
    void* block = allocate(bytes, stream);
    const StorageId id{++last_id_};
    device_.fill(block, static_cast<std::byte>(last_id_), bytes, stream.handle);
    storages_[id] = {block, bytes};
    return id;
  }

  void forward(std::size_t layers) {
    while (layers-- != 0) save();
  }

  /// Queues a copy of its first and last bytes, for `expect_right_bytes`.
  void read(StorageId id, TorchStream stream = main_stream) {
    Storage& storage = storages_.at(id);
    if (storage.block == nullptr) ++late_fetches;
    if (storage.is_taken) {
      offloader.claim(id);
      if (storage.block == nullptr) storage.block = allocate(storage.size, stream);
      offloader.hand_over(id, storage.block, stream);
    }
    ASSERT_NE(storage.block, nullptr);
    device_.launch(stream.handle, storage.block, storage.size, test::Access::read);
    std::array<std::byte, 2>& ends = seen_.emplace(id, std::array<std::byte, 2>{})->second;
    device_.copy(ends.data(), storage.block, 1, stream.handle);
    device_.copy(&ends.back(), static_cast<std::byte*>(storage.block) + storage.size - 1, 1, stream.handle);
  }

  void release(StorageId id) {
    EXPECT_TRUE(offloader.try_drop(id));
    memory.free(storages_.extract(id).mapped().block);
  }

  void backward(bool retains_graph = false) {
    in_backward_ = true;
    for (const StorageId id : newest_first()) {
      void* gradient = allocate(layer_size);
      read(id);
      device_.launch(main_stream.handle, gradient, layer_size);
      memory.free(gradient);
      if (!retains_graph) release(id);
    }
    in_backward_ = false;
    offloader.end_step();
  }

  void step(std::size_t layers) {
    forward(layers);
    backward();
  }

  void drop_graph() {
    for (const StorageId id : newest_first()) release(id);
  }

  void expect_right_bytes() {
    device_.drain();
    for (const auto& [id, ends] : seen_) EXPECT_THAT(ends, testing::Each(static_cast<std::byte>(id)));
  }

  bool is_away(StorageId id) const { return storages_.at(id).block == nullptr; }
  void* block_of(StorageId id) const { return storages_.at(id).block; }

  bool is_in_backward() override { return in_backward_; }
  void search(int /*device*/, std::size_t bytes, Scope /*scope*/) override {
    ++searches;
    for (auto& [id, storage] : storages_) {
      if (bytes == 0 || !has_anything_to_offer) return;
      if (storage.is_taken || !offloader.offer(id, storage.block, storage.size)) continue;
      storage.is_taken = true;
      bytes -= std::min(bytes, storage.size);
    }
  }
  bool is_idle(StorageId /*id*/) override { return true; }
  void empty(StorageId id) override { memory.free(std::exchange(storages_.at(id).block, nullptr)); }
  void* refill(StorageId id) override {
    Storage& storage = storages_.at(id);
    return storage.block != nullptr ? storage.block : storage.block = allocate(storage.size);
  }

  TensorMemory memory;
  Offloader offloader{0, memory, *this};
  bool has_anything_to_offer = true;
  std::size_t searches = 0;
  std::size_t shortages = 0;
  std::size_t late_fetches = 0;

 private:
  struct Storage {
    void* block = nullptr;
    std::size_t size = 0;
    bool is_taken = false;
  };

  std::vector<StorageId> newest_first() const {
    std::vector<StorageId> ids;
    for (const auto& [id, storage] : storages_) ids.insert(ids.begin(), id);
    return ids;
  }

  test::Simulator& device_;
  std::map<StorageId, Storage> storages_;
  std::multimap<StorageId, std::array<std::byte, 2>> seen_;
  std::uintptr_t last_id_ = 0;
  bool in_backward_ = false;
};

class Offloading : public test::Simulated {
 protected:
  void SetUp() override { open(128_MiB); }

  void open(std::size_t overflow) {
    autograd.reset();
    close();
    Runtime& runtime = start({.limit = device_limit, .overflow = overflow});
    autograd = std::make_unique<Autograd>(*device, runtime);
  }

  void TearDown() override {
    autograd->drop_graph();
    autograd->expect_right_bytes();
    EXPECT_EQ(residency().offloaded, 0U);
    autograd.reset();
    for (const StreamHandle stream : streams_) device->destroy_stream(stream);
    Simulated::TearDown();
  }

  TorchStream make_stream() { return {streams_.emplace_back(device->create_stream()), true}; }
  ResidencyStats residency() const { return autograd->memory.runtime().stats().residency; }

  std::unique_ptr<Autograd> autograd;

 private:
  test::Diagnostics notices_;
  std::vector<StreamHandle> streams_;
};

TEST_F(Offloading, DoesNothingWhileThereIsRoom) {
  for (int step = 0; step < 3; ++step) autograd->step(layers_that_fit / 2);
  EXPECT_EQ(autograd->searches, 0U);
  EXPECT_EQ(residency().moved_to_host, 0U);
  EXPECT_EQ(usage(MemoryKind::pinned).reserved, 0U);
}

TEST_F(Offloading, MovesTheOldestAndOnlyTheExcess) {
  std::vector<StorageId> saved;
  while (saved.size() < layers_that_fit + 8) saved.push_back(autograd->save());
  const auto away = std::ranges::count_if(saved, [&](StorageId id) { return autograd->is_away(id); });
  EXPECT_EQ(away, 9);  // with the margin
  EXPECT_TRUE(std::ranges::is_partitioned(saved, [&](StorageId id) { return autograd->is_away(id); }));
  EXPECT_EQ(residency().offloaded, 9 * layer_size);
  EXPECT_EQ(residency().overflowed, 0U);

  autograd->backward();
  EXPECT_EQ(autograd->late_fetches, 0U);
  EXPECT_EQ(autograd->shortages, 0U);
  EXPECT_EQ(residency().moved_to_device, residency().moved_to_host);
}

TEST_F(Offloading, ASteadyLoopCopiesEarlyAndNeverMakesTheHostWait) {
  autograd->step(layers_that_fit + 8);
  autograd->step(layers_that_fit + 8);
  const std::size_t searches = autograd->searches;
  const std::size_t waits = device->host_waits();
  autograd->forward(layers_that_fit / 2);
  EXPECT_GT(autograd->searches, searches);
  EXPECT_EQ(residency().offloaded, 0U);

  const std::size_t early_searches = autograd->searches;
  autograd->forward(layers_that_fit / 2 + 8);
  autograd->backward();
  EXPECT_EQ(autograd->searches, early_searches);
  EXPECT_EQ(device->host_waits(), waits);
}

TEST_F(Offloading, EachWaitAndSearchCountsOnceTheStreamHasPassedIt) {
  constexpr std::chrono::milliseconds each{1};
  device->set_elapsed(each);
  autograd->step(layers_that_fit + 8);
  EXPECT_EQ(residency().stalled, 0 * each);

  device->drain();
  autograd->offloader.stop();
  // One more storage was copied ahead of need, and backward waited for that copy too.
  const std::size_t waits = (residency().moved_to_host + residency().moved_to_device) / layer_size + 1;
  EXPECT_EQ(residency().stalled, (waits + autograd->searches) * each);
}

TEST_F(Offloading, StopsByTheSecondStepAfterALongBatch) {
  autograd->step(layers_that_fit + 8);
  const std::uint64_t moved = residency().moved_to_host;
  autograd->step(layers_that_fit / 2);
  const std::size_t searches = autograd->searches;
  autograd->step(layers_that_fit / 2);
  EXPECT_EQ(autograd->searches, searches);
  EXPECT_EQ(residency().moved_to_host, moved);
}

TEST_F(Offloading, StopsAsSoonAsTheLimitIsRaised) {
  autograd->step(layers_that_fit + 8);
  const std::uint64_t moved = residency().moved_to_host;
  autograd->memory.runtime().set_limit(2 * device_limit);
  autograd->step(layers_that_fit + 8);
  EXPECT_EQ(residency().moved_to_host, moved);
}

TEST_F(Offloading, ServesOneRequestThatNeedsMuchOfTheRoom) {
  autograd->forward(layers_that_fit - 2);
  autograd->memory.free(autograd->allocate(device_limit / 2));
  EXPECT_EQ(residency().overflowed, 0U);
  autograd->backward();
}

TEST_F(Offloading, ARetainedGraphLeavesAgain) {
  autograd->forward(layers_that_fit + 8);
  autograd->backward(true);
  autograd->backward(true);
  autograd->backward();
  EXPECT_EQ(residency().overflowed, 0U);
}

TEST_F(Offloading, AGraphMayBeDroppedWhileItsCopiesRun) {
  autograd->forward(layers_that_fit + 8);
  autograd->drop_graph();
  EXPECT_EQ(residency().offloaded, 0U);
  autograd->step(layers_that_fit + 8);
}

TEST_F(Offloading, ABlockOutlastsTheWorkOfEveryStream) {
  const TorchStream side = make_stream();
  const StorageId first = autograd->save();
  device->synchronize(main_stream.handle);
  device->launch(side.handle, autograd->block_of(first), layer_size);
  autograd->forward(layers_that_fit + 2);
  EXPECT_TRUE(autograd->is_away(first));
  autograd->backward();
}

TEST_F(Offloading, AnotherStreamMayHaveMadeTheBlockOrReadIt) {
  const TorchStream side = make_stream();
  const StorageId first = autograd->save(layer_size, side);
  const StorageId second = autograd->save();
  autograd->forward(layers_that_fit + 2);
  ASSERT_TRUE(autograd->is_away(first) && autograd->is_away(second));
  autograd->read(second, side);
  autograd->release(second);
  autograd->backward();
}

TEST_F(Offloading, SearchesRarelyIfThereIsNothingToFind) {
  autograd->has_anything_to_offer = false;
  autograd->forward(layers_that_fit + 1);
  const std::size_t searches = autograd->searches;
  const std::size_t shortages = autograd->shortages;
  for (int request = 0; request < 64; ++request) autograd->memory.free(autograd->allocate(layer_size));
  EXPECT_LE(autograd->searches - searches, 12 + autograd->shortages - shortages);
  EXPECT_GT(residency().overflowed, 0U);
}

TEST_F(Offloading, EndsInAnOomOnceOverflowIsFull) {
  open(8_MiB);
  EXPECT_THROW(autograd->forward(layers_that_fit + 8), OutOfMemory);
  EXPECT_LE(residency().offloaded + residency().overflowed, 8_MiB);
}

TEST_F(Offloading, StandsBackDuringACapture) {
  autograd->forward(layers_that_fit - 1);
  const TorchStream captured = make_stream();
  autograd->memory.private_pools().begin({1, 0}, captured.handle, [](StreamHandle) { return false; });
  device->begin_capture(captured.handle);
  EXPECT_FALSE(autograd->offloader.relieve(layer_size, main_stream));
  device->destroy_graph(device->end_capture(captured.handle));
  autograd->memory.private_pools().end({1, 0});
  EXPECT_TRUE(autograd->offloader.relieve(layer_size, main_stream));
}

TEST_F(Offloading, AnIdleModelLeavesInPlaceOfTheActivations) {
  void* idle = autograd->allocate(device_limit / 2);
  for (int step = 0; step < 6; ++step) autograd->step(layers_that_fit * 3 / 4);
  EXPECT_GT(residency().overflowed, 0U);
  const std::uint64_t moved = residency().moved_to_host;
  for (int step = 0; step < 6; ++step) autograd->step(layers_that_fit * 3 / 4);
  EXPECT_EQ(residency().moved_to_host, moved);
  autograd->memory.free(idle);
}

TEST_F(Offloading, PinsMemoryAheadOnceAStepComesNearTheLimit) {
  autograd->memory.runtime().set_limit(256_MiB);
  autograd->memory.free(autograd->allocate(200_MiB));
  autograd->offloader.end_step();
  while (usage(MemoryKind::pinned).reserved == 0) std::this_thread::yield();
  autograd->offloader.stop();
  autograd->offloader.end_step();
  EXPECT_EQ(usage(MemoryKind::pinned).reserved, 64_MiB);
  EXPECT_EQ(usage(MemoryKind::pinned).requested, 0) << "others can use it meanwhile";
}

TEST_F(Offloading, RandomStepsReadTheRightBytes) {
  std::mt19937 random{7};
  for (int step = 0; step < 6; ++step) {
    for (std::size_t layers = 5 + random() % 30; layers != 0; --layers) autograd->save(1_MiB + random() % 4_MiB);
    if (random() % 4 == 0) autograd->backward(true);
    random() % 4 == 0 ? autograd->drop_graph() : autograd->backward();
    device->advance(main_stream.handle, random() % 50);
  }
  EXPECT_GT(residency().moved_to_device, 0U);
}

using Staging = test::Simulated;

TEST_F(Staging, GivesAnySizeThatFitsHoweverItIsDivided) {
  Runtime& runtime = start();
  StagingMemory staging{runtime, runtime.make_stream(), 128_MiB};
  std::vector<StagingMemory::Pieces> taken;
  while (taken.size() < 64) taken.push_back(staging.take(1_MiB + 1));
  EXPECT_THAT(staging.take(1), testing::IsEmpty());
  for (std::size_t index = 0; index < taken.size(); index += 2) staging.give_back(taken[index]);

  std::size_t bytes = 0;
  for (const StagingMemory::Piece& piece : staging.take(64_MiB - 5)) {
    bytes += piece.memory.size();
    for (std::size_t index = 1; index < taken.size(); index += 2) {
      EXPECT_FALSE(taken[index][0].slab == piece.slab && (taken[index][0].pages & piece.pages) != 0);
    }
  }
  EXPECT_EQ(bytes, 64_MiB - 5);
  EXPECT_EQ(staging.room(), 0U);
}

TEST_F(Staging, AFullHostIsNoOom) {
  Runtime& runtime = start({.host_limit = 100_MiB});
  StagingMemory staging{runtime, runtime.make_stream(), 1_GiB};
  EXPECT_THAT(staging.take(80_MiB), testing::IsEmpty());
  EXPECT_THAT(staging.take(64_MiB), testing::SizeIs(1));
  EXPECT_EQ(runtime.stats(MemoryKind::pinned).ooms, 0U);
}

}  // namespace
}  // namespace tidemark::pytorch
