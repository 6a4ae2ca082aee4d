#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "format/fields.hpp"

namespace tidemark::recording {

/// Throws InvalidInput.
[[noreturn]] void malformed(const char* why);

/// Takes fields from a chunk's plain bytes. Every length is checked before anything is allocated for it.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : next_{bytes.data()}, end_{bytes.data() + bytes.size()} {}

  void operator()(auto&&... values) { (take(values), ...); }
  bool at_end() const { return next_ == end_; }

  /// An unsigned LEB128.
  std::uint64_t number() {
    if (next_ != end_ && static_cast<std::uint8_t>(*next_) < 0x80) return static_cast<std::uint8_t>(*next_++);
    return wide_number();
  }

  /// The same, but quicker for a number that often needs several bytes: it takes no branch on how many.
  std::uint64_t wide_number() {
    std::uint64_t bits = 0;
    if (left() < sizeof bits) return number_by_bytes();
    std::memcpy(&bits, next_, sizeof bits);
    const std::uint64_t last_bytes = ~bits & 0x8080'8080'8080'8080;
    if (last_bytes == 0) return number_by_bytes();
    next_ += (std::countr_zero(last_bytes) / 8) + 1;
    bits &= last_bytes ^ (last_bytes - 1);
    // Closes up the groups of 7 bits, then those of 14, then those of 28.
    bits = (bits & 0x007F'007F'007F'007F) | ((bits & 0x7F00'7F00'7F00'7F00) >> 1);
    bits = (bits & 0x0000'3FFF'0000'3FFF) | ((bits & 0x3FFF'0000'3FFF'0000) >> 2);
    return (bits & 0x0000'0000'0FFF'FFFF) | ((bits & 0x0FFF'FFFF'0000'0000) >> 4);
  }

  std::uint64_t number_up_to(std::uint64_t most, const char* otherwise) {
    const std::uint64_t result = number();
    if (result > most) malformed(otherwise);
    return result;
  }

 private:
  std::size_t left() const { return static_cast<std::size_t>(end_ - next_); }

  [[gnu::noinline]] std::uint64_t number_by_bytes() {
    std::uint64_t result = 0;
    for (unsigned shift = 0;; shift += 7) {
      const auto byte = static_cast<std::uint8_t>(bytes(1).front());
      if (shift == 63 && byte > 1) malformed("a number has more than 64 bits");
      result |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return result;
    }
  }

  std::string_view bytes(std::size_t count) {
    if (count > left()) malformed("it ends within an event");
    return {std::exchange(next_, next_ + count), count};
  }

  template <class Narrow>
  void take_up_to(Narrow& value, std::uint64_t most) {
    value = static_cast<Narrow>(number_up_to(most, "a field is out of range"));
  }

  void take(std::uint64_t& value) { value = wide_number(); }
  void take(std::uint32_t& value) { take_up_to(value, std::numeric_limits<std::uint32_t>::max()); }
  void take(bool& flag) { take_up_to(flag, 1); }
  void take(std::int64_t& value) { value = static_cast<std::int64_t>(unfold_sign(wide_number())); }
  void take(Time& time) { time = Time{static_cast<std::int64_t>(unfold_sign(wide_number()))}; }

  void take(std::optional<std::uint32_t>& value) {
    const std::uint64_t stored = number_up_to(std::uint64_t{1} << 32, "a field is out of range");
    value = stored == 0 ? std::nullopt : std::optional{static_cast<std::uint32_t>(stored - 1)};
  }

  template <class Enum>
    requires std::is_enum_v<Enum>
  void take(Enum& value) {
    if constexpr (std::is_same_v<std::underlying_type_t<Enum>, std::uint32_t>) {
      take_up_to(value, std::numeric_limits<std::uint32_t>::max());
    } else {
      take_up_to(value, static_cast<std::uint64_t>(last_of(Enum{})));
    }
  }

  void take(Address<std::uint64_t> address) { address.value = last_address_ += unfold_sign(wide_number()); }
  void take(double& value) { std::memcpy(&value, bytes(sizeof value).data(), sizeof value); }
  void take(std::string& text) { text = bytes(number_up_to(max_text_bytes, "a text is too long")); }
  void take(std::pair<std::string, std::string>& pair) { (*this)(pair.first, pair.second); }
  void take(Holder& holder) { fields(holder, *this); }

  template <class Item>
  void take(std::vector<Item>& list) {
    list.resize(number_up_to(max_list_length, "a list is too long"));
    for (Item& item : list) take(item);
  }

  const char* next_;
  const char* end_;
  std::uint64_t last_address_ = 0;
};

}  // namespace tidemark::recording
