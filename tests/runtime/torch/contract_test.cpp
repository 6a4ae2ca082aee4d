// Programs that are correct on PyTorch's own pool, and use no record_stream beyond what that needs.

#include <algorithm>
#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "tidemark/environment.hpp"

#include "bindings/torch/tensor_memory.hpp"
#include "runtime/allocator/simulated.hpp"

namespace tidemark::pytorch {
namespace {

using test::Simulator;

/// PyTorch's streams, events and tensors on the simulator, which objects to any unordered access or early unmap.
class Torch {
 public:
  using Event = std::shared_ptr<const EventHandle>;
  struct Tensor {
    void* data = nullptr;
    std::size_t bytes = 0;
  };

  explicit Torch(std::optional<std::size_t> limit) : limited_{limit.has_value()} {
    RuntimeOptions options;
    if (limit) options.limit = *limit;
    runtime_ = std::make_unique<Runtime>(device, options);
    memory = std::make_unique<TensorMemory>(*runtime_);
  }
  Torch(const Torch&) = delete;
  Torch& operator=(const Torch&) = delete;

  ~Torch() {
    runtime_->validate();
    memory->empty_cache();
    EXPECT_EQ(runtime_->stats().bytes, Ledger{});
    memory.reset();
    runtime_.reset();
    for (const StreamHandle stream : streams_) device->destroy_stream(stream);
    EXPECT_THAT(device->violations(), testing::IsEmpty());
    EXPECT_THAT(device->leaks(), testing::IsEmpty());
  }

  TorchStream make_stream(bool lasting = true) { return {streams_.emplace_back(device->create_stream()), lasting}; }
  PoolStats stats() const { return runtime_->stats(); }

  /// With a kernel queued that writes it. Without a limit, nothing may wait for it.
  Tensor full(std::size_t bytes, TorchStream stream) {
    const std::size_t waits = device->host_waits() + device->stream_waits();
    const Tensor tensor{memory->allocate(bytes, stream, {}), bytes};
    EXPECT_TRUE(limited_ || device->host_waits() + device->stream_waits() == waits) << "the request waited";
    write(tensor, stream);
    return tensor;
  }
  void write(Tensor tensor, TorchStream stream) const { device->launch(stream.handle, tensor.data, tensor.bytes); }
  void read(Tensor tensor, TorchStream stream) const {
    device->launch(stream.handle, tensor.data, tensor.bytes, test::Access::read);
  }
  void free(Tensor tensor) const { memory->free(tensor.data); }

  Event record(TorchStream stream) const {
    const Event event{new EventHandle{device->create_event()}, [on = device](const EventHandle* handle) {
                        on->destroy_event(*handle);
                        delete handle;
                      }};
    device->record(*event, stream.handle);
    return event;
  }
  void wait(TorchStream stream, const Event& event) const {
    if (event != nullptr) device->wait(stream.handle, *event);
  }

  const std::shared_ptr<Simulator> device = std::make_shared<Simulator>(Simulator::Options{.capacity = 32_GiB});
  std::unique_ptr<TensorMemory> memory;

 private:
  bool limited_;
  std::unique_ptr<Runtime> runtime_;
  std::vector<StreamHandle> streams_;
};

/// Passes tensors between streams at random. A use on another stream is recorded only now and then. Otherwise the
/// tensor's own stream waits for it as late as PyTorch allows: just before it next allocates, which may be never.
class RandomTorchProgram {
 public:
  RandomTorchProgram(Torch& torch, unsigned seed) : torch_{torch}, random_{seed} {
    streams_.push_back({{StreamHandle::process_default, true}});
    while (streams_.size() < 2 + seed % 4) streams_.push_back({torch.make_stream(streams_.size() % 2 != 0)});
  }
  RandomTorchProgram(const RandomTorchProgram&) = delete;
  RandomTorchProgram& operator=(const RandomTorchProgram&) = delete;
  ~RandomTorchProgram() {
    while (!tensors_.empty()) free(tensors_.begin());
  }

