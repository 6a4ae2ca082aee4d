#include "tidemark/detours.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <limits>
#include <mutex>
#include <system_error>
#include <utility>

#include <fmt/format.h>
#include <sys/mman.h>

#include "tidemark/error.hpp"

#include "hooks/prologue.hpp"

namespace tidemark::hooks {
namespace {

constexpr std::size_t page_bytes = 4096;
constexpr std::uint8_t near_jump_opcode = 0xe9;
constexpr std::size_t near_jump_bytes = 5;
/// A far jump to the replacement, then the function's first instructions, then a far jump to the rest of it.
constexpr std::size_t slot_bytes = 64;

std::intptr_t address_of(const void* pointer) { return reinterpret_cast<std::intptr_t>(pointer); }

/// The page at each end of every gap in the address space.
std::vector<std::intptr_t> unmapped_pages() {
  std::vector<std::intptr_t> pages;
  std::ifstream maps{"/proc/self/maps"};
  std::intptr_t gap_begin = 0;
  char dash = 0;
  for (std::intptr_t begin = 0, end = 0; maps >> std::hex >> begin >> dash >> end; gap_begin = end) {
    if (begin > gap_begin) pages.insert(pages.end(), {gap_begin, begin - std::intptr_t{page_bytes}});
    maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return pages;
}

std::span<std::uint8_t> map_page_near(const void* code) {
  std::vector<std::intptr_t> pages = unmapped_pages();
  std::ranges::sort(pages, {}, [code](std::intptr_t page) { return std::abs(page - address_of(code)); });
  // Another thread may take a gap first.
  for (const std::intptr_t page : pages) {
    void* mapped = mmap(reinterpret_cast<void*>(page), page_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (mapped != MAP_FAILED) return {static_cast<std::uint8_t*>(mapped), page_bytes};
  }
  throw SystemError{"no page can be mapped for trampolines"};
}

void protect(const void* begin, std::size_t bytes, int access) {
  const std::size_t offset = static_cast<std::size_t>(address_of(begin)) % page_bytes;
  if (mprotect(reinterpret_cast<void*>(address_of(begin) - static_cast<std::intptr_t>(offset)), offset + bytes,
               access) != 0) {
    throw SystemError{"code cannot be changed in this process: " + std::generic_category().message(errno)};
  }
}

void store_displacement(std::uint8_t* place, std::intptr_t distance) {
  if (!std::in_range<std::int32_t>(distance)) throw SystemError{"there is no room for trampolines within 2 GiB"};
  const auto displacement = static_cast<std::int32_t>(distance);
  std::memcpy(place, &displacement, sizeof displacement);
}

/// Returns the end of what it has written.
std::uint8_t* write_far_jump(std::uint8_t* place, const void* target) {
  constexpr std::array<std::uint8_t, 6> jump_through_next_word{0xff, 0x25, 0, 0, 0, 0};
  place = std::ranges::copy(jump_through_next_word, place).out;
  std::memcpy(place, static_cast<const void*>(&target), sizeof target);
  return place + sizeof target;
}

void move_instruction(MovableInstruction instruction, const std::uint8_t* from, std::uint8_t* to) {
  std::memcpy(to, from, instruction.length);
  if (instruction.displacement_at == 0) return;
  std::int32_t displacement = 0;
  std::memcpy(&displacement, from + instruction.displacement_at, sizeof displacement);
  store_displacement(to + instruction.displacement_at, displacement + (address_of(from) - address_of(to)));
}

/// With one store, so that a thread which enters the function finds all of the jump or none of it.
void write_near_jump(std::uint8_t* place, const std::uint8_t* target) {
  std::array<std::uint8_t, sizeof(std::uint64_t)> bytes{};
  std::memcpy(bytes.data(), place, bytes.size());
  bytes[0] = near_jump_opcode;
  store_displacement(&bytes[1], address_of(target) - address_of(place + near_jump_bytes));

  protect(place, bytes.size(), PROT_READ | PROT_WRITE | PROT_EXEC);
  std::memcpy(place, bytes.data(), bytes.size());
  protect(place, bytes.size(), PROT_READ | PROT_EXEC);
}

}  // namespace

void* Detours::add(std::string_view name, void* function, void* replacement) {
  if (pages_.empty() || used_ == page_bytes) {
    pages_.push_back(map_page_near(function));
    used_ = 0;
  }
  std::uint8_t* const slot = &pages_.back()[used_];
  std::uint8_t* const trampoline = write_far_jump(slot, replacement);

  auto* const code = static_cast<std::uint8_t*>(function);
  std::size_t moved = 0;
  while (moved < near_jump_bytes) {
    const std::optional<MovableInstruction> instruction = decode_prologue_instruction(code + moved);
    if (!instruction) throw SystemError{fmt::format("{} begins with an instruction that cannot be moved", name)};
    move_instruction(*instruction, code + moved, trampoline + moved);
    moved += instruction->length;
  }
  write_far_jump(trampoline + moved, code + moved);

  jumps_.push_back({code, slot});
  used_ += slot_bytes;
  return trampoline;
}

void Detours::apply() {
  if (jumps_.empty()) return;
  // Another set may be for the same pages, and would take away the right to write them.
  static constinit std::mutex writing;
  const std::scoped_lock lock{writing};
  for (const std::span<std::uint8_t> page : pages_) protect(page.data(), page.size(), PROT_READ | PROT_EXEC);
  for (const auto& [from, to] : jumps_) write_near_jump(from, to);
}

}  // namespace tidemark::hooks
