#include "bindings/c/arguments.hpp"

#include <fmt/format.h>

namespace tidemark::c {
namespace {

/// No struct will ever be this large, so such a size was never set.
constexpr std::size_t max_struct_size = 4096;

static_assert(TIDEMARK_MEMORY_DEVICE == static_cast<int>(MemoryKind::device) &&
              TIDEMARK_MEMORY_PINNED == static_cast<int>(MemoryKind::pinned) &&
              TIDEMARK_MEMORY_WRITE_COMBINED == static_cast<int>(MemoryKind::write_combined) &&
              TIDEMARK_MEMORY_MANAGED == static_cast<int>(MemoryKind::managed) &&
              TIDEMARK_MEMORY_PAGEABLE == static_cast<int>(MemoryKind::pageable));

}  // namespace

void refuse_null(const char* name) { throw InvalidInput{fmt::format("{} is NULL", name)}; }

void check_struct_size(std::size_t size, const char* name) {
  if (size != 0 && size <= max_struct_size && size % sizeof(std::size_t) == 0) return;
  throw InvalidInput{fmt::format("{}: struct_size is {}; set it to the size of the struct", name, size)};
}

void check_zero_past(const void* options, std::size_t known, std::size_t size) {
  for (std::size_t offset = known; offset < size; ++offset) {
    if (static_cast<const unsigned char*>(options)[offset] == 0) continue;
    throw InvalidInput{fmt::format("options: byte {} is not zero, and belongs to no option that Tidemark {} knows",
                                   offset, tidemark_version())};
  }
}

std::optional<std::string> read_text(const char* text) {
  if (text == nullptr) return std::nullopt;
  return text;
}

std::optional<bool> read_switch(tidemark_switch value, const char* name) {
  if (value == TIDEMARK_DEFAULT) return std::nullopt;
  if (value == TIDEMARK_ON || value == TIDEMARK_OFF) return value == TIDEMARK_ON;
  throw InvalidInput{fmt::format("{}: {} is not TIDEMARK_DEFAULT, TIDEMARK_ON or TIDEMARK_OFF", name, value)};
}

MemoryKind read_kind(tidemark_memory_kind kind) {
  if (kind >= TIDEMARK_MEMORY_DEVICE && kind <= TIDEMARK_MEMORY_PAGEABLE) return static_cast<MemoryKind>(kind);
  throw InvalidInput{fmt::format("kind: {} is not a kind of memory", kind)};
}

}  // namespace tidemark::c
