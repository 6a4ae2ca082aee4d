#include "base/run_names.hpp"

#include <fmt/format.h>
#include <unistd.h>

namespace tidemark::run {

std::string with_process_id(std::string name) {
  const std::string id = std::to_string(getpid());
  for (std::size_t at = name.find("%p"); at != std::string::npos; at = name.find("%p", at)) name.replace(at, 2, id);
  return name;
}

std::filesystem::path recording_name(const std::filesystem::path& asked, std::optional<Rank> rank,
                                     std::size_t attempt) {
  const std::filesystem::path own = with_process_id(asked.filename());
  std::string name = own.stem();
  if (rank && !rank->is_alone() && own == asked.filename()) name += fmt::format(".rank{}", rank->number);
  if (attempt > 1) name += fmt::format(".process{}", attempt);
  return asked.parent_path() / (name + own.extension().native());
}

}  // namespace tidemark::run
