#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "analysis/reader/snapshot/opcodes.hpp"

namespace tidemark::command {

/// Writes plain data as a pickle of protocol 4, with only the instructions that memory_viz's JavaScript knows. Errors
/// in writing are left on the stream.
class Pickler {
 public:
  /// Names a value that has been written, so that it can be shared.
  enum class Memo : std::uint32_t {};

  explicit Pickler(std::FILE* out);
  /// After the one outermost value.
  void finish() { put(Opcode::stop); }

  void write(std::uint64_t number);
  /// Python refuses invalid UTF-8, so the text is made `printable`. Each is written once.
  void write(std::string_view text);
  void write(Memo earlier);
  void write_bool(bool value) { put(value ? Opcode::newtrue : Opcode::newfalse); }
  void write_pair(std::uint64_t first, std::uint64_t second);
  /// Of the value that has just been written.
  Memo remember();

  /// `write_fields` calls `field`, or writes keys and values in turn.
  void write_dict(const auto& write_fields) {
    put(Opcode::empty_dict);
    put(Opcode::mark);
    write_fields();
    put(Opcode::setitems);
  }
  void field(std::string_view key, const auto& value) {
    write(key);
    write(value);
  }

  /// A list is begun, and then each item is written and appended.
  void begin_list() { put(Opcode::empty_list); }
  void append() { put(Opcode::append); }
  void write_list(const auto& items, const auto& write_item) {
    begin_list();
    for (const auto& item : items) {
      write_item(item);
      append();
    }
  }

 private:
  using Opcode = recording::snapshot::Opcode;

  void put(Opcode opcode) { put(static_cast<std::uint8_t>(opcode), 1); }
  /// The lowest byte first.
  void put(std::uint64_t number, unsigned bytes);

  std::FILE* out_;
  std::uint32_t memo_size_ = 0;
  std::map<std::string, Memo, std::less<>> texts_;
};

}  // namespace tidemark::command
