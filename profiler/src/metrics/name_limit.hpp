#pragma once

#include "tidemark/memory_stats.hpp"

namespace tidemark {

/// Puts the names of a report's caches and ops, and the labels of its samples, as they are to be published: printable,
/// and no more than 256 different ones for each label. Later ones all become "(too many names)".
///
/// The count is over the life of the process, as Prometheus goes on paying for a series after its workspace has gone.
void limit_names(MemoryReport& report);

}  // namespace tidemark
