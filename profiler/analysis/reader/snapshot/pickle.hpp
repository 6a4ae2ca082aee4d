#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory_resource>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace tidemark::recording::snapshot {

/// The values in a pickle. It owns them all, so shared and cyclic ones need no care. Equal texts are stored once, and
/// so are the items of equal lists, because most of a snapshot is the same few stacks over and over.
class Pickle {
 public:
  enum class Kind : std::uint8_t {
    other,          ///< None, a float, bytes, or an integer that is negative or past 64 bits
    small_integer,  ///< False and True too
    large_integer,
    text,
    list,  ///< a tuple or a set too
    dict,
  };

  /// A handle. Two texts are equal exactly when their handles are.
  enum class Value : std::uint32_t { none };

  /// Of each kind.
  static constexpr std::size_t max_values = std::size_t{1} << 28;

  static constexpr Kind kind_of(Value value) noexcept {
    return static_cast<Kind>(static_cast<std::uint32_t>(value) / max_values);
  }

  // These throw InvalidInput past `max_values`.
  Value add_integer(std::uint64_t number);
  Value add_text(std::string_view text);
  Value add_container(Kind kind);
  /// A dict's items are its keys and values in turn.
  void extend(Value container, std::span<const Value> more);

  /// Nothing if the value is of another kind.
  std::optional<std::uint64_t> integer(Value value) const noexcept {
    if (kind_of(value) == Kind::small_integer) return index_of(value);
    if (kind_of(value) == Kind::large_integer) return integers_[index_of(value)];
    return std::nullopt;
  }
  /// Empty if the value is of another kind.
  std::string_view text(Value value) const noexcept {
    return kind_of(value) == Kind::text ? texts_[index_of(value)] : std::string_view{};
  }
  /// Of a list or a dict.
  std::span<const Value> items(Value container) const noexcept {
    const Container& found = containers_[index_of(container)];
    return {found.items, found.size};
  }

 private:
  struct Container {
    Value* items = nullptr;
    std::uint32_t size = 0;
    std::uint32_t capacity = 0;  ///< equal to `size` while the items may be shared, so that they are never changed
  };

  static constexpr std::size_t index_of(Value value) noexcept { return static_cast<std::uint32_t>(value) % max_values; }
  static Value handle(Kind kind, std::size_t index);

  std::pmr::monotonic_buffer_resource arena_;
  std::deque<std::uint64_t> integers_;
  std::vector<std::string_view> texts_;
  std::deque<Container> containers_;
  std::unordered_map<std::string_view, Value> known_texts_;
  std::unordered_map<std::string_view, Value*> known_lists_;  ///< by the bytes of their items
};

}  // namespace tidemark::recording::snapshot
