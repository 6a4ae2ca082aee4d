#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "tidemark/recording/event.hpp"

// The stored fields of each event, in order. One list serves writing and reading, so the two cannot disagree.
namespace tidemark::recording {

/// Marks an address, which is stored as its distance from the one before it in the chunk.
template <class Number>
struct Address {
  Number& value;
};
template <class Number>
Address(Number&) -> Address<Number>;

/// The last enumerator of each enumeration that is not an id.
constexpr MemoryKind last_of(MemoryKind /*type*/) { return MemoryKind::pageable; }
constexpr Activity::Kind last_of(Activity::Kind /*type*/) { return Activity::Kind::spill; }
constexpr DeviceWork::Kind last_of(DeviceWork::Kind /*type*/) { return DeviceWork::Kind::memset; }
constexpr Category last_of(Category /*type*/) { return Category::graph_pools; }
constexpr Heap::Role last_of(Heap::Role /*type*/) { return Heap::Role::sampled_cache; }
constexpr Residency last_of(Residency /*type*/) { return Residency::asleep; }
constexpr Moved::Kind last_of(Moved::Kind /*type*/) { return Moved::Kind::stall; }
constexpr HoldersFound::Occasion last_of(HoldersFound::Occasion /*type*/) { return HoldersFound::Occasion::request; }

/// T when it is read, and const T when it is written.
template <class Given, class T>
concept Is = std::same_as<std::remove_const_t<Given>, T>;

void fields(Is<Process> auto& it, auto& io) { io(it.id, it.command, it.machine, it.version, it.started_at, it.rank); }
void fields(Is<Text> auto& it, auto& io) { io(it.id, it.text); }
void fields(Is<ScopeName> auto& it, auto& io) { io(it.id, it.parent, it.name); }
void fields(Is<Module> auto& it, auto& io) { io(it.path, it.build_id, it.bias, it.begin, it.end); }
void fields(Is<Stack> auto& it, auto& io) { io(it.id, it.returns); }
void fields(Is<Origin> auto& it, auto& io) {
  io(it.id, it.label, it.scope, it.file, it.line, it.function, it.stream, it.thread, it.stack);
}
void fields(Is<Heap> auto& it, auto& io) { io(it.id, it.device, it.kind, it.limit, it.from_driver, it.held_at_exit); }
void fields(Is<Series> auto& it, auto& io) { io(it.id, it.metric, it.labels); }

void fields(Is<Mapped> auto& it, auto& io) { io(it.heap, Address{it.address}, it.bytes, it.present); }
void fields(Is<Allocated> auto& it, auto& io) { io(it.heap, Address{it.address}, it.bytes, it.padding, it.origin); }
void fields(Is<Freed> auto& it, auto& io) { io(it.heap, Address{it.address}, it.pending); }
void fields(Is<Settled> auto& it, auto& io) { io(it.heap, Address{it.address}); }
void fields(Is<Refused> auto& it, auto& io) { io(it.heap, it.bytes, it.origin, it.explanation, it.ago); }

void fields(Is<HeapReset> auto& it, auto& io) {
  io(it.heap, it.allocations, it.frees, it.unmatched, it.peak_requested, it.peak_reserved);
}
void fields(Is<Held> auto& it, auto& io) {
  fields(it.block, io);
  io(it.born, it.pending);
}
void fields(Is<Dropped> auto& it, auto& io) { io(it.count); }

void fields(Is<BufferChanged> auto& it, auto& io) {
  io(it.id, it.origin, it.device, it.type, it.bytes, it.status, it.workspace);
  io(Address{it.on_host.address}, it.on_host.current, Address{it.on_device.address}, it.on_device.current);
}
void fields(Is<BufferAccessed> auto& it, auto& io) { io(it.id, it.origin, it.writes, it.ago); }
void fields(Is<BufferReleased> auto& it, auto& io) { io(it.id); }

void fields(Is<Activity> auto& it, auto& io) { io(it.kind, it.name, it.device, it.origin, it.duration, it.bytes); }
void fields(Is<LocalityChecked> auto& it, auto& io) { io(it.device, it.origin, it.verdict, it.usable, it.count); }
void fields(Is<Bounced> auto& it, auto& io) { io(it.device, it.origin, it.transfers, it.bytes); }
void fields(Is<Reading> auto& it, auto& io) { io(it.series, it.value); }
void fields(Is<Ended> auto& /*it*/, auto& io) { io(); }
void fields(Is<DeviceWork> auto& it, auto& io) {
  io(it.kind, it.name, it.device, it.stream, it.origin, it.ago, it.duration, it.lead, it.bytes);
}

void fields(Is<CallFrame> auto& it, auto& io) {
  io(it.id, it.caller, it.file, it.line, it.function, it.source, it.is_users);
}
void fields(Is<Reassigned> auto& it, auto& io) { io(it.heap, Address{it.address}, it.origin); }
void fields(Is<Relocated> auto& it, auto& io) { io(it.heap, Address{it.address}, it.bytes, it.to); }
void fields(Is<StepEnded> auto& it, auto& io) { io(it.number); }
void fields(Is<ExitBegan> auto& it, auto& io) { io(it.ago); }
void fields(Is<Holder> auto& it, auto& io) { io(it.origin, it.bytes, it.blocks, it.name, it.description, it.chain); }
void fields(Is<HoldersFound> auto& it, auto& io) { io(it.occasion, it.holders); }
void fields(Is<Moved> auto& it, auto& io) { io(it.heap, it.kind, it.owner, it.cause, it.count, it.bytes, it.stalled); }
void fields(Is<Offloaded> auto& it, auto& io) { io(it.heap, it.bytes); }

/// Added to an event's number if its `later_fields` follow its `fields`. Version 1 has none.
inline constexpr std::uint64_t with_later_fields = 64;

void later_fields(Is<Origin> auto& it, auto& io) { io(it.frame, it.category, it.module, it.pool); }
void later_fields(Is<Heap> auto& it, auto& io) { io(it.role, it.parent, it.framework, it.library); }
void later_fields(Is<HeapReset> auto& it, auto& io) { io(it.peak_overflow); }
void later_fields(Is<LocalityChecked> auto& it, auto& io) { io(it.bytes, it.duration); }

template <class Body, class Io>
concept HasLaterFields = requires(Body& body, Io& io) { later_fields(body, io); };

// Signed numbers are folded so that those near 0, on either side, are short.
constexpr std::uint64_t fold_sign(std::uint64_t bits) { return (bits << 1) ^ (0 - (bits >> 63)); }
constexpr std::uint64_t unfold_sign(std::uint64_t folded) { return (folded >> 1) ^ (0 - (folded & 1)); }

}  // namespace tidemark::recording
