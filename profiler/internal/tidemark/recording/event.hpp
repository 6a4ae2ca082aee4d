#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "tidemark/category.hpp"
#include "tidemark/events/heap_reporter.hpp"
#include "tidemark/memory_stats.hpp"

// The one stream of events behind the live view, recordings and reports.
//
// An event's place in `Body` is its number in the format, and an enumerator's value is stored too. So both are only
// ever added at the end, with a new version of the format: see docs/internals/formats.md.
namespace tidemark::recording {

/// Since the process's stream began.
using Time = std::chrono::nanoseconds;

/// 73 years. No time lies further from 0, so that sums and differences of times cannot overflow.
inline constexpr Time max_time{std::int64_t{1} << 61};
/// For any one string in an event, and for all of a Series's together.
inline constexpr std::size_t max_text_bytes = 65'536;
/// For any one list in an event.
inline constexpr std::size_t max_list_length = 256;

// Each sort of id counts up from 1 and is defined before it is used. 0 stands for none, or for the empty text.
enum class TextId : std::uint32_t {};
enum class ScopeId : std::uint32_t {};
enum class StackId : std::uint32_t {};
enum class FrameId : std::uint32_t {};
enum class OriginId : std::uint32_t {};
enum class HeapId : std::uint32_t {};
enum class SeriesId : std::uint32_t {};

// Definitions. Texts are the program's, and may hold any bytes.

struct Process {
  std::uint32_t id = 0;
  std::string command;
  std::string machine;
  std::string version;                ///< of Tidemark
  std::int64_t started_at = 0;        ///< time 0, in nanoseconds since 1970
  std::optional<std::uint32_t> rank;  ///< in a job of torchrun's, MPI's or Slurm's
};

struct Text {
  TextId id{};
  std::string text;
};

struct ScopeName {
  ScopeId id{};
  ScopeId parent{};
  TextId name{};
};

/// An executable or a library, by which the tools resolve stacks.
struct Module {
  std::string path;
  std::string build_id;
  std::uint64_t bias = 0;  ///< an address in the process, less the same one in the file
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

/// A native stack, which the tools resolve from the modules' files.
struct Stack {
  StackId id{};
  std::vector<std::uint64_t> returns;  ///< the innermost first
};

/// A frame of Python's. It names the whole stack that leads to it, through its callers.
struct CallFrame {
  FrameId id{};
  FrameId caller{};
  TextId file{};
  std::uint32_t line = 0;
  TextId function{};
  TextId source{};        ///< the text of the line, if it is the user's and could be read
  bool is_users = false;  ///< whether the program's author wrote it, as opposed to a library or a compiler
};

/// Who did something, and where in the program. With a `frame`, the file, line and function are those of the innermost
/// frame that is the user's own.
struct Origin {
  OriginId id{};
  TextId label{};
  ScopeId scope{};
  TextId file{};
  std::uint32_t line = 0;
  TextId function{};
  TextId stream{};           ///< none for the host
  std::uint32_t thread = 0;  ///< the system's id, or 0 if it was not noted
  StackId stack{};
  FrameId frame{};  ///< the innermost
  Category category{};
  TextId module{};  ///< the path of a model's module
  TextId pool{};    ///< the framework's private pool, if any
};

/// One allocator's memory of one kind. No byte is in two heaps, so their figures add up.
struct Heap {
  enum class Role : std::uint8_t {
    allocator,      ///< it reports its own events, or is the driver's
    cache,          ///< a framework's own allocator, every block of which is seen
    sampled_cache,  ///< the same, but its blocks only stand for changes in a total that is read now and then
  };

