#include <bit>

#include <fmt/format.h>

#include "tidemark/runtime_ref.hpp"

#include "api/internals.hpp"
#include "bindings/c/arguments.hpp"
#include "bindings/c/handles.hpp"
#include "bindings/c/status.hpp"

const tidemark::Stream& tidemark::from_c(const tidemark_stream* stream) { return c::required(stream, "stream").stream; }

using namespace tidemark;
using namespace tidemark::c;

tidemark_status tidemark_stream_create(tidemark_runtime* runtime, const char* name, tidemark_stream** stream) {
  return guarded([&] {
    tidemark_stream*& result = required(stream, "stream");
    result = new tidemark_stream{from_c(runtime).make_stream(name != nullptr ? name : "stream")};
  });
}

tidemark_status tidemark_stream_borrow(tidemark_runtime* runtime, void* native, const char* name,
                                       tidemark_stream** stream) {
  return guarded([&] {
    tidemark_stream*& result = required(stream, "stream");
    const auto handle = std::bit_cast<StreamHandle>(native);
    result = new tidemark_stream{from_c(runtime).borrow_stream(handle, name != nullptr ? name : "borrowed")};
  });
}

tidemark_status tidemark_stream_bare(tidemark_runtime* runtime, void* native, tidemark_stream** stream) {
  return guarded([&] {
    tidemark_stream*& result = required(stream, "stream");
    result = new tidemark_stream{from_c(runtime).bare_stream(std::bit_cast<StreamHandle>(native))};
  });
}

tidemark_status tidemark_stream_framework(tidemark_runtime* runtime, void* native, const char* name,
                                          tidemark_stream** stream) {
  return guarded([&] {
    tidemark_stream*& result = required(stream, "stream");
    const auto handle = std::bit_cast<StreamHandle>(native);
    result = new tidemark_stream{from_c(runtime).framework_stream(handle, name != nullptr ? name : "framework")};
  });
}

void tidemark_stream_destroy(tidemark_stream* stream) { delete stream; }

tidemark_status tidemark_stream_native(const tidemark_stream* stream, void** native) {
  return guarded([&] { required(native, "native") = std::bit_cast<void*>(from_c(stream).handle()); });
}

tidemark_status tidemark_stream_synchronize(const tidemark_stream* stream) {
  return guarded([&] { from_c(stream).synchronize(); });
}

tidemark_status tidemark_copy(void* to, const void* from, size_t bytes, const tidemark_stream* stream) {
  return guarded([&] {
    const Stream& queue = from_c(stream);
    if (bytes == 0) return;
    if (to == nullptr) refuse_null("to");
    if (from == nullptr) refuse_null("from");
    const RuntimeRef runtime{queue};
    for (const void* address : {static_cast<const void*>(to), from}) {
      if (detail::Internals::core(runtime)->residency.is_asleep(address)) {
        throw InvalidInput{fmt::format("the block at {} is asleep: wake it first", address)};
      }
    }
    runtime.device().copy(to, from, bytes, queue.handle());
  });
}
