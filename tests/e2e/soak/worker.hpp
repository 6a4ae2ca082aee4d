#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <random>
#include <vector>

#include "tidemark/runtime.hpp"
#include "tidemark/workspace.hpp"

#include "e2e/soak/patterns.hpp"
#include "e2e/soak/tally.hpp"
#include "e2e/soak/watchdog.hpp"

namespace tidemark::soak {

/// A raw block that holds the pattern of `seed`, in the order of `stream`.
struct Block {
  Allocation memory;
  Stream stream;
  Patterns::Seed seed;
};

/// A buffer that holds the pattern of `seed`.
struct Array {
  Buffer<std::int32_t> buffer;
  Patterns::Seed seed;
};

struct Addresses {
  std::uintptr_t start;
  std::size_t bytes;
};

/// What the workers of one round share.
struct Commons {
  Runtime& runtime;
  const Patterns& patterns;
  Tally& tally;
  Addresses stitched;

  /// By a hash of an address, that address plus the number of the worker that last freed a block there.
  std::vector<std::atomic<std::uintptr_t>> last_owners = std::vector<std::atomic<std::uintptr_t>>(4093);

  std::mutex mutex;
  std::vector<Block> passed_blocks;  ///< on their way to another thread
  std::vector<Array> passed_arrays;
  std::optional<Array> shared;  ///< never written again, and read by all at once
};

/// One thread's random program. It knows what each of its bytes should be, and checks them before it lets go.
class Worker {
 public:
  /// `number` is below 512.
  Worker(Commons& commons, unsigned number, std::uint64_t seed);

  /// Running out of memory is a part of the program, which goes on with less.
  void step(Watchdog::Task& task);
  /// Checks and releases all that it holds, and all that other workers have passed on.
  void finish();

 private:
  // worker.cpp
  std::size_t below(std::size_t bound) { return random_() % bound; }
  bool one_in(std::size_t cases) { return below(cases) == 0; }
  Patterns::Seed new_seed() { return static_cast<Patterns::Seed>(random_()); }
  /// Whole words, and as likely to be in one octave as in another.
  std::size_t size_between(std::size_t least, std::size_t most);
  const Stream& any_stream() { return streams_[below(streams_.size())]; }
  Place any_place() { return one_in(3) ? Place{host} : Place{any_stream()}; }
  Stream new_stream();
  void replace_stream();
  void delay_stream();
  void trim();

  // blocks.cpp
  void allocate_block();
  void allocate_over_holes();
  Block new_block(std::size_t bytes, const Stream& stream, std::size_t alignment = 512);
  void note_origin(const Allocation& memory);
  std::atomic<std::uintptr_t>& last_owner(const Allocation& memory) const;
  void free_block();
  void release(Block block);
  void move_block(Block& block, const Stream& to);
  void pass_block();
  void use_host_block();
  void use_bare_stream();

  // buffers.cpp
  Array new_array(std::size_t bytes, const BufferOptions& options);
  void check(const Array& array, Place place) const;
  void make_buffer();
  void drop_buffer();
  void read_buffer();
  void write_buffer();
  void move_buffer();
  void pass_buffer();
  void read_shared_buffer();

  // compute.cpp
  void cycle_workspace();
  void add_to_buffer();
  void transpose_buffer();
  void multiply_matrices();

  Commons& commons_;
  Runtime& runtime_ = commons_.runtime;
  const Patterns& patterns_ = commons_.patterns;
  Tally& tally_ = commons_.tally;
  unsigned number_;
  std::mt19937_64 random_;
  std::array<Stream, 2> streams_{new_stream(), new_stream()};
  std::vector<Block> blocks_;
  std::vector<Array> arrays_;
  std::optional<Workspace> workspace_;
};

/// Takes an element out, whichever its place.
template <class T>
T take(std::vector<T>& from, std::size_t position) {
  std::swap(from[position], from.back());
  T taken = std::move(from.back());
  from.pop_back();
  return taken;
}

}  // namespace tidemark::soak
