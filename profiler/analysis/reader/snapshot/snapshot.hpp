#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/category.hpp"
#include "tidemark/recording/event.hpp"

#include "analysis/reader/snapshot/pickle.hpp"

// What one of PyTorch's memory snapshots says, with the differences between its versions removed.
namespace tidemark::recording::snapshot {

inline constexpr std::size_t max_devices = 256;
/// How many items a reader looks at for each byte of a pickle, in which one list can be referred to any number of
/// times. PyTorch's own snapshots need less than one.
inline constexpr std::uint64_t max_items_per_byte = 16;

/// A snapshot's `category`, in the order of `Category`. PyTorch has no names of its own for the last two.
inline constexpr std::array<std::string_view, category_names.size()> snapshot_categories{
    "unknown", "parameter", "gradient", "optimizer_state", "activation", "workspace", "graph_pool"};

struct SourceFrame {
  std::string file;
  std::string function;
  std::uint32_t line = 0;
  // Only Tidemark's exports have these two.
  std::string source;
  std::optional<bool> is_users;
};

/// Who allocated a block. The numbers are places in the snapshot's tables, in each of which 0 is empty.
struct Context {
  std::uint64_t stream = 0;
  std::uint32_t stack = 0;
  std::uint32_t label = 0;
  std::uint32_t pool = 0;
  std::optional<Category> category;  ///< if the snapshot gives one

  auto operator<=>(const Context&) const = default;
};

struct Segment {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::uint32_t pool = 0;
  std::uint8_t device = 0;
};

/// A block that was live or pending when the snapshot was taken.
struct ActiveBlock {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;  ///< as requested
  std::uint64_t padding = 0;
  Context context;
  std::uint8_t device = 0;
  bool pending = false;
};

struct TraceEntry {
  enum class Action : std::uint8_t { alloc, free_requested, free_completed, map, unmap, oom };

  Time time{};
  std::uint64_t address = 0;  ///< for an OOM, the device's free bytes
  std::uint64_t bytes = 0;
  Context context;  ///< a free's stack may be its own or its allocation's
  std::uint32_t padding = 0;
  std::uint8_t device = 0;
  Action action{};
};

/// The start or the end of a `record_function` range.
struct Annotation {
  Time time{};
  std::uint32_t name = 0;  ///< among the labels
  bool is_end = false;
};

struct PrivatePool {
  std::uint64_t capture = 0;  ///< not 0 if a graph's capture made the pool
  std::uint64_t number = 0;

  auto operator<=>(const PrivatePool&) const = default;
};

struct Snapshot {
  std::vector<Segment> segments;
  std::vector<ActiveBlock> blocks;
  /// All devices' together, at rising times after 0. Where a snapshot has no times, they are a microsecond apart.
  std::vector<TraceEntry> trace;
  std::vector<Annotation> annotations;  ///< in order, from the trace's start on
  std::int64_t started_at = 0;          ///< time 0, in nanoseconds since 1970; 0 if it is not known

  std::vector<SourceFrame> frames;
  std::vector<std::vector<std::uint32_t>> stacks{{}};  ///< of frames, the innermost first
  std::vector<std::string> labels{std::string{}};
  std::vector<PrivatePool> pools{PrivatePool{}};
};

/// `root` is what `torch.cuda.memory._snapshot` returns, or the bare list of `torch.cuda.memory_snapshot`. Unknown keys
/// and actions are passed over. Throws InvalidInput, with the cause, for anything else, and past the limits.
Snapshot read_snapshot(Pickle& pickle, Pickle::Value root, std::uint64_t pickle_bytes);

}  // namespace tidemark::recording::snapshot
