#include "recorder/modules.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <functional>
#include <limits>
#include <span>
#include <string_view>

#include <fmt/format.h>
#include <link.h>

#include "base/hash.hpp"
#include "base/locks.hpp"
#include "base/text.hpp"

namespace tidemark::events {
namespace {

/// The names of template functions can run to pages.
constexpr std::size_t max_name_bytes = 1024;

std::span<const ElfW(Phdr)> segments_of(const dl_phdr_info& module) { return {module.dlpi_phdr, module.dlpi_phnum}; }

/// The module's bytes from `address` to the end of their segment. Empty if they are not its own.
std::string_view bytes_from(const dl_phdr_info& module, std::uint64_t address) {
  for (const auto& segment : segments_of(module)) {
    const std::uint64_t offset = address - (module.dlpi_addr + segment.p_vaddr);
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_R) == 0 || offset >= segment.p_memsz) continue;
    return {reinterpret_cast<const char*>(address), segment.p_memsz - offset};
  }
  return {};
}

/// Visits the module that has `address`, if there is one. It cannot be unloaded meanwhile.
void with_module(std::uint64_t address, const std::function<void(const dl_phdr_info&)>& visit) {
  auto try_module = [&](const dl_phdr_info& module) {
    const bool found = !bytes_from(module, address).empty();
    if (found) visit(module);
    return found;
  };
  // This keeps a fork out, whose child would inherit the loader's lock without its holder.
  const std::scoped_lock lock{table_mutex};
  dl_iterate_phdr([](dl_phdr_info* module, std::size_t /*size*/,
                     void* call) -> int { return (*static_cast<decltype(try_module)*>(call))(*module); },
                  &try_module);
}

std::string hexadecimal(std::string_view bytes) {
  std::string digits;
  for (const char byte : bytes) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return digits;
}

/// Empty if it has none.
std::string build_id_of(const dl_phdr_info& module) {
  for (const auto& segment : segments_of(module)) {
    if (segment.p_type != PT_NOTE) continue;
    const std::size_t step = std::max<std::size_t>(segment.p_align, 4);
    const auto padded = [step](std::size_t bytes) { return (bytes + step - 1) / step * step; };
    std::string_view payloads = bytes_from(module, module.dlpi_addr + segment.p_vaddr).substr(0, segment.p_memsz);
    for (ElfW(Nhdr) payload{}; payloads.size() >= sizeof payload;) {
      std::memcpy(&payload, payloads.data(), sizeof payload);
      const std::size_t start = padded(sizeof payload + payload.n_namesz);
      if (start + payload.n_descsz > payloads.size()) break;
      if (payload.n_type == NT_GNU_BUILD_ID && payloads.substr(sizeof payload).starts_with("GNU")) {
        return hexadecimal(payloads.substr(start, payload.n_descsz));
      }
      payloads.remove_prefix(std::min(start + padded(payload.n_descsz), payloads.size()));
    }
  }
  return {};
}

}  // namespace

std::optional<recording::Module> module_at(std::uint64_t address) {
  std::optional<recording::Module> found;
  with_module(address, [&](const dl_phdr_info& module) {
    found = {.path = module.dlpi_name,
             .build_id = build_id_of(module),
             .bias = module.dlpi_addr,
             .begin = std::numeric_limits<std::uint64_t>::max()};
    for (const auto& segment : segments_of(module)) {
      if (segment.p_type != PT_LOAD) continue;
      found->begin = std::min(found->begin, module.dlpi_addr + segment.p_vaddr);
      found->end = std::max(found->end, module.dlpi_addr + segment.p_vaddr + segment.p_memsz);
    }
  });
  if (!found) return found;

  // The loader has no name for the executable.
  std::error_code error;
  const auto path = std::filesystem::canonical(found->path.empty() ? "/proc/self/exe" : found->path, error);
  if (!error) found->path = path;
  return found;
}

CallSite read_call_site(std::source_location where) {
  // A source_location is a pointer to two pointers and two numbers, all of which lie in its module.
  constexpr std::size_t record_bytes = 2 * sizeof(char*) + 2 * sizeof(std::uint32_t);
  CallSite site;
  with_module(word_of(where), [&](const dl_phdr_info& module) {
    const auto text_at = [&](const char* start) {
      const std::string_view rest = bytes_from(module, word_of(start));
      return std::string{cut(rest.substr(0, rest.find('\0')), max_name_bytes)};
    };
    if (bytes_from(module, word_of(where)).size() < record_bytes) return;
    site = {text_at(where.file_name()), where.line(), text_at(where.function_name())};
  });
  return site.file.empty() ? CallSite{} : site;
}

}  // namespace tidemark::events
