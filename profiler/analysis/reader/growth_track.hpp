#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "tidemark/recording/heap_model.hpp"
#include "tidemark/recording/staircase.hpp"

#include "analysis/reader/call_paths.hpp"
#include "analysis/reader/pace.hpp"
#include "analysis/reader/stair_builder.hpp"

namespace tidemark::recording {

/// Follows every call path's Staircase in one pass over a stream, and notes what the rest of the program does around
/// it. Its memory goes by the number of paths and origins, and by the most blocks that each path gives up between two
/// of its allocations.
class GrowthTrack {
 public:
  GrowthTrack() = default;
  /// Starts from a checkpoint, whose blocks' ages stand in for the events before it.
  explicit GrowthTrack(const HeapModel& model);

  /// The model has just applied the event, and `released` is what that returned.
  void add(const Event& event, HeapModel::Released released, const HeapModel& model);

  /// Those with at least `min_stairs`. `model` is the latest.
  std::vector<Staircase> staircases(const HeapModel& model) const;
  std::uint64_t peak_parameter_bytes() const noexcept { return peak_parameter_bytes_; }

  /// An estimate, for a ReadLimit.
  std::size_t memory_bytes() const noexcept;

 private:
  /// Counts allocations and copies. It is the clock by which "before" and "after" are told.
  using Tick = std::uint64_t;

  /// A file, a line, a module and a label.
  using Line = std::tuple<TextId, std::uint32_t, TextId, TextId>;

  /// Another path in the same loop, whose allocations count that loop's repetitions.
  struct Companion {
    std::uint32_t path = 0;
    Pace pace;
  };

  struct Path {
    StairBuilder builder;
    Tick first = 0;
    Tick last = 0;
    Tick last_stair = 0;
    std::optional<Tick> last_free;
    bool has_graph_memory = false;
    bool is_used_since_reset = false;
    std::uint64_t uploads_before = 0;
    std::uint64_t downloads_before = 0;
    std::optional<std::uint64_t> bytes_at_exit;
    std::vector<Companion> companions;
  };

  std::uint32_t number_of(HeapId heap, OriginId origin, const HeapModel& model);
  void allocate(const Allocated& block, Time time, std::uint64_t step, const HeapModel& model);
  void free(HeapId heap, HeapModel::Released released, const HeapModel& model);
  void reassign(const Reassigned& reassigned, HeapModel::Released released, const HeapModel& model);
  void reset(HeapId heap);
  void note_parameters(HeapId heap, const HeapModel& model);
  void copy(const Activity& activity);
  void adopt_companions(std::uint32_t number);

  bool is_outlasted(const Path& path, std::uint64_t steps) const;
  /// For each line, the latest tick at which a path began there that allocates repeatedly and keeps nothing.
  std::map<Line, Tick> starts_of_temporaries(const HeapModel& model) const;
  /// About how often each of the user's lines has been run.
  std::map<FrameId, std::uint64_t> calls_of_lines(const HeapModel& model) const;
  /// The latest tick after which some work has still been repeated several times.
  Tick start_of_last_loop() const;

  CallPaths numbers_;
  std::vector<Path> paths_;
  std::map<HeapId, std::vector<std::uint32_t>> used_since_reset_;  ///< so that a reset visits no other path
  std::size_t room_for_stairs_ = 0;                                ///< in all paths
  Tick now_ = 0;
  std::uint64_t uploads_ = 0;
  std::uint64_t downloads_ = 0;  ///< since the first graph was captured
  bool has_graph_ = false;
  std::uint64_t peak_parameter_bytes_ = 0;
  std::optional<Tick> first_step_;
  bool has_exit_begun_ = false;

  static constexpr std::uint32_t no_path = ~std::uint32_t{0};
  std::array<std::uint32_t, 256> recent_paths_{};  ///< by tick, modulo its size
  // The ticks of the last few of each, modulo their size. The oldest says since when such work has been repeated.
  std::array<Tick, 8> recent_copies_{};
  std::array<Tick, 2> recent_steps_{};
  std::uint64_t copy_count_ = 0;
};

}  // namespace tidemark::recording
