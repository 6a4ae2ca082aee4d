#include "model/definitions.hpp"

#include <algorithm>
#include <string>

#include <fmt/format.h>

#include "tidemark/error.hpp"

namespace tidemark::recording {
namespace {

void require_text_size(std::size_t bytes) { require_at_most(bytes, max_text_bytes, "bytes in a text"); }

std::size_t checked_size(const auto&... texts) {
  (require_text_size(texts.size()), ...);
  return (texts.size() + ...);
}

}  // namespace

bool is_next_id(std::uint32_t id, std::size_t count, std::size_t limit, const char* sorts) {
  if (id == 0 || id > count + 1) {
    throw InvalidInput{fmt::format("an event defines id {} among {}, where {} is next", id, sorts, count + 1)};
  }
  require_at_most(id, limit, sorts);
  return id > count;
}

void Definitions::charge(std::size_t bytes, std::size_t replaced) {
  require_at_most(bytes_ - replaced + bytes, max_definition_bytes, "bytes of definitions");
  bytes_ = bytes_ - replaced + bytes;
}

void Definitions::apply(const Process& given) {
  checked_size(given.command, given.machine, given.version);
  process = given;
}

void Definitions::apply(const Text& text) {
  if (!texts.is_next(text.id, max_entries, "texts")) return;
  charge(checked_size(text.text));
  texts.add(text);
}

void Definitions::apply(const ScopeName& scope) {
  if (!scopes.is_next(scope.id, max_entries, "scopes")) return;
  require(scope.parent, scope.name);  // so no scope lies within itself
  scopes.add(scope);
}

void Definitions::apply(const Module& module) {
  if (module.end < module.begin) throw_out_of_range("address");
  const std::size_t bytes = checked_size(module.path, module.build_id);
  const auto place = std::ranges::lower_bound(modules, module.begin, {}, &Module::begin);
  if (place != modules.end() && place->begin == module.begin) {
    charge(bytes, place->path.size() + place->build_id.size());
    *place = module;
  } else {
    require_at_most(modules.size() + 1, max_modules, "modules");
    charge(bytes);
    modules.insert(place, module);
  }
}

void Definitions::apply(const Stack& stack) {
  if (!stacks.is_next(stack.id, max_entries, "stacks")) return;
  require_at_most(stack.returns.size(), max_list_length, "frames in a stack");
  charge(std::span{stack.returns}.size_bytes());
  stacks.add(stack);
}

void Definitions::apply(const CallFrame& frame) {
  if (!frames.is_next(frame.id, max_entries, "frames")) return;
  require(frame.caller, frame.file, frame.function, frame.source);  // so no frame is its own caller
  frames.add(frame);
}

void Definitions::apply(const Origin& origin) {
  if (!origins.is_next(origin.id, max_entries, "origins")) return;
  require(origin.label, origin.scope, origin.file, origin.function, origin.stream, origin.stack, origin.frame,
          origin.module, origin.pool);
  if (static_cast<std::size_t>(origin.category) >= category_names.size()) throw_out_of_range("category");
  origins.add(origin);
}

void Definitions::apply(const Series& one) {
  if (!series.is_next(one.id, max_series, "series")) return;
  require_at_most(one.labels.size(), max_list_length, "labels on a series");
  std::size_t bytes = one.metric.size();
  for (const auto& [name, value] : one.labels) bytes += name.size() + value.size();
  require_text_size(bytes);
  constexpr std::size_t bytes_per_label = 64;  // even an empty one takes room
  charge(bytes + (one.labels.size() * bytes_per_label));
  series.add(one);
}

std::size_t Definitions::memory_bytes() const noexcept {
  return bytes_ + texts.all().size_bytes() + scopes.all().size_bytes() + stacks.all().size_bytes() +
         frames.all().size_bytes() + origins.all().size_bytes() + series.all().size_bytes();
}

void Definitions::describe(const Describe& emit) const {
  emit(process);
  for (const Text& text : texts.all()) emit(text);
  for (const ScopeName& scope : scopes.all()) emit(scope);
  for (const Module& module : modules) emit(module);
  for (const Stack& stack : stacks.all()) emit(stack);
  for (const CallFrame& frame : frames.all()) emit(frame);
  for (const Origin& origin : origins.all()) emit(origin);
  for (const Series& one : series.all()) emit(one);
}

}  // namespace tidemark::recording