  void step() {
    const std::size_t choice = below(100);
    if (choice < 30) {
      // Most come from one stream, as holes are stitched only while streams do not take turns.
      allocate(below(3) != 0 ? streams_.front() : any_stream());
    } else if (choice < 55) {
      if (!tensors_.empty()) use(*any_tensor(), any_stream());
    } else if (choice < 85) {
      if (below(16) < tensors_.size()) free(any_tensor());
    } else if (choice < 94) {
      torch_.device->advance(any_stream().id.handle, 1 + below(20));
    } else if (choice < 97) {
      torch_.device->synchronize(any_stream().id.handle);
    } else if (choice < 99) {
      torch_.device->drain();
    } else {
      torch_.memory->empty_cache();
    }
  }

 private:
  struct Queue {
    TorchStream id;
    std::vector<Torch::Event> owed;  ///< uses of its freed tensors that it has yet to wait for
  };
  struct Value {
    Torch::Tensor tensor;
    Queue* owner;
    Torch::Event last_use;
    std::map<const Queue*, Torch::Event> unrecorded;
  };

  std::size_t below(std::size_t bound) { return random_() % bound; }
  Queue& any_stream() { return streams_[below(streams_.size())]; }
  std::list<Value>::iterator any_tensor() {
    return std::next(tensors_.begin(), static_cast<std::ptrdiff_t>(below(tensors_.size())));
  }

  void allocate(Queue& stream) {
    for (const Torch::Event& use : std::exchange(stream.owed, {})) torch_.wait(stream.id, use);
    try {
      const Torch::Tensor tensor = torch_.full(1 + below(256_KiB << (2 * below(6))), stream.id);
      tensors_.push_back({tensor, &stream, torch_.record(stream.id)});
    } catch (const OutOfMemory& error) {
      EXPECT_THAT(error.what(), testing::Not(testing::HasSubstr("is pending")));
    }
  }

  void use(Value& value, const Queue& stream) {
    torch_.wait(stream.id, value.last_use);
    torch_.write(value.tensor, stream.id);
    value.last_use = torch_.record(stream.id);
    if (below(4) == 0) {
      torch_.memory->record_stream(value.tensor.data, stream.id);
    } else if (&stream != value.owner) {
      value.unrecorded[&stream] = value.last_use;
    }
  }

  void free(std::list<Value>::iterator value) {
    for (const auto& [stream, use] : value->unrecorded) value->owner->owed.push_back(use);
    torch_.free(value->tensor);
    tensors_.erase(value);
  }

  Torch& torch_;
  std::mt19937_64 random_;
  std::vector<Queue> streams_;
  std::list<Value> tensors_;
};

TEST(TorchContract, RandomProgramsAreOrderedWithAndWithoutATightLimit) {
  const auto parse = [](std::string_view text) { return std::stoul(std::string{text}); };
  const auto seeds = from_environment("TIDEMARK_TEST_SEEDS", parse).value_or(20);
  std::size_t stitched = 0;
  std::uint64_t remapped = 0;
  for (unsigned seed = 0; seed < seeds && !HasFailure(); ++seed) {
    for (const std::optional<std::size_t> limit : {std::optional<std::size_t>{}, std::optional{400_MiB}}) {
      SCOPED_TRACE(testing::Message{} << "seed " << seed << ", limit " << limit.value_or(0));
      Torch torch{limit};
      RandomTorchProgram program{torch, seed};
      for (int step = 0; step < 600; ++step) program.step();
      stitched += torch.device->page_counts().mapped_again;
      remapped += torch.stats().remapped_pages;
    }
  }
  EXPECT_GT(stitched, 0);
  EXPECT_GT(remapped, stitched);
}

/// Training as FSDP2 does it, fed by the usual prefetcher. Only the prefetcher records a stream.
class Fsdp2 {
 public:
  explicit Fsdp2(Torch& torch) : torch_{torch} {
    while (shards_.size() < layers) shards_.push_back(torch.full(layer_bytes / 2, main_));
  }
  Fsdp2(const Fsdp2&) = delete;
  Fsdp2& operator=(const Fsdp2&) = delete;
  ~Fsdp2() {
    for (const Torch::Tensor shard : shards_) torch_.free(shard);
  }

