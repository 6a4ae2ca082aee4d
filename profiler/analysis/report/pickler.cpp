#include "analysis/report/pickler.hpp"

#include <bit>

#include "tidemark/units.hpp"

namespace tidemark::command {

Pickler::Pickler(std::FILE* out) : out_{out} {
  put(Opcode::proto);
  put(4, 1);
}

void Pickler::put(std::uint64_t number, unsigned bytes) {
  for (; bytes > 0; --bytes, number >>= 8) std::fputc(static_cast<std::uint8_t>(number), out_);
}

void Pickler::write(std::uint64_t number) {
  if (number <= UINT8_MAX) {
    put(Opcode::binint1);
    put(number, 1);
    return;
  }
  // With room for a sign bit.
  const auto bytes = static_cast<unsigned>(std::bit_width(number) / 8) + 1;
  put(Opcode::long1);
  put(bytes, 1);
  put(number, bytes);
}

void Pickler::write(std::string_view text) {
  if (const auto known = texts_.find(text); known != texts_.end()) {
    write(known->second);
    return;
  }
  const std::string shown = printable(text);
  put(Opcode::binunicode);
  put(shown.size(), 4);
  std::fwrite(shown.data(), 1, shown.size(), out_);
  texts_.emplace(text, remember());
}

void Pickler::write(Memo earlier) {
  const auto index = static_cast<std::uint32_t>(earlier);
  put(index <= UINT8_MAX ? Opcode::binget : Opcode::long_binget);
  put(index, index <= UINT8_MAX ? 1 : 4);
}

void Pickler::write_pair(std::uint64_t first, std::uint64_t second) {
  write(first);
  write(second);
  put(Opcode::tuple2);
}

Pickler::Memo Pickler::remember() {
  put(Opcode::memoize);
  return Memo{memo_size_++};
}

}  // namespace tidemark::command
