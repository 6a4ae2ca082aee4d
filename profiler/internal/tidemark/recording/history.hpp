#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tidemark/read_limit.hpp"
#include "tidemark/recording/format.hpp"
#include "tidemark/recording/heap_model.hpp"
#include "tidemark/recording/staircase.hpp"

// Part of tidemark::reading, which the tools link and a watched program does not.
namespace tidemark::recording {

/// From `begin` to `end`, both included.
struct Interval {
  Time begin{};
  Time end{};

  bool operator==(const Interval&) const = default;
};

/// A heap over an interval that is cut into equal steps. Each step shows its fullest moment, so no peak is lost.
struct MemoryCurve {
  struct Layer {
    std::string name;
    std::vector<double> bytes;  ///< one for each step
    std::string source;         ///< the text of a line, if the recording has it
  };

  /// Whether a layer has a category besides `other`.
  bool has_categories() const noexcept {
    return by_category.size() > 1 && by_category.front().name != to_string(Category::other);
  }
  /// Whether a layer has a line that is known.
  bool has_lines() const noexcept {
    return by_line.size() > 2 || (by_line.size() == 2 && !by_line.front().name.empty());
  }

  std::vector<Time> times;  ///< where each step begins
  /// requested, padding, pending and cached.
  std::vector<Layer> by_state;
  /// overflowed and asleep, which are parts of those states' sum, and then offloaded, which is not.
  std::vector<Layer> off_device;
  std::vector<double> limit;  ///< 0 where there is none
  /// Requested bytes, for the few labels that have held the most in the whole history, and lastly for all others,
  /// named "others". Blocks with no label have the empty name. A label counts among the others for as long as 32 more
  /// have each held more than it.
  std::vector<Layer> by_label;
  /// The same for categories. Each that has held anything has a layer, so "others" is empty. The steadiest
  /// come first, and `other` is last.
  std::vector<Layer> by_category;
  /// The same for lines, named as in "/src/train.py:38". Blocks whose line is not known have the empty name.
  std::vector<Layer> by_line;
};

/// The end of one repetition of the program's main loop.
struct StepMark {
  Time time{};
  std::uint64_t number = 0;
};

/// Activities of one kind that follow each other within a step. One that is as long as a step stands alone.
struct ActivityMark {
  Interval when;
  Activity first;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
};

/// Where a GPU runs work. Past `max_count` of them, the rest share the one that has no device.
struct DeviceStream {
  static constexpr std::size_t max_count = 256;

  TextId device{};
  std::uint32_t number = 0;

  auto operator<=>(const DeviceStream&) const = default;
};

struct StreamLoad {
  DeviceStream stream;
  double busy_seconds = 0;
  TextId name{};  ///< what an op that launched a kernel there called it
};

/// Work on one stream that ends within a step. A piece that is as long as a step stands alone.
struct WorkMark {
  Interval when;
  DeviceStream stream;
  DeviceWork longest;
  std::uint64_t count = 0;
  Time busy{};         ///< the sum of their durations
  Time reported_at{};  ///< the time of the last of their events
};

/// Every moment of one stream. It keeps the chunks as they came, and a rollup; a moment is rebuilt from the checkpoint
/// before it. One thread may append while any others ask.
///
/// Appending, and whatever rebuilds a moment, throws ReadLimitExceeded if the stream expands past its ReadLimit.
class History {
 public:
  struct Peak {
    Time time{};
    std::uint64_t requested = 0;
  };

  /// Gives a chunk again, on any thread. Nothing if it can no longer be had: moments then stop short of it.
  using Reload = std::function<std::optional<Chunk>()>;

  static constexpr std::size_t default_max_bytes = std::size_t{256} << 20;

  /// Beyond `max_bytes` of chunks it forgets the oldest, a checkpoint at a time, unless they can be reloaded.
  explicit History(std::size_t max_bytes = default_max_bytes);
  History(const History&) = delete;
  History& operator=(const History&) = delete;
  ~History();

  /// Lets the ReadLimit count a whole file from the start, and not only the chunks so far.
  void expect_bytes(std::uint64_t count);
  /// Throws InvalidInput for a malformed chunk, and then acts as after `note_gap`.
  /// A checkpoint counts once all of it has come.
  void append(Chunk chunk, Reload reload = {});
  /// Says that chunks are missing here, which `append` also sees by their numbers. Those that follow are passed over
  /// until the next checkpoint.
  void note_gap();

  /// Rises whenever something has been appended.
  std::uint64_t revision() const noexcept;
  std::uint64_t event_count() const noexcept;
  Interval extent() const;
  /// For whoever gathers more from the stream than the history does.
  ReadLimit read_limit() const;
  /// Where events are missing. Each shows the state at its beginning throughout.
  std::vector<Interval> gaps() const;

  /// The state after every event up to `time`, which is held within the extent. Never null. It takes time in proportion
  /// to the live blocks and the distance between checkpoints.
  std::shared_ptr<const HeapModel> at(Time time) const;
  std::shared_ptr<const HeapModel> latest() const { return at(Time::max()); }
  /// When the most was first requested, within the extent.
  Peak peak(HeapId heap) const;
  /// Of the call paths that have risen at least `min_stairs` times, as of the latest event.
  std::vector<Staircase> staircases() const;
  /// The most that has been known to be parameters in one heap.
  std::uint64_t peak_parameter_bytes() const;

  // However long the history, these take time mostly in proportion to `steps`. Where the rollup is too coarse
  // for the steps, the first to ask waits while the chunks of the interval are read. Where it is not, a moment may
  // still count for a step that it misses by less than half a step.
  /// To name a native program's lines it reads debug information, which is slow the first time.
  MemoryCurve memory(HeapId heap, Interval interval, std::size_t steps) const;
  std::vector<ActivityMark> activities(Interval interval, std::size_t steps) const;
  /// By stream, and then in the order in which they end.
  std::vector<WorkMark> device_work(Interval interval, std::size_t steps) const;
  /// None if the interval has more than `most`. Only the latest 131,072 are kept.
  std::vector<StepMark> step_ends(Interval interval, std::size_t most) const;
  /// All that have had work, in order.
  std::vector<StreamLoad> device_streams() const;
  /// The value at the end of each step; NaN before its first reading.
  std::vector<double> readings(SeriesId series, Interval interval, std::size_t steps) const;

  /// Goes through the opening checkpoint and then every event, each with the state just before it. After a gap
  /// come a HeapReset for each heap, and then the next checkpoint as if it were the first.
  void replay(const std::function<void(const Event&, const HeapModel& before)>& visit) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tidemark::recording
