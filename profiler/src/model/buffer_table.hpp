#pragma once

#include <cstdint>

#include "tidemark/recording/heap_model.hpp"

#include "model/rules.hpp"
#include "model/slab_map.hpp"

namespace tidemark::recording {

/// The live buffers. An event on an unknown one is passed over, as its BufferChanged may have been dropped.
class BufferTable {
 public:
  void apply(const BufferChanged& changed);
  void apply(const BufferAccessed& accessed, Time now, bool on_host);
  void apply(const BufferReleased& released);
  void describe(const Describe& emit, Time now) const;

  void for_each(const auto& visit) const { buffers_.for_each(visit); }
  std::size_t memory_bytes() const noexcept { return buffers_.memory_bytes(); }

 private:
  static std::uint64_t id_of(const BufferRecord& buffer) { return buffer.state.id; }

  SlabMap<BufferRecord, id_of> buffers_;
};

}  // namespace tidemark::recording
