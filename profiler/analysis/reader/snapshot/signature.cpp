#include <array>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>

#include "tidemark/error.hpp"
#include "tidemark/recording/snapshot_file.hpp"

#include "analysis/reader/snapshot/opcodes.hpp"

namespace tidemark::recording {
namespace {

struct LookAlike {
  std::string_view signature;
  const char* cause;
};

constexpr const char* old_protocol = "it is a pickle of protocol 0 or 1, and Tidemark reads 2 to 5";

constexpr auto look_alikes = std::to_array<LookAlike>({
    {"PK\x03\x04",
     "it is a zip archive, such as torch.save writes. A memory snapshot comes from torch.cuda.memory._dump_snapshot"},
    {"\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19",
     "it was written by torch.save. A memory snapshot comes from torch.cuda.memory._dump_snapshot"},
    {"\x1F\x8B", "it is compressed with gzip: unpack it first, with gunzip"},
    {"\xFD\x37zXZ", "it is compressed with xz: unpack it first, with unxz"},
    {"BZh9", "it is compressed with bzip2: unpack it first, with bunzip2"},
    {"(dp0\n", old_protocol},
    {"(lp0\n", old_protocol},
    {{"}q\0", 3}, old_protocol},
    {{"]q\0", 3}, old_protocol},
});

}  // namespace

bool is_snapshot_file(const std::filesystem::path& path) {
  // Reading from a pipe would take bytes that its reader needs.
  if (std::error_code missing; !std::filesystem::is_regular_file(path, missing)) return false;
  std::string start(16, '\0');
  std::ifstream{path, std::ios::binary}.read(start.data(), std::ssize(start));
  for (const LookAlike& other : look_alikes) {
    if (start.starts_with(other.signature)) throw InvalidInput{other.cause};
  }
  return start.front() == static_cast<char>(snapshot::Opcode::proto);
}

}  // namespace tidemark::recording
