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
  struct Pool {
    GraphMemory memory;
    unsigned graphs = 0;
  };

  /// One stream's part in a capture.
  struct Member {
    Member(const Stream& on, std::shared_ptr<Pool> into)
        : stream{on}, pool{std::move(into)}, scope{pool->memory.capture(stream)} {}

    Stream stream;
    std::shared_ptr<Pool> pool;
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

  void note_captured(void* block, const std::shared_ptr<Pool>& pool) { captured_.emplace(block, pool); }
  /// Forgets a block that is about to be freed. True if it was allocated in a capture whose pool is gone.
  bool forget(void* block);

 private:
  struct Capture {
    PoolId id;
    std::shared_ptr<Pool> pool;
    StreamHandle origin{};
    StreamFilter takes_part;
    std::thread::id thread = std::this_thread::get_id();
    std::list<Member> members;
  };

  void drop_failed_captures();

  Runtime& runtime_;
  Stream anywhere_;
  std::map<PoolId, std::shared_ptr<Pool>> pools_;
  std::list<Capture> captures_;
  std::unordered_map<void*, std::weak_ptr<Pool>> captured_;
};

}  // namespace tidemark::pytorch
