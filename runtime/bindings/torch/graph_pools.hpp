#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <thread>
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
  /// `any_stream` is a bare stream of the runtime.
  GraphPools(Runtime& runtime, const Stream& any_stream) : runtime_{runtime}, any_stream_{any_stream} {}

  /// Called just before `origin` begins to capture. The pool gains a graph.
  void begin(PoolId id, const Stream& origin, StreamFilter takes_part);
  void end(PoolId id);
  /// The pool loses a graph, and with the last one its memory returns.
  void release(PoolId id);

  bool any_capture();
  /// If the stream takes part in a capture, the wrapper of it that has a scope open. One that has joined since the last
  /// call gets its scope now.
  std::optional<Stream> join(const Stream& stream);

 private:
  using Memory = std::shared_ptr<GraphMemory>;

  /// One stream's part in a capture.
  struct Member {
    Member(const Stream& on, const GraphMemory& memory) : stream{on}, scope{memory.capture(on)} {}

    Stream stream;
    CaptureScope scope;
  };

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
  Stream any_stream_;
  std::map<PoolId, Pool> pools_;
  std::list<Capture> captures_;
};

}  // namespace tidemark::pytorch
