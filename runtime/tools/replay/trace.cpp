#include "tools/replay/trace.hpp"

#include <utility>

#include "tidemark/error.hpp"

#include "tools/replay/log_reader.hpp"
#include "tools/replay/trace_builder.hpp"

namespace tidemark::replay {

Trace read_trace(const std::filesystem::path& path, const ReadOptions& options) {
  LogReader log{path, options};
  const LineReader& lines = log.lines();
  TraceBuilder builder;
  while (const std::optional<LogRow> row = log.next()) {
    try {
      builder.add(*row, lines.line_number());
    } catch (const InvalidInput& error) {
      lines.fail(error.what());
    }
    lines.require_room(builder.memory_bytes());
  }
  if (builder.is_empty()) lines.fail("the file ends without an allocate or free row");
  return std::move(builder).finish();
}

}  // namespace tidemark::replay
