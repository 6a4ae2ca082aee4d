#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "tidemark/error.hpp"

#include "format/fields.hpp"

namespace tidemark::recording {

/// Writes fields after the first `used` bytes of `room`, which it enlarges if it must. Throws InvalidInput for a text
/// or a list that is too long.
class FieldWriter {
 public:
  FieldWriter(std::string& room, std::size_t used, std::uint64_t last_address)
      : room_{room}, next_{room.data() + used}, end_{room.data() + room.size()}, last_address_{last_address} {}

  void operator()(const auto&... values) { (put(values), ...); }
  std::uint64_t last_address() const { return last_address_; }
  std::size_t used() const { return static_cast<std::size_t>(next_ - room_.data()); }

 private:
  static constexpr std::size_t max_number_bytes = 10;

  void make_room(std::size_t bytes) {
    if (std::cmp_less_equal(bytes, end_ - next_)) [[likely]] {
      return;
    }
    const std::size_t size = used();
    room_.resize(2 * (size + bytes));
    next_ = room_.data() + size;
    end_ = room_.data() + room_.size();
  }

  void append(std::string_view bytes) {
    make_room(bytes.size());
    next_ += bytes.copy(next_, bytes.size());
  }

  void put(std::uint64_t number) {
    make_room(max_number_bytes);
    for (; number >= 0x80; number >>= 7) *next_++ = static_cast<char>(number | 0x80);
    *next_++ = static_cast<char>(number);
  }

  void put(std::uint32_t number) { put(std::uint64_t{number}); }
  void put(std::optional<std::uint32_t> number) { put(number ? std::uint64_t{*number} + 1 : 0); }
  void put(bool flag) { put(static_cast<std::uint64_t>(flag)); }
  void put(std::int64_t number) { put(fold_sign(static_cast<std::uint64_t>(number))); }
  void put(Time time) { put(std::int64_t{time.count()}); }

  template <class Enum>
    requires std::is_enum_v<Enum>
  void put(Enum value) {
    put(static_cast<std::uint64_t>(value));
  }

  void put(Address<const std::uint64_t> address) {
    put(fold_sign(address.value - std::exchange(last_address_, address.value)));
  }

  void put(double number) { append({std::bit_cast<std::array<char, sizeof number>>(number).data(), sizeof number}); }

  void put(const std::string& text) {
    if (text.size() > max_text_bytes) throw InvalidInput{"an event has a text of more than 64 KiB"};
    put(std::uint64_t{text.size()});
    append(text);
  }

  void put(const std::pair<std::string, std::string>& pair) { (*this)(pair.first, pair.second); }
  void put(const Holder& holder) { fields(holder, *this); }

  template <class Item>
  void put(const std::vector<Item>& list) {
    if (list.size() > max_list_length) throw InvalidInput{"an event has a list of more than 256 items"};
    put(std::uint64_t{list.size()});
    for (const Item& item : list) put(item);
  }

  std::string& room_;
  char* next_;
  char* end_;
  std::uint64_t last_address_;
};

}  // namespace tidemark::recording
