#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "tidemark/api.hpp"

#include "base/rank.hpp"

// What `tidemark run`, its processes and the tools call things. A run has a folder in the socket folder:
//
//   launch.PID.XXXXXX/    the launcher's process id, and what makes the name unique
//     socket              where its processes report to it
//     PID.member          one for each that is running, holding its rank if it has one
//     NAME.taken          one for each name of a recording that is spoken for
namespace tidemark::run {

/// Holds the run's folder, in every process of the run.
inline constexpr const char* folder_variable = "TIDEMARK_RUN";

inline constexpr std::string_view folder_prefix = "launch.";
inline constexpr std::string_view socket_name = "socket";
inline constexpr std::string_view member_extension = ".member";

inline std::filesystem::path claim_of(const std::filesystem::path& folder, const std::filesystem::path& recording) {
  return folder / recording.filename().concat(".taken");
}

/// With the process's id in place of each %p.
std::string with_process_id(std::string name);

/// For "run.tidemark": that itself, "run.rank3.tidemark", and from the second `attempt` on "run.process2.tidemark" or
/// "run.rank3.process2.tidemark". A name with %p in it needs no rank.
TIDEMARK_API std::filesystem::path recording_name(const std::filesystem::path& asked, std::optional<Rank> rank,
                                                  std::size_t attempt);

}  // namespace tidemark::run