  HeapId id{};
  TextId device{};
  MemoryKind kind{};
  std::uint64_t limit = 0;
  bool from_driver = false;   ///< whether its blocks are the driver's, each labelled with the library that took it
  bool held_at_exit = false;  ///< whether a block may be live at the end without being a leak
  Role role{};
  HeapId parent{};     ///< an earlier heap that a cache has its memory from, and that leaves that memory out
  TextId framework{};  ///< whose cache it is: "PyTorch"
  TextId library{};    ///< the library under which the parent's metrics count the cache
};

/// One series of the process's metrics, named as in Prometheus's text format: a histogram's have `_bucket`, `_sum` and
/// `_count`, and its buckets are cumulative.
struct Series {
  SeriesId id{};
  std::string metric;
  std::vector<std::pair<std::string, std::string>> labels;
};

// Memory. From these, reserved = requested + padding + pending + cached at every event.

/// Memory now lies behind these addresses, or no longer does.
struct Mapped {
  HeapId heap{};
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  bool present = true;
};

struct Allocated {
  HeapId heap{};
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;  ///< as asked for
  std::uint64_t padding = 0;
  OriginId origin{};
};

struct Freed {
  HeapId heap{};
  std::uint64_t address = 0;
  bool pending = false;  ///< whether it is held until a Settled
};

struct Settled {
  HeapId heap{};
  std::uint64_t address = 0;
};

/// A live block has turned out to have another origin, such as one with its category. It keeps its age.
struct Reassigned {
  HeapId heap{};
  std::uint64_t address = 0;
  OriginId origin{};
};

/// The contents of these mapped addresses have moved, and the addresses stay valid.
struct Relocated {
  HeapId heap{};
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  Residency to{};
};

/// A framework now keeps this much on the host that it has freed on the device, to make room.
struct Offloaded {
  HeapId heap{};
  std::uint64_t bytes = 0;
};

/// Adds to the moves of one kind that one request has caused for one owner's blocks. Relocated says where memory is.
struct Moved {
  using Kind = events::Move::Kind;

  HeapId heap{};
  Kind kind{};
  OriginId owner{};
  OriginId cause{};  ///< the request that found no room, if any
  std::uint64_t count = 1;
  std::uint64_t bytes = 0;
  Time stalled{};  ///< how long the program was held up
};

struct Refused {
  HeapId heap{};
  std::uint64_t bytes = 0;
  OriginId origin{};
  std::string explanation;  ///< the OutOfMemory's message
  Time ago{};               ///< 0, except in a snapshot
};

// Snapshots. One opens the stream, and another follows dropped events.

/// Forgets a heap's blocks and mappings, and sets its counters. The Mapped and Held that follow describe it afresh.
struct HeapReset {
  HeapId heap{};
  std::uint64_t allocations = 0;
  std::uint64_t frees = 0;
  std::uint64_t unmatched = 0;
  std::uint64_t peak_requested = 0;
  std::uint64_t peak_reserved = 0;
  std::uint64_t peak_overflow = 0;
};

/// A block that was there already, and is counted in the HeapReset.
struct Held {
  Allocated block;
  Time born{};  ///< negative if that was before anybody watched
  bool pending = false;
};

/// Events that a full ring has lost.
struct Dropped {
  std::uint64_t count = 0;
};

// Buffers.

/// A buffer as it is from now on.
struct BufferChanged {
  struct Side {
    std::uint64_t address = 0;  ///< within a block: its own, or its workspace's
    bool current = false;
  };

  std::uint64_t id = 0;
  OriginId origin{};  ///< where it was made
  TextId device{};
  TextId type{};
  std::uint64_t bytes = 0;
  TextId status{};  ///< unallocated, host, device, both, spilled or constant
  TextId workspace{};
  Side on_host;
  Side on_device;
};

struct BufferAccessed {
  std::uint64_t id = 0;
  OriginId origin{};  ///< with no stream, it was on the host
  bool writes = false;
  Time ago{};  ///< 0, except in a snapshot
};

struct BufferReleased {
  std::uint64_t id = 0;
};

// What a timeline shows beside memory, and what checks have found.

struct Activity {
  enum class Kind : std::uint8_t { scope, op, upload, download, peer_copy, spill };

