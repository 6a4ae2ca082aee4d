#include "profiler/recording/script.hpp"

#include <algorithm>
#include <fstream>
#include <tuple>

#include "tidemark/error.hpp"
#include "tidemark/invariant.hpp"

namespace tidemark::test {

using namespace recording;

namespace {

/// Each heap has a range of its own, so an address tells its heap.
constexpr int arena_bits = 44;

template <class Id>
Id id_after(std::size_t count) {
  return Id{static_cast<std::uint32_t>(count + 1)};
}

}  // namespace

Script::Script() : Script{Options{}} {}

Script::Script(Options options)
    : options_{options}, writer_{[this](Chunk chunk) { chunks_.push_back(std::move(chunk)); }} {
  model_.apply({.body = recording::Process{.id = 4242,
                                           .command = "train",
                                           .machine = "node-1",
                                           .version = "0.1.0",
                                           .started_at = 1'700'000'000'000'000'000}});
  checkpoint();
}

void Script::checkpoint() {
  since_checkpoint_ = 0;
  checkpoint_size_ = 0;
  writer_.begin_checkpoint();
  model_.describe([this](const Event& event) {
    writer_.add(event);
    ++checkpoint_size_;
  });
  writer_.end_checkpoint();
}

void Script::define(Event::Body body) {
  const Event event{.time = now_, .body = std::move(body)};
  model_.apply(event);
  writer_.add(event);
  ++since_checkpoint_;
  const std::uint64_t every = options_.checkpoint_every;
  if (every != 0 ? since_checkpoint_ >= every : checkpoint_due(since_checkpoint_, checkpoint_size_)) checkpoint();
}

void Script::add(Event::Body body) {
  now_ += options_.tick;
  define(std::move(body));
}

TextId Script::text(std::string_view contents) {
  if (contents.empty()) return {};
  const auto [entry, is_new] = texts_.try_emplace(std::string{contents}, id_after<TextId>(texts_.size()));
  if (is_new) define(Text{.id = entry->second, .text = entry->first});
  return entry->second;
}

ScopeId Script::scope(std::string_view path) {
  ScopeId parent{};
  while (!path.empty()) {
    const std::string_view part = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(path.size(), part.size() + 1));
    const TextId name = text(part);
    const auto [entry, is_new] = scopes_.try_emplace({parent, name}, id_after<ScopeId>(scopes_.size()));
    if (is_new) define(ScopeName{.id = entry->second, .parent = parent, .name = name});
    parent = entry->second;
  }
  return parent;
}

OriginId Script::origin(const Place& place) {
  const auto [known, is_new] = stacks_.try_emplace(place.stack, static_cast<StackId>(stacks_.size()));
  const StackId stack = known->second;
  if (is_new) define(Stack{.id = stack, .returns = place.stack});
  const OriginId id{++origin_count_};
  define(Origin{.id = id,
                .label = text(place.label),
                .scope = scope(place.scopes),
                .file = text(place.file),
                .line = place.line,
                .function = text(place.function),
                .stream = text(place.stream),
                .thread = place.thread,
                .stack = stack});
  return id;
}

OriginId Script::origin(const PythonPlace& place) {
  Origin origin{.id = OriginId{++origin_count_}, .category = place.category, .module = text(place.module)};
  for (const auto& [file, line, function, source] : place.frames) {
    const CallFrame frame{FrameId{++frame_count_}, origin.frame, text(file),     line,
                          text(function),          text(source), !source.empty()};
    define(frame);
    origin.frame = frame.id;
    if (frame.is_users)
      std::tie(origin.file, origin.line, origin.function) = std::tie(frame.file, frame.line, frame.function);
  }
  define(origin);
  return origin.id;
}

OriginId Script::origin(std::string label, std::string file, std::uint32_t line) {
  return origin({.label = std::move(label), .file = std::move(file), .line = line});
}

HeapId Script::define_heap(Heap heap) {
  heap.id = id_after<HeapId>(arenas_.size());
  const std::uint64_t base = static_cast<std::uint64_t>(heap.id) << arena_bits;
  arenas_.push_back({.next = base, .mapped_until = base});
  define(heap);
  return heap.id;
}

HeapId Script::heap(std::string_view device, MemoryKind kind, std::uint64_t limit) {
  return define_heap({.device = text(device), .kind = kind, .limit = limit});
}

HeapId Script::cache(HeapId parent, std::string_view framework) {
  const Heap outer = model_.heaps()[static_cast<std::size_t>(parent) - 1].heap;
  return define_heap({.device = outer.device,
                      .kind = outer.kind,
                      .held_at_exit = true,
                      .role = Heap::Role::cache,
                      .parent = parent,
                      .framework = text(framework)});
}

