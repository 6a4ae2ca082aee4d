// Each entry point of CUDA's runtime passes its own name to profilers, so its code loads the address of that name. The
// runtime's inner functions do not.

#include "inject/driver/static_runtime.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <string_view>

#include <unwind.h>

#include "inject/driver/host_memory.hpp"

namespace tidemark::inject {
namespace {

constexpr std::size_t max_runtime_frames = 8;
constexpr std::size_t max_entry_point_bytes = 1536;

Address function_around(Address address) {
  return reinterpret_cast<Address>(_Unwind_FindEnclosingFunction(reinterpret_cast<void*>(address)));
}

bool holds_an_api_name(Address address) {
  constexpr std::string_view prefix = "cuda";
  std::array<char, 48> bytes{};
  read_host_memory(address, std::as_writable_bytes(std::span{bytes}.first(bytes.size() - 1)));
  const std::string_view text{bytes.data()};
  return text.starts_with(prefix) && std::isupper(static_cast<unsigned char>(bytes[prefix.size()])) != 0 &&
         std::ranges::all_of(text, [](unsigned char one) { return std::isalnum(one) != 0 || one == '_'; });
}

bool is_in_an_entry_point(Address return_address) {
  /// x86-64's `lea register, [rip + displacement]`.
  struct [[gnu::packed]] LoadAddress {
    std::uint8_t rex, opcode, operands;
    std::int32_t displacement;
  };

  const Address start = function_around(return_address);
  std::array<std::byte, max_entry_point_bytes> code{};
  const std::size_t length = read_host_memory(start, code);
  for (std::size_t at = 0; at + sizeof(LoadAddress) <= length; ++at) {
    LoadAddress load{};
    std::memcpy(&load, &code[at], sizeof load);
    if ((load.rex & 0xFBU) != 0x48 || load.opcode != 0x8D || (load.operands & 0xC7U) != 0x05) continue;
    const Address next = start + at + sizeof load;
    if (function_around(next) != start) break;
    if (holds_an_api_name(next + static_cast<Address>(std::int64_t{load.displacement}))) return true;
  }
  return false;
}

}  // namespace

std::size_t static_runtime_frames(std::span<const std::uint64_t> returns) {
  const auto innermost = returns.first(std::min(returns.size(), max_runtime_frames));
  const auto entry = std::ranges::find_if(innermost, is_in_an_entry_point);
  return entry != innermost.end() ? static_cast<std::size_t>(entry - innermost.begin()) + 1 : 0;
}

}  // namespace tidemark::inject
