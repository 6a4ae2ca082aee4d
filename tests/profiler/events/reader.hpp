#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include "tidemark/events/heap_reporter.hpp"
#include "tidemark/recording/format.hpp"
#include "tidemark/recording/heap_model.hpp"
#include "tidemark/runtime.hpp"

#include "support/process.hpp"

namespace tidemark::test {

/// Follows a recording or a socket, with no thread of its own. It starts afresh from the checkpoint after a gap.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& path);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader();

  /// Takes in what has come so far.
  const recording::HeapModel& read();
  /// Goes on until `done`, and fails the test if that takes very long.
  const recording::HeapModel& read_until(const std::function<bool(const recording::HeapModel&)>& done);
  /// Has this process's events written out, and reads them. Only for a file.
  const recording::HeapModel& catch_up();

  /// How many checkpoints it has started from.
  int starts() const { return starts_; }
  const std::vector<recording::Activity>& activities() const { return activities_; }

 private:
  void take(const recording::Chunk& chunk);

  int descriptor_;
  recording::ChunkReader chunks_;
  std::unique_ptr<recording::HeapModel> model_ = std::make_unique<recording::HeapModel>();
  std::uint64_t next_sequence_ = 0;
  bool starting_ = false;
  int starts_ = 0;
  std::vector<recording::Activity> activities_;
};

/// A test with a path for a recording, in a folder of its own.
class RecordingTest : public testing::Test {
 protected:
  const TemporaryFolder folder;
  const std::string path = folder.path() / "run.tidemark";
};

/// Of the latest heap of that kind; all zero if there is none.
recording::HeapFigures figures_of(const recording::HeapModel& model, MemoryKind kind = MemoryKind::device);
/// The live block with that label. Throws if there is none.
recording::Held block_of(const recording::HeapModel& model, std::string_view label);
/// For every kind of memory.
void expect_same_figures(const recording::HeapModel& model, const Runtime& runtime);

/// An allocator of a program's own, with no runtime, whose events hardly compress.
class NoisyHeap {
 public:
  static constexpr MemoryKind kind = MemoryKind::managed;

  /// Allocates and frees so many blocks.
  void churn(std::size_t blocks);
  std::uint64_t allocations() const { return allocations_; }

 private:
  events::HeapSnapshot snapshot();

  std::mutex mutex_;
  std::mt19937_64 random_{1};
  std::uint64_t allocations_ = 0;
  events::HeapReporter reporter_{{"own:0", kind}, [this] { return snapshot(); }};
};

}  // namespace tidemark::test
