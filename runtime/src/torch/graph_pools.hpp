#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <thread>
#include <unordered_map>
#include <utility>

#include "tidemark/runtime.hpp"

namespace tidemark::pytorch {

/// PyTorch's name for the memory that one or more graphs share. The hooks pass it by value, so the type is PyTorch's.
using PoolId = std::pair<unsigned long long, unsigned long long>;
/// Whether a capturing stream takes part in one particular capture.
using StreamFilter = std::function<bool(StreamHandle)>;

/// PyTorch's graph pools on one device, and the captures under way. Not thread-safe.
class GraphPools {
 public:
  using Memory = std::shared_ptr<GraphMemory>;

  /// One stream's part in a capture.
  struct Member {
    Member(const Stream& on, Memory into) : stream{on}, memory{std::move(into)}, scope{memory->capture(stream)} {}

    Stream stream;
    Memory memory;
    CaptureScope scope;
  };

  /// `anywhere` is a bare stream of the runtime.
  GraphPools(Runtime& runtime, const Stream& anywhere) : runtime_{runtime}, anywhere_{anywhere} {}

  /// Called just before `origin` begins to capture. The pool gains a graph.
  void begin(PoolId id, StreamHandle origin, StreamFilter takes_part);
  void end(PoolId id);
  /// The pool loses a graph, and with the last one its memory returns.
  void release(PoolId id);

  bool any_capture();
  /// Null unless the stream takes part in a capture. One that has joined since the last call becomes a member now.
  const Member* member(StreamHandle stream);

  void note_captured(void* block, const Memory& memory) { captured_.emplace(block, memory); }
  /// Forgets a block that is about to be freed. True if it was allocated in a capture whose pool is gone.
  bool forget(void* block);

 private:
  struct Pool {
    unsigned graphs = 0;  // only PyTorch's calls change it: one release too many would free a live graph's memory
    std::weak_ptr<GraphMemory> memory;
    Memory kept;  // once a capture has ended. Until then, the memory goes with the captures that fail
  };

  struct Capture {
    PoolId id;
    Memory memory;
    StreamHandle origin{};
    StreamFilter takes_part;
    std::thread::id thread = std::this_thread::get_id();
    std::list<Member> members;
  };

  void drop_failed_captures();

  Runtime& runtime_;
  Stream anywhere_;
  std::map<PoolId, Pool> pools_;
  std::list<Capture> captures_;
  std::unordered_map<void*, std::weak_ptr<GraphMemory>> captured_;
};

}  // namespace tidemark::pytorch
