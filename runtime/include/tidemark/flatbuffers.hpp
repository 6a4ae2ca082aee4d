#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <flatbuffers/flatbuffers.h>

#include "tidemark/record_generated.h"
#include "tidemark/serialization.hpp"

// Buffers inside the caller's own FlatBuffer, where a record is a nested FlatBuffer and so keeps its checksum:
//
//     include "tidemark/record.fbs";
//     table Checkpoint { weights: [ubyte] (nested_flatbuffer: "tidemark.schema.Record"); }
//
// Link tidemark::flatbuffers to use this header.
namespace tidemark {

using NestedRecord = flatbuffers::Vector<std::uint8_t>;

/// Adds a record, for a field of a table that has not been started yet. Throws InvalidInput, and leaves the builder as
/// it was, if that would take it past the limit of a FlatBuffer.
inline flatbuffers::Offset<NestedRecord> serialize(const Stored& stored, flatbuffers::FlatBufferBuilder& builder) {
  constexpr std::size_t alignment = alignof(std::uint64_t);
  const std::size_t used = builder.GetSize() + alignment + sizeof(flatbuffers::uoffset_t);
  const std::vector<std::byte> record = serialize(stored, max_record_bytes - std::min(used, max_record_bytes));
  builder.ForceVectorAlignment(record.size(), 1, alignment);
  return builder.CreateVector(reinterpret_cast<const std::uint8_t*>(record.data()), record.size());
}

/// Reads such a field, and verifies it as any record. Verifying the FlatBuffer around it is the caller's part.
inline Stored deserialize(const RuntimeRef& runtime, const NestedRecord* record,
                          const LoadOptions& options = {.buffer = TIDEMARK_DETAIL_HERE}) {
  if (record == nullptr) throw InvalidInput{"the field that should hold a record is absent"};
  return deserialize(runtime, std::as_bytes(std::span{record->data(), record->size()}), options);
}

}  // namespace tidemark