  Kind kind{};
  TextId name{};  ///< of the scope or op; for the rest, the reason
  TextId device{};
  OriginId origin{};
  Time duration{};  ///< on the host. The event's time is its end
  std::uint64_t bytes = 0;
};

/// The verdicts on a copy between pageable memory and a device. They count as unusable, as the driver has to stage it.
/// The second is for one that the program keeps making, as in a loop.
inline constexpr const char* pageable_copy = "pageable_copy";
inline constexpr const char* repeated_pageable_copy = "repeated_pageable_copy";

/// Adds to the count of one verdict at one place.
struct LocalityChecked {
  TextId device{};
  OriginId origin{};
  TextId verdict{};
  bool usable = false;
  std::uint64_t count = 1;
  // Of pageable copies. Version 1 has neither.
  std::uint64_t bytes = 0;
  Time duration{};  ///< how long the calls kept their threads
};

/// Adds to the copies of a line that keeps pulling a buffer back from the other side.
struct Bounced {
  TextId device{};
  OriginId origin{};
  std::uint64_t transfers = 1;
  std::uint64_t bytes = 0;
};

/// A series has a new value. The metrics are read a few times a second, before an OOM is thrown, and at the end.
struct Reading {
  SeriesId series{};
  double value = 0;
};

/// The stream was closed in good order. One that lacks this was cut short, or is still going.
struct Ended {};

/// Something that a GPU has run. It is told some time after it has ended, and in no particular order.
struct DeviceWork {
  enum class Kind : std::uint8_t { kernel, copy, memset };

  Kind kind{};
  TextId name{};
  TextId device{};
  std::uint32_t stream = 0;  ///< CUPTI's number for it
  OriginId origin{};         ///< of its launch. The label is the op's name, and the line that of the op's call
  Time ago{};                ///< since it ended
  Time duration{};           ///< on the device
  Time lead{};               ///< from its launch to its start; 0 if the launch was not seen
  std::uint64_t bytes = 0;   ///< of a copy or a memset
};

/// As it appears in metrics.
constexpr const char* to_string(DeviceWork::Kind kind) noexcept {
  if (kind == DeviceWork::Kind::kernel) return "kernel";
  return kind == DeviceWork::Kind::copy ? "copy" : "memset";
}

// The course of the program.

/// One repetition of its main loop is over.
struct StepEnded {
  std::uint64_t number = 0;  ///< from 1
};

/// Its own work is over. What is freed from here on is freed because it is exiting. The first one stands.
struct ExitBegan {
  Time ago{};  ///< 0, except in a snapshot
};

/// An object of the program's that keeps blocks of one owner alive. The texts have names, types and sizes, and none of
/// the program's data.
struct Holder {
  OriginId origin{};  ///< of one of the blocks. They all have its label, file and line
  std::uint64_t bytes = 0;
  std::uint64_t blocks = 0;
  std::string name;         ///< as the user would write it: "__main__.trainer.history"
  std::string description;  ///< "a list of 40"
  std::string chain;        ///< every reference from a name to one of the blocks, one on each line
};

/// The result of a search of the program's objects. It replaces the last one on the same kind of occasion.
struct HoldersFound {
  enum class Occasion : std::uint8_t { exit, oom, request };

  Occasion occasion{};
  std::vector<Holder> holders;  ///< the most bytes first
};

struct Event {
  using Body = std::variant<Process, Text, ScopeName, Module, Stack, Origin, Heap, Series, Mapped, Allocated, Freed,
                            Settled, Refused, HeapReset, Held, Dropped, BufferChanged, BufferAccessed, BufferReleased,
                            Activity, LocalityChecked, Bounced, Reading, Ended, DeviceWork, CallFrame, Reassigned,
                            Relocated, StepEnded, ExitBegan, HoldersFound, Moved, Offloaded>;

  /// It never falls. Outside snapshots it rises with each event on memory, so that a time names one state of a heap.
  Time time{};
  Body body;
};

}  // namespace tidemark::recording
