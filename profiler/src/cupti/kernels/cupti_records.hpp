#pragma once

#include <optional>

#include <cupti.h>

#include "cupti/kernels/records.hpp"

namespace tidemark::kernels {

/// Nothing for a record of a kind that is not work.
std::optional<ActivityRecord> read_record(const CUpti_Activity& record);

}  // namespace tidemark::kernels
