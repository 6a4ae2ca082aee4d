#include "analysis/reader/snapshot/pickle.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

namespace tidemark::recording::snapshot {
namespace {

[[noreturn]] void refuse_value_count() {
  throw InvalidInput{
      fmt::format("the pickle has more than the limit of {} values of one kind", format_count(Pickle::max_values))};
}

std::string_view bytes_of(std::span<const Pickle::Value> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

}  // namespace

Pickle::Value Pickle::handle(Kind kind, std::size_t index) {
  if (index >= max_values) refuse_value_count();
  return static_cast<Value>((static_cast<std::size_t>(kind) * max_values) + index);
}

Pickle::Value Pickle::add_integer(std::uint64_t number) {
  if (number < max_values) return handle(Kind::small_integer, number);
  integers_.push_back(number);
  return handle(Kind::large_integer, integers_.size() - 1);
}

Pickle::Value Pickle::add_text(std::string_view text) {
  if (const auto known = known_texts_.find(text); known != known_texts_.end()) return known->second;
  const Value value = handle(Kind::text, texts_.size());
  char* const copy = std::pmr::polymorphic_allocator<char>{&arena_}.allocate(text.size() + 1);
  texts_.emplace_back(copy, text.copy(copy, text.size()));
  known_texts_.emplace(texts_.back(), value);
  return value;
}

Pickle::Value Pickle::add_container(Kind kind) {
  containers_.emplace_back();
  return handle(kind, containers_.size() - 1);
}

void Pickle::extend(Value container, std::span<const Value> more) {
  if (more.empty()) return;
  Container& target = containers_[index_of(container)];
  if (more.size() > max_values - target.size) refuse_value_count();
  const auto size = static_cast<std::uint32_t>(target.size + more.size());

  const bool is_new_list = target.size == 0 && kind_of(container) == Kind::list;
  if (const auto known = is_new_list ? known_lists_.find(bytes_of(more)) : known_lists_.end();
      known != known_lists_.end()) {
    target = {.items = known->second, .size = size, .capacity = size};
    return;
  }
  if (size > target.capacity) {
    target.capacity = std::max(size, 2 * target.size);
    Value* const room = std::pmr::polymorphic_allocator<Value>{&arena_}.allocate(target.capacity);
    std::copy_n(target.items, target.size, room);
    target.items = room;
  }
  std::ranges::copy(more, target.items + target.size);
  target.size = size;
  if (is_new_list) known_lists_.emplace(bytes_of({target.items, size}), target.items);
}

}  // namespace tidemark::recording::snapshot
