// The calls by which a test drives the simulator. Those of the Device are in seam.cpp.

#include "runtime/simulator/simulator.hpp"

#include <algorithm>
#include <utility>

namespace tidemark::test {

Simulator::Simulator(Options options, std::shared_ptr<Machine> machine)
    : machine_{std::move(machine)},
      info_{.name = fmt::format("simulator:{}", ordinal_),
            .model = "simulator",
            .capacity = options.capacity,
            .page_size = options.page_size,
            .virtual_memory = options.virtual_memory} {}

std::shared_ptr<Simulator> Simulator::make_peer(Options options) {
  const Lock lock{mutex_};
  return std::shared_ptr<Simulator>{new Simulator{options, machine_}};
}

void Simulator::launch(StreamHandle stream, const void* start, std::size_t bytes, Access access) {
  const Pass pass{gate_};
  const Lock lock{mutex_};
  submit({.touches = {{"a kernel", access, start, bytes}}}, handles_.stream(stream, "launch"));
  gate_.note(start);
}

void Simulator::host_access(const void* start, std::size_t bytes, Access access) {
  const Lock lock{mutex_};
  check({"the host", access, start, bytes}, std::nullopt);
}

void Simulator::advance(StreamHandle stream, std::size_t steps) {
  const Lock lock{mutex_};
  scheduler_.advance(handles_.stream(stream, "advance"), steps);
}

void Simulator::drain() {
  const Lock lock{mutex_};
  scheduler_.run(all_steps());
}

void Simulator::begin_capture(StreamHandle stream) {
  const Lock lock{mutex_};
  captures_.try_emplace(outside_capture(stream, "begin_capture"), GraphId{graphs_.size()});
  graphs_.emplace_back();
}

void Simulator::join_capture(StreamHandle stream, StreamHandle origin) {
  const Lock lock{mutex_};
  captures_.try_emplace(outside_capture(stream, "join_capture"), captures_.at(handles_.stream(origin, "join_capture")));
}

GraphId Simulator::end_capture(StreamHandle stream) {
  const Lock lock{mutex_};
  const auto capture = captures_.find(handles_.stream(stream, "end_capture"));
  const GraphId graph = capture != captures_.end() ? capture->second : GraphId{graphs_.size()};
  if (capture == captures_.end()) {
    violations_.add("end_capture on a stream that is not capturing");
    graphs_.emplace_back();
  }
  std::erase_if(captures_, [&](const auto& entry) { return entry.second == graph; });
  graph_of(graph).capturing = false;
  return graph;
}

void Simulator::launch_graph(GraphId graph, StreamHandle stream) {
  const Pass pass{gate_};
  const Lock lock{mutex_};
  const StreamId id = handles_.stream(stream, "launch_graph");
  if (graph_of(graph).destroyed) violations_.add("launch_graph of a graph that was destroyed");
  for (const Operation& operation : graph_of(graph).operations) submit(operation, id);
  graph_of(graph).launches.push_back(scheduler_.work_of(id));
  gate_.note_replay();
}

void Simulator::destroy_graph(GraphId graph) {
  const Lock lock{mutex_};
  graph_of(graph).destroyed = true;
}

void Simulator::fail_call(std::size_t n, Failure failure) {
  const Lock lock{mutex_};
  calls_to_failure_ = n;
  failure_ = failure;
  failure_fired_ = false;
}

void Simulator::occupy(std::size_t bytes) {
  const Lock lock{mutex_};
  memory_.occupy(bytes);
}

void Simulator::limit_host_pages(std::size_t bytes) {
  const Lock lock{mutex_};
  memory_.limit_host_pages(bytes);
}

void Simulator::export_page(const void* address) {
  const Lock lock{mutex_};
  exported_.insert(address);
}

bool Simulator::is_on_host(const void* address) const {
  const Lock lock{mutex_};
  return memory_.is_on_host(address);
}

bool Simulator::failure_fired() const {
  const Lock lock{mutex_};
  return failure_fired_;
}

std::size_t Simulator::calls() const {
  const Lock lock{mutex_};
  return calls_;
}

std::size_t Simulator::host_waits() const {
  const Lock lock{mutex_};
  return host_waits_;
}

std::size_t Simulator::stream_waits() const {
  const Lock lock{mutex_};
  return stream_waits_;
}

Memory::PageCounts Simulator::page_counts() const {
  const Lock lock{mutex_};
  return memory_.page_counts();
}

std::size_t Simulator::peak_bytes() const {
  const Lock lock{mutex_};
  return memory_.peak_bytes();
}

std::vector<std::string> Simulator::violations() const {
  const Lock lock{mutex_};
  return violations_.sentences();
}

std::vector<std::string> Simulator::take_violations() {
  const Lock lock{mutex_};
  return violations_.take();
}

std::vector<std::string> Simulator::leaks() const {
  const Lock lock{mutex_};
  std::vector<std::string> leaks;
  memory_.list_leaks(leaks);
  handles_.list_leaks(leaks);
  return leaks;
}

StreamId Simulator::outside_capture(StreamHandle stream, const char* call) {
  const StreamId id = handles_.stream(stream, call);
  if (captures_.contains(id)) violations_.add("{} on stream {} while it is capturing", call, fmt::underlying(id));
  return id;
}

void Simulator::submit(Operation operation, StreamId stream) {
  if (const auto capture = captures_.find(stream); capture != captures_.end()) {
    graph_of(capture->second).operations.push_back(std::move(operation));
    return;
  }
  std::erase_if(operation.touches, [&](const Touch& touch) {
    return touch.may_be_pageable && machine_->owner_of(touch.start) == nullptr;
  });

  // Work on unmapped memory has been reported by the time it runs. It is skipped, so that the test lives to say so.
  std::function<void()> effect;
  if (operation.effect) {
    effect = [&machine = *machine_, operation] {
      const auto is_mapped = [&](const Touch& touch) {
        const Memory* const owner = machine.owner_of(touch.start);
        return owner != nullptr && owner->is_mapped(touch);
      };
      if (std::ranges::all_of(operation.touches, is_mapped)) operation.effect();
    };
  }
  const StepId step = scheduler_.push(stream, std::move(effect));
  for (const Touch& touch : operation.touches) check(touch, step);
}

void Simulator::check(const Touch& touch, std::optional<StepId> step) {
  machine_->bounds.check(touch.what, touch.start, touch.bytes);
  Memory* const owner = machine_->owner_of(touch.start);
  if (owner == nullptr || owner == &memory_) return memory_.check(touch, step);
  if (!touch.may_be_a_peers && !opened_by_peers_.contains(owner) && owner->kind_at(touch.start) == MemoryKind::device) {
    violations_.add("{} on {} uses a peer's device memory at {}", touch.what, info_.name, touch.start);
  }
  owner->check(touch, step);
}

}  // namespace tidemark::test
