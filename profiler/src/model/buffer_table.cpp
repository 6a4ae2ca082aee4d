#include "model/buffer_table.hpp"

#include <optional>

namespace tidemark::recording {

void BufferTable::apply(const BufferChanged& changed) {
  require_at_most(changed.bytes, max_heap_bytes, "bytes in a buffer");
  if (BufferRecord* const known = buffers_.find(changed.id)) {
    known->state = changed;
  } else {
    require_at_most(buffers_.size() + 1, max_buffers, "buffers");
    buffers_.add({.state = changed});
  }
}

void BufferTable::apply(const BufferAccessed& accessed, Time now, bool on_host) {
  const BufferRecord::Use use{.time = before(now, accessed.ago), .origin = accessed.origin};
  BufferRecord* const buffer = buffers_.find(accessed.id);
  if (buffer == nullptr) return;
  BufferRecord::Uses& uses = on_host ? buffer->last_on_host : buffer->last_on_device;
  (accessed.writes ? uses.write : uses.read) = use;
}

void BufferTable::apply(const BufferReleased& released) {
  if (buffers_.find(released.id) != nullptr) buffers_.erase(released.id);
}

void BufferTable::describe(const Describe& emit, Time now) const {
  for (const auto& [id, record] : buffers_.in_order()) {
    const BufferRecord& buffer = *record;
    const auto emit_use = [&](const std::optional<BufferRecord::Use>& use, bool writes) {
      if (use)
        emit(BufferAccessed{.id = id_of(buffer), .origin = use->origin, .writes = writes, .ago = now - use->time});
    };
    emit(buffer.state);
    for (const BufferRecord::Uses* uses : {&buffer.last_on_host, &buffer.last_on_device}) {
      emit_use(uses->read, false);
      emit_use(uses->write, true);
    }
  }
}

}  // namespace tidemark::recording
