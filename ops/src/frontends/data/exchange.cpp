#include "tidemark/ops/exchange.hpp"

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "tidemark/call.hpp"
#include "tidemark/error.hpp"
#include "tidemark/extension.hpp"
#include "tidemark/units.hpp"

#include "core/stream_queue.hpp"
#include "tensor/host_copy.hpp"
#include "tensor/imported_memory.hpp"

namespace tidemark::ops {
namespace {

const Call export_call{"ops.export_tensor", CallKind::api};
const Call import_call{"ops.import_tensor", CallKind::api};
const Call copy_in_call{"ops.copy_in", CallKind::api};

std::optional<int> gpu_of(const Stream& stream) {
  constexpr std::string_view prefix = "cuda:";
  const std::string& name = RuntimeRef{stream}.device().info().name;
  return name.starts_with(prefix) ? std::optional{std::stoi(name.substr(prefix.size()))} : std::nullopt;
}

/// Of a tensor that has elements, in memory that starts at `origin`.
std::byte* element_at(const void* origin, const Tensor& tensor, Index shift = 0) {
  return static_cast<std::byte*>(const_cast<void*>(origin)) +
         (tensor.offset() + shift) * static_cast<Index>(element_size(tensor.type()));
}

void require_reachable(const Tensor& wrapped, const Stream& stream, std::source_location where) {
  if (wrapped.size() == 0) return;
  const Layout& layout = wrapped.layout();
  tidemark::detail::require_locality(element_at(wrapped.wrapped(), wrapped, layout.lowest()),
                                     static_cast<std::size_t>(layout.span()) * element_size(wrapped.type()), stream,
                                     where);
}

[[noreturn]] void refuse_export(const Tensor& tensor, std::string_view why) {
  throw InvalidInput{fmt::format("{} cannot be exported: it {}", to_string(tensor), why)};
}

void check_export_of_wrapped(const Tensor& tensor, Place place, Sharing sharing, std::source_location where) {
  if (place.stream() == nullptr) refuse_export(tensor, "has no buffer for the host to read: clone it first");
  if (const detail::ImportedMemory* imported = detail::ImportedMemory::of(tensor)) {
    if (const auto why = imported->why_unusable(*place.stream(), sharing == Sharing::writable))
      refuse_export(tensor, *why);
  }
  require_reachable(tensor, *place.stream(), where);
}

Access<const std::byte> open_for_export(const Tensor& tensor, const AnyBuffer& buffer, Place place, Sharing sharing,
                                        std::source_location where) {
  if (const std::optional<Label> workspace = buffer.info().workspace) {
    refuse_export(tensor, fmt::format("is in the workspace {}, which will take its memory back: clone it outside",
                                      quote(workspace->text())));
  }
  if (sharing == Sharing::read_only) return buffer.read_bytes(place, where);
  return buffer.write_bytes(place, where).reinterpret<const std::byte>();
}

void follow_stream(const Stream& stream, StreamHandle earlier) {
  Device& device = RuntimeRef{stream}.device();
  if (device.capture_of(earlier) != device.capture_of(stream.handle())) {
    throw InvalidInput{"a tensor cannot be imported across the border of a graph capture: import it before or after"};
  }
  const EventHandle event = device.create_event();
  const auto destroy = [&](const EventHandle* owned) { device.destroy_event(*owned); };
  const std::unique_ptr<const EventHandle, decltype(destroy)> owner{&event, destroy};
  device.record(event, earlier);
  device.wait(stream.handle(), event);
}

}  // namespace

detail::Export detail::export_tensor(const Tensor& tensor, Place place, Sharing sharing, std::source_location where) {
  const CallScope scope{export_call};
  scope.describe([&](CallLine& line) { line.argument("tensor", to_string(tensor)); });
  const Stream* const stream = place.stream();
  const std::optional<int> gpu = stream != nullptr ? gpu_of(*stream) : std::nullopt;
  Export made{.elements = {nullptr, tensor.type(), tensor.layout(), gpu, sharing}, .tensor = tensor};
  if (tensor.size() == 0) return made;

  if (const std::optional<AnyBuffer>& buffer = tensor.buffer()) {
    const auto& access = made.access.emplace(open_for_export(tensor, *buffer, place, sharing, where));
    made.elements.data = element_at(access.data(), tensor);
  } else {
    check_export_of_wrapped(tensor, place, sharing, where);
    made.elements.data = element_at(tensor.wrapped(), tensor);
  }
  // A host device's memory passes for the CPU's, and those who use that know nothing of streams.
  if (stream != nullptr && !gpu) stream->synchronize();
  return made;
}

Tensor detail::import_tensor(const SharedElements& elements, const Stream& stream,
                             std::optional<StreamHandle> written_on, std::function<void()> give_back,
                             std::source_location where) {
  const CallScope scope{import_call};
  Tensor tensor = Tensor::wrap(elements.data, elements.type, elements.layout);
  scope.describe([&](CallLine& line) { line.argument("tensor", to_string(tensor)).argument("stream", stream.name()); });

  Device& device = RuntimeRef{stream}.device();
  if (elements.gpu && elements.gpu != gpu_of(stream)) {
    throw InvalidInput{fmt::format("{} is on cuda:{}, and cannot be imported for a stream of {}", to_string(tensor),
                                   *elements.gpu, device.info().name)};
  }
  if (!elements.gpu && tensor.size() != 0 && !device.locate(elements.data)) {
    throw InvalidInput{fmt::format("{} is in pageable memory, which {} cannot use: copy it in with copy_from_dlpack",
                                   to_string(tensor), device.info().name)};
  }
  require_reachable(tensor, stream, where);
  StreamQueue::of(stream);  // it refuses a bare stream, which might be gone when the import has to wait for it

  if (written_on && *written_on != stream.handle()) follow_stream(stream, *written_on);
  ImportedMemory::attach(std::make_shared<ImportedMemory>(stream, elements.sharing, std::move(give_back)), tensor);
  return tensor;
}

Tensor detail::copy_in(const SharedElements& elements, const RuntimeRef& runtime, const BufferOptions& options) {
  const CallScope scope{copy_in_call};
  const Tensor from = Tensor::wrap(elements.data, elements.type, elements.layout);
  scope.describe([&](CallLine& line) { line.argument("tensor", to_string(from)); });
  if (elements.gpu) {
    throw InvalidInput{fmt::format("{} is on cuda:{}, where the host cannot read it: use from_dlpack, and clone that",
                                   to_string(from), *elements.gpu)};
  }
  const Layout dense = Layout::dense(from.extents());
  const AnyBuffer buffer = runtime.buffer(from.type(), static_cast<std::size_t>(from.size()), options);
  if (from.size() != 0) {
    detail::host_copy({elements.data, from.type(), from.layout()},
                      {buffer.overwrite_bytes(host, options.where).data(), from.type(), dense});
  }
  return {buffer, from.extents()};
}

}  // namespace tidemark::ops
