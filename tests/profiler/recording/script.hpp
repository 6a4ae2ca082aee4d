#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tidemark/recording/format.hpp"
#include "tidemark/recording/heap_model.hpp"
#include "tidemark/recording/history.hpp"

namespace tidemark::test {

/// Writes a stream as a program would, in a few lines:
///
///   Script script;
///   const auto heap = script.heap();
///   const auto block = script.allocate(heap, 4_MiB, script.origin("weights", "train.cpp", 42));
///   script.free(block);
///   script.end();
///   script.write(folder.path() / "run.tidemark");
///
/// Every event but a definition is a tick later than the one before. One that the model refuses throws InvalidInput.
class Script {
 public:
  using Time = recording::Time;
  using Labels = std::vector<std::pair<std::string, std::string>>;

  struct Options {
    Time tick = std::chrono::microseconds{1};
    /// Events between checkpoints. With 0, they come as they do in a real recording.
    std::uint64_t checkpoint_every = 0;
  };

  struct Place {
    std::string label;
    std::string file;
    std::uint32_t line = 0;
    std::string function = "main";
    std::string scopes;              ///< "step/forward"
    std::string stream = "compute";  ///< empty for the host
    std::uint32_t thread = 1;
    std::vector<std::uint64_t> stack;
  };

  struct PythonFrame {
    std::string file;
    std::uint32_t line = 0;
    std::string function;
    std::string source;  ///< a frame that has any is the user's
  };
  struct PythonPlace {
    std::vector<PythonFrame> frames;  ///< the outermost first
    Category category{};
    std::string module;
  };

  /// What `allocate` maps at a time.
  static constexpr std::uint64_t page_bytes = std::uint64_t{2} << 20;

  /// It opens with a checkpoint, at time 0, of process 4242, whose command is "train".
  Script();
  explicit Script(Options options);

  // Definitions. Equal texts, scopes, native stacks and series have one id.
  recording::TextId text(std::string_view contents);
  recording::ScopeId scope(std::string_view path);
  recording::OriginId origin(const Place& place);
  recording::OriginId origin(const PythonPlace& place);
  recording::OriginId origin(std::string label, std::string file, std::uint32_t line);
  recording::HeapId heap(std::string_view device = "cuda:0", MemoryKind kind = MemoryKind::device,
                         std::uint64_t limit = 0);
  /// A framework's cache, which has its memory from `parent`.
  recording::HeapId cache(recording::HeapId parent, std::string_view framework);
  recording::SeriesId series(const std::string& metric, const Labels& labels = {});

  /// Its address: that of a freed block of the same span, or else the next, with pages mapped as it needs them.
  std::uint64_t allocate(recording::HeapId heap, std::uint64_t bytes, recording::OriginId origin = {},
                         std::uint64_t padding = 0);
  void free(std::uint64_t address, bool pending = false);
  void settle(std::uint64_t address);
  void refuse(recording::HeapId heap, std::uint64_t bytes, recording::OriginId origin, std::string explanation);

  /// A new buffer of f32, as large as its blocks, which are current; 0 is no block. To change it, `add` the result.
  recording::BufferChanged buffer(recording::OriginId origin, std::uint64_t on_device, std::uint64_t on_host = 0);
  void access(std::uint64_t buffer, recording::OriginId origin, bool writes);

  recording::SeriesId reading(const std::string& metric, const Labels& labels, double value);
  /// It begins now, and the script waits until it has ended.
  void activity(recording::Activity::Kind kind, std::string_view name, Time duration, std::uint64_t bytes = 0,
                recording::OriginId origin = {}, std::string_view device = "cuda:0");
  void locality(recording::OriginId origin, std::string_view verdict, bool usable, std::uint64_t count = 1,
                std::string_view device = "cuda:0");
  void bounce(recording::OriginId origin, std::uint64_t transfers, std::uint64_t bytes,
              std::string_view device = "cuda:0");
  void end();

  /// Any other event.
  void add(recording::Event::Body body);
  void wait(Time duration) { now_ += duration; }
  /// Ends the chunk that is being filled.
  void flush() { writer_.flush(); }
  void checkpoint();

  /// That of the last event, unless it has waited since.
  Time now() const { return now_; }
  const recording::HeapModel& model() const { return model_; }

  // The stream so far. These flush.
  const std::vector<recording::Chunk>& chunks();
  std::string bytes();
  /// Returns `file`.
  std::filesystem::path write(const std::filesystem::path& file);
  /// Whoever calls this links tidemark::reading.
  std::unique_ptr<recording::History> history() {
    auto result = std::make_unique<recording::History>();
    for (const recording::Chunk& chunk : chunks()) result->append(chunk);
    return result;
  }

 private:
  struct Arena {
    std::uint64_t next = 0;
    std::uint64_t mapped_until = 0;
    std::multimap<std::uint64_t, std::uint64_t> spare;  ///< addresses, by span
  };

  void define(recording::Event::Body body);
  recording::HeapId define_heap(recording::Heap heap);
  recording::Allocated block_at(std::uint64_t address) const;
  void recycle(const recording::Allocated& block);

  Options options_;
  Time now_{};
  recording::HeapModel model_;
  std::vector<recording::Chunk> chunks_;
  recording::ChunkWriter writer_;
  std::uint64_t since_checkpoint_ = 0;
  std::uint64_t checkpoint_size_ = 0;

  std::map<std::string, recording::TextId, std::less<>> texts_;
  std::map<std::pair<recording::ScopeId, recording::TextId>, recording::ScopeId> scopes_;
  std::map<std::pair<std::string, Labels>, recording::SeriesId> series_;
  std::vector<Arena> arenas_;
  std::map<std::vector<std::uint64_t>, recording::StackId> stacks_{{{}, recording::StackId{}}};
  std::uint32_t frame_count_ = 0;
  std::uint32_t origin_count_ = 0;
  std::uint64_t buffer_count_ = 0;
};

}  // namespace tidemark::test
