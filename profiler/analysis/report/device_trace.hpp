#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "tidemark/recording/heap_model.hpp"

#include "analysis/reader/snapshot/snapshot.hpp"
#include "model/ranges.hpp"

namespace tidemark::command {

/// The events of one device's heaps, as PyTorch's allocator would have traced them. Its viewer requires that blocks
/// never overlap and always lie in a segment, so a block ends any that it overlaps, and one outside the mapped memory
/// has a segment while it lives.
class DeviceTrace {
 public:
  using Action = recording::snapshot::TraceEntry::Action;

  struct Entry {
    recording::Time time{};
    recording::Allocated subject;  ///< a segment has only an address and bytes, and an OOM has no address
    Action action{};
  };

  struct LiveBlock {
    recording::Allocated block;
    bool pending = false;
    std::optional<std::size_t> entry;  ///< of its allocation
  };

  /// What is there at `start` gets no entries.
  explicit DeviceTrace(recording::Time start) : start_{start} {}

  /// As from History::replay.
  void add(const recording::Event& event, const recording::HeapModel& before);

  const std::vector<Entry>& entries() const noexcept { return entries_; }
  /// By address.
  const std::map<std::uint64_t, LiveBlock>& blocks() const noexcept { return blocks_; }
  /// The end of each, by its address.
  std::map<std::uint64_t, std::uint64_t> segments() const;
  /// Whether segments have to grow and shrink, because a block lay across two, or only a part of one was unmapped.
  bool is_expandable() const noexcept { return is_expandable_; }

 private:
  using Blocks = std::map<std::uint64_t, LiveBlock>;

  /// `address` is the heap's own. The end, unless that heap has a block there.
  Blocks::iterator find(const recording::Heap& heap, std::uint64_t address);
  /// Applies a Freed, a Settled or a Reassigned, and ignores any other event.
  void change_block(const recording::Heap& heap, const recording::Event::Body& body);
  void allocate(const recording::Allocated& block);
  void request_free(LiveBlock& live);
  Blocks::iterator release(Blocks::iterator place);
  void map(std::uint64_t begin, std::uint64_t end);
  void unmap(std::uint64_t begin, std::uint64_t end);
  void add_segments(std::uint64_t begin, std::uint64_t end);
  void remove_segments(std::uint64_t begin, std::uint64_t end);
  void note(Action action, const recording::Allocated& subject);

  recording::Time start_;
  recording::Time now_{};
  bool is_opening_ = true;
  std::vector<Entry> entries_;
  Blocks blocks_;
  // The segments are the union of these two.
  recording::Ranges mapped_;
  recording::Ranges occupied_;
  std::map<std::uint64_t, std::uint64_t> whole_segments_;  ///< as they came; of no use once it is expandable
  bool is_expandable_ = false;
};

}  // namespace tidemark::command
