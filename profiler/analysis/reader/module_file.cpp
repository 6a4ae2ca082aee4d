#include "analysis/reader/module_file.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <span>
#include <string_view>

#include <elf.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

namespace tidemark::recording {
namespace {

bool read_into(std::ifstream& file, std::uint64_t offset, auto& record) {
  return file.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&record), sizeof record).good();
}

std::string build_id_in(std::ifstream& file, const Elf64_Phdr& notes) {
  constexpr std::uint64_t max_note_bytes = 4096;
  const std::uint64_t mask = notes.p_align == 8 ? 7 : 3;
  struct {
    Elf64_Nhdr header;
    std::array<char, sizeof ELF_NOTE_GNU> owner;
  } note{};
  std::array<unsigned char, 64> id{};

  for (std::uint64_t at = 0;
       at < std::min(notes.p_filesz, max_note_bytes) && read_into(file, notes.p_offset + at, note);) {
    const std::uint64_t contents = (at + sizeof note.header + note.header.n_namesz + mask) & ~mask;
    const bool is_id = note.header.n_type == NT_GNU_BUILD_ID && note.owner == std::to_array(ELF_NOTE_GNU);
    if (is_id && note.header.n_descsz <= id.size() && read_into(file, notes.p_offset + contents, id)) {
      return fmt::format("{:02x}", fmt::join(std::span{id}.first(note.header.n_descsz), ""));
    }
    at = (contents + note.header.n_descsz + mask) & ~mask;
  }
  return {};
}

}  // namespace

std::optional<ModuleFile> inspect_module(const std::string& path) {
  struct stat status{};
  // The kernel's own files, some of which act when they are read, all claim to be empty or a page long.
  constexpr off_t page_bytes = 4096;
  if (!path.starts_with('/') || path.find('\0') != std::string::npos || stat(path.c_str(), &status) != 0 ||
      !S_ISREG(status.st_mode) || status.st_size <= page_bytes) {
    return std::nullopt;
  }

  std::ifstream file{path, std::ios::binary};
  Elf64_Ehdr header{};
  if (!read_into(file, 0, header) ||
      std::string_view{reinterpret_cast<const char*>(header.e_ident), SELFMAG} != ELFMAG ||
      header.e_ident[EI_CLASS] != ELFCLASS64) {
    return std::nullopt;
  }

  ModuleFile found{.modified_at = std::chrono::seconds{status.st_mtime}};
  for (std::uint64_t index = 0; index < header.e_phnum && found.build_id.empty(); ++index) {
    Elf64_Phdr segment{};
    if (!read_into(file, header.e_phoff + (index * sizeof segment), segment)) return std::nullopt;
    if (segment.p_type == PT_NOTE) found.build_id = build_id_in(file, segment);
  }
  return found;
}

std::vector<std::uint64_t> function_starts(const std::string& path) {
  std::ifstream file{path, std::ios::binary};
  Elf64_Ehdr header{};
  std::vector<std::uint64_t> starts;
  if (!read_into(file, 0, header)) return starts;
  Elf64_Shdr table{};
  for (std::uint64_t index = 0;
       index < header.e_shnum && read_into(file, header.e_shoff + (index * sizeof table), table); ++index) {
    if (table.sh_type != SHT_SYMTAB && table.sh_type != SHT_DYNSYM) continue;
    file.seekg(static_cast<std::streamoff>(table.sh_offset));
    Elf64_Sym symbol{};
    for (std::uint64_t left = table.sh_size / sizeof symbol;
         left > 0 && file.read(reinterpret_cast<char*>(&symbol), sizeof symbol); --left) {
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) starts.push_back(symbol.st_value);
    }
  }
  std::ranges::sort(starts);
  return starts;
}

}  // namespace tidemark::recording
