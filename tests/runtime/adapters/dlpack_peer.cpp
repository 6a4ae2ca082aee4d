// A tensor behind C functions, so that Python can exchange it with real frameworks. dlpack_peer.py loads this.

#include <cstdint>
#include <exception>
#include <memory>
#include <string>

#include "tidemark/ops/convert.hpp"
#include "tidemark/ops/dlpack.hpp"
#include "tidemark/ops/elementwise.hpp"
#include "tidemark/runtime.hpp"

namespace {

namespace ops = tidemark::ops;

struct Peer {
  explicit Peer(const char* device) : runtime{{.device = device}} {}

  tidemark::Runtime runtime;
  tidemark::Stream stream = runtime.make_stream("peer");
  ops::Tensor tensor;
};

/// Null, or what `work` threw.
const char* attempt(const auto& work) {
  thread_local std::string failure;
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    failure = error.what();
    return failure.c_str();
  }
}

}  // namespace

#define PEER_API extern "C" [[gnu::visibility("default")]]

PEER_API const char* peer_open(const char* device, void** peer, tidemark::StreamHandle* stream) {
  return attempt([&] {
    auto made = std::make_unique<Peer>(device);
    *stream = made->stream.handle();
    *peer = made.release();
  });
}

PEER_API const char* peer_close(void* peer) {
  return attempt([&] { delete static_cast<Peer*>(peer); });
}

PEER_API const char* peer_import(void* peer, DLManagedTensorVersioned* managed, bool copy) {
  return attempt([&] {
    Peer& it = *static_cast<Peer*>(peer);
    it.tensor = copy ? ops::copy_from_dlpack(ops::DlpackTensor{managed}, it.runtime)
                     : ops::from_dlpack(ops::DlpackTensor{managed}, it.stream);
  });
}

PEER_API const char* peer_export(void* peer, tidemark::StreamHandle stream, ops::Sharing sharing,
                                 DLManagedTensorVersioned** managed) {
  return attempt([&] {
    Peer& it = *static_cast<Peer*>(peer);
    *managed = ops::to_dlpack(it.tensor, it.runtime.stream_for(stream), sharing).release();
  });
}

PEER_API const char* peer_double(void* peer) {
  return attempt([&] {
    const Peer& it = *static_cast<Peer*>(peer);
    ops::multiply(it.tensor, 2, it.tensor, it.stream);
  });
}

PEER_API const char* peer_clone(void* peer) {
  return attempt([&] {
    Peer& it = *static_cast<Peer*>(peer);
    it.tensor = ops::clone(it.tensor, it.stream);
  });
}