  void step(std::size_t batch_bytes) {
    const Torch::Tensor batch = torch_.full(batch_bytes, prefetch_);
    follow(main_, prefetch_);
    torch_.memory->record_stream(batch.data, main_);
    torch_.read(batch, main_);

    follow(copy_in_, main_);  // for the optimizer
    std::vector<Torch::Tensor> activations;
    for (const Torch::Tensor shard : shards_) {
      const Torch::Tensor weights = unshard(shard);
      activations.push_back(torch_.full(batch_bytes, main_));
      torch_.free(weights);
    }

    std::vector<Torch::Tensor> gradients;
    for (; !activations.empty(); activations.pop_back()) {
      const Torch::Tensor weights = unshard(shards_[activations.size() - 1]);
      torch_.read(activations.back(), main_);
      torch_.free(activations.back());
      torch_.free(weights);
      gradients.push_back(reduce_scatter());
    }
    torch_.free(batch);

    // The gradients are the reduce-scatter stream's. It waits for the optimizer only in the next backward pass.
    follow(main_, reduce_);
    torch_.device->synchronize(main_.handle);  // for the loss
    for (const Torch::Tensor gradient : gradients) torch_.read(gradient, main_);
    for (const Torch::Tensor shard : shards_) torch_.write(shard, main_);
    for (const Torch::Tensor gradient : gradients) torch_.free(gradient);
  }

 private:
  static constexpr std::size_t layers = 6;
  static constexpr std::size_t layer_bytes = 64_MiB;

  void follow(TorchStream later, TorchStream earlier) const { torch_.wait(later, torch_.record(earlier)); }

  Torch::Tensor unshard(Torch::Tensor shard) {
    const Torch::Tensor gathered = torch_.full(layer_bytes, copy_in_);
    torch_.read(shard, copy_in_);
    follow(gather_, copy_in_);
    torch_.write(gathered, gather_);
    follow(main_, gather_);
    const Torch::Tensor weights = torch_.full(layer_bytes, main_);
    torch_.read(gathered, main_);
    follow(copy_in_, main_);
    torch_.free(gathered);
    return weights;
  }

  Torch::Tensor reduce_scatter() {
    const Torch::Tensor input = torch_.full(layer_bytes, main_);
    follow(reduce_, main_);
    const Torch::Tensor output = torch_.full(layer_bytes / 2, reduce_);
    torch_.read(input, reduce_);
    follow(main_, reduce_);
    torch_.free(input);
    return output;
  }

  Torch& torch_;
  TorchStream main_{StreamHandle::process_default, true};
  TorchStream prefetch_ = torch_.make_stream();
  TorchStream copy_in_ = torch_.make_stream();
  TorchStream gather_ = torch_.make_stream();
  TorchStream reduce_ = torch_.make_stream();
  std::vector<Torch::Tensor> shards_;
};

TEST(TorchContract, Fsdp2WithAPrefetcherIsOrderedWithAndWithoutATightLimit) {
  for (const std::optional<std::size_t> limit : {std::optional<std::size_t>{}, std::optional{1200_MiB}}) {
    Torch torch{limit};
    Fsdp2 model{torch};
    for (std::size_t step = 0; step < 24; ++step) model.step(16_MiB + step * 37_MiB % 100_MiB);
    EXPECT_THAT(torch.device->violations(), testing::IsEmpty());
  }
}

}  // namespace
}  // namespace tidemark::pytorch
