#pragma once

#include <cstdint>
#include <span>

#include "tidemark/recording/heap_model.hpp"

#include "model/dense_map.hpp"
#include "model/rules.hpp"

namespace tidemark::recording {

/// The live buffers. An event on an unknown one is passed over, as its BufferChanged may have been dropped.
class BufferTable {
 public:
  void apply(const BufferChanged& changed);
  void apply(const BufferAccessed& accessed, Time now, bool on_host);
  void apply(const BufferReleased& released);
  void describe(const Describe& emit, Time now) const;

  std::span<const BufferRecord> all() const noexcept { return buffers_.values(); }

 private:
  static std::uint64_t id_of(const BufferRecord& buffer) { return buffer.state.id; }

  DenseMap<BufferRecord, id_of> buffers_;
};

}  // namespace tidemark::recording