SeriesId Script::series(const std::string& metric, const Labels& labels) {
  const auto [entry, is_new] = series_.try_emplace({metric, labels}, id_after<SeriesId>(series_.size()));
  if (is_new) define(Series{.id = entry->second, .metric = metric, .labels = labels});
  return entry->second;
}

std::uint64_t Script::allocate(HeapId heap, std::uint64_t bytes, OriginId origin, std::uint64_t padding) {
  Arena& arena = arenas_.at(static_cast<std::size_t>(heap) - 1);
  std::uint64_t address = arena.next;
  if (const auto spare = arena.spare.find(bytes + padding); spare != arena.spare.end()) {
    address = arena.spare.extract(spare).mapped();
  } else {
    arena.next += std::max<std::uint64_t>(bytes + padding, 1);
  }
  if (arena.next > arena.mapped_until) {
    const std::uint64_t more = (arena.next - arena.mapped_until + page_bytes - 1) / page_bytes * page_bytes;
    add(Mapped{.heap = heap, .address = arena.mapped_until, .bytes = more});
    arena.mapped_until += more;
  }
  add(Allocated{.heap = heap, .address = address, .bytes = bytes, .padding = padding, .origin = origin});
  return address;
}

Allocated Script::block_at(std::uint64_t address) const {
  const std::optional<Block> held =
      model_.find_block(HeapId{static_cast<std::uint32_t>(address >> arena_bits)}, address);
  invariant(held.has_value(), "a script names only blocks that it has allocated");
  return held->block;  // NOLINT(bugprone-unchecked-optional-access): `invariant` has checked it
}

void Script::recycle(const Allocated& block) {
  arenas_[static_cast<std::size_t>(block.heap) - 1].spare.emplace(block.bytes + block.padding, block.address);
}

void Script::free(std::uint64_t address, bool pending) {
  if (!pending) recycle(block_at(address));
  add(Freed{.heap = block_at(address).heap, .address = address, .pending = pending});
}

void Script::settle(std::uint64_t address) {
  recycle(block_at(address));
  add(Settled{.heap = block_at(address).heap, .address = address});
}

void Script::refuse(HeapId heap, std::uint64_t bytes, OriginId origin, std::string explanation) {
  add(Refused{.heap = heap, .bytes = bytes, .origin = origin, .explanation = std::move(explanation)});
}

BufferChanged Script::buffer(OriginId origin, std::uint64_t on_device, std::uint64_t on_host) {
  const Allocated block = block_at(on_device != 0 ? on_device : on_host);
  const char* const one_side = on_device != 0 ? "device" : "host";
  const BufferChanged result{.id = ++buffer_count_,
                             .origin = origin,
                             .device = model_.heaps()[static_cast<std::size_t>(block.heap) - 1].heap.device,
                             .type = text("f32"),
                             .bytes = block.bytes,
                             .status = text(on_device != 0 && on_host != 0 ? "both" : one_side),
                             .on_host = {.address = on_host, .current = on_host != 0},
                             .on_device = {.address = on_device, .current = on_device != 0}};
  add(result);
  return result;
}

void Script::access(std::uint64_t buffer, OriginId origin, bool writes) {
  add(BufferAccessed{.id = buffer, .origin = origin, .writes = writes});
}

SeriesId Script::reading(const std::string& metric, const Labels& labels, double value) {
  const SeriesId id = series(metric, labels);
  add(Reading{.series = id, .value = value});
  return id;
}

void Script::activity(Activity::Kind kind, std::string_view name, Time duration, std::uint64_t bytes, OriginId origin,
                      std::string_view device) {
  wait(duration);
  add(Activity{.kind = kind,
               .name = text(name),
               .device = text(device),
               .origin = origin,
               .duration = duration,
               .bytes = bytes});
}

void Script::locality(OriginId origin, std::string_view verdict, bool usable, std::uint64_t count,
                      std::string_view device) {
  add(LocalityChecked{
      .device = text(device), .origin = origin, .verdict = text(verdict), .usable = usable, .count = count});
}

void Script::bounce(OriginId origin, std::uint64_t transfers, std::uint64_t bytes, std::string_view device) {
  add(Bounced{.device = text(device), .origin = origin, .transfers = transfers, .bytes = bytes});
}

void Script::end() { add(Ended{}); }

const std::vector<Chunk>& Script::chunks() {
  flush();
  return chunks_;
}

std::string Script::bytes() {
  std::string result{stream_header()};
  for (const Chunk& chunk : chunks()) result += chunk.bytes;
  return result;
}

std::filesystem::path Script::write(const std::filesystem::path& file) {
  if (!(std::ofstream{file, std::ios::binary} << bytes() << std::flush)) {
    throw SystemError{"cannot write " + file.string()};
  }
  return file;
}

}  // namespace tidemark::test
