#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include "tidemark/runtime.hpp"

#include "runtime/simulator/simulator.hpp"

namespace tidemark::test {

/// A correct program that does random things on the simulator, beside a naive model of what the allocator must answer:
/// a list of the live blocks.
class RandomProgram {
 public:
  /// The seed also chooses the runtime's options. With `left_free`, there is no limit, but once the runtime has started
  /// another process takes all the rest of the device. A few large pages then fill it.
  RandomProgram(std::shared_ptr<Simulator> device, unsigned seed, std::optional<std::size_t> left_free = {});

  /// Does one thing. If the driver fails, it throws, and the program can go on.
  void step();
  /// Compares the allocator with the model.
  void check() const;
  /// Frees everything and trims, after which nothing may be left.
  void finish();

  const Runtime& runtime() const { return runtime_; }

 private:
  struct Block {
    Allocation allocation;
    MemoryKind kind;
    Stream stream;
    std::size_t serial;
    bool read_elsewhere = false;  ///< from then on nobody writes it, as readers are not ordered against each other
  };
  struct Graph {
    std::optional<GraphMemory> memory;  ///< unless it was captured with no scope
    GraphId id;
    Stream stream;
  };
  using Blocks = std::map<const std::byte*, Block>;

  std::size_t below(std::size_t bound) { return random_() % bound; }
  Stream& any_stream() { return streams_[below(streams_.size())]; }
  Stream& allocating_stream();
  Blocks::iterator any_block();
  std::size_t any_size(MemoryKind kind);

  Block* allocate(const Stream& stream, MemoryKind kind);
  void expect_oom_is_deserved(std::size_t bytes) const;
  void use();
  void read_elsewhere();
  void free(Blocks::iterator block);
  void capture();
  void launch_or_drop_graph();

  std::shared_ptr<Simulator> device_;
  std::mt19937_64 random_;
  std::size_t scale_;  // of device blocks; above 1, they are worth stitching
  RuntimeOptions options_;
  Runtime runtime_;
  std::size_t room_;  // for device memory
  std::size_t last_freed_ = 1;
  std::size_t allocations_ = 0;
  std::vector<Stream> streams_;
  std::vector<Graph> graphs_;
  Blocks blocks_;
  std::map<MemoryKind, std::size_t> requested_;
  std::map<MemoryKind, std::size_t> peak_;
  bool memory_held_by_graphs_ = false;
};

}  // namespace tidemark::test
