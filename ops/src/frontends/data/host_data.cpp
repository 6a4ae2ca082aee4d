#include "tidemark/ops/host_data.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "tidemark/call.hpp"
#include "tidemark/error.hpp"

#include "core/context.hpp"
#include "tensor/host_copy.hpp"

namespace tidemark::ops {
namespace {

const Call from_values_call{"ops.from_values", CallKind::api};
const Call constant_call{"ops.constant", CallKind::api};
const Call upload_call{"ops.upload_batch", CallKind::api};
const Call read_call{"ops.read_values", CallKind::api};
const Call store_call{"ops.to_stored", CallKind::api};

Layout layout_of(const char* op, const HostValues& values, const Dims& extents) {
  const Layout layout = Layout::dense(extents);
  if (std::cmp_equal(layout.size(), values.size)) return layout;
  throw InvalidInput{fmt::format("{}: {} values do not fill the extents {}", op, values.size, to_string(extents))};
}

const AnyBuffer& buffer_of(const Tensor& tensor) {
  if (const std::optional<AnyBuffer>& buffer = tensor.buffer()) return *buffer;
  throw InvalidInput{to_string(tensor) + " has no buffer for the host to read: clone it first"};
}

void gather(const Tensor& tensor, void* to, ElementType type, std::source_location where) {
  if (tensor.size() == 0) return;
  const Access<const std::byte> bytes = buffer_of(tensor).read_bytes(host, where);
  const View whole{const_cast<std::byte*>(bytes.data()), tensor.type()};
  detail::host_copy(whole.with_layout(tensor.layout(), tensor.offset()), {to, type, Layout::dense(tensor.extents())});
}

Stored with_shape(const AnyBuffer& buffer, const Layout& layout) {
  return {buffer, Stored::Shape{{layout.extents.begin(), layout.extents.end()},
                                {layout.strides.begin(), layout.strides.end()}}};
}

}  // namespace

Tensor from_values(const RuntimeRef& runtime, HostValues values, const Dims& extents, const BufferOptions& options) {
  return from_values(runtime, values, extents, values.type, options);
}

Tensor from_values(const RuntimeRef& runtime, HostValues values, const Dims& extents, ElementType type,
                   const BufferOptions& options) {
  const CallScope scope{from_values_call};
  const Layout layout = layout_of("from_values", values, extents);
  const AnyBuffer buffer = runtime.buffer(type, values.size, options);
  detail::host_copy({const_cast<void*>(values.data), values.type, layout},
                    {buffer.overwrite_bytes(host, options.where).data(), type, layout});
  return {buffer, extents};
}

Tensor constant(HostValues values, const Dims& extents, const Stream& stream) {
  const CallScope scope{constant_call};
  layout_of("constant", values, extents);
  const std::span bytes{static_cast<const std::byte*>(values.data), values.size * element_size(values.type)};
  return {Context::of(stream)->constants().get(values.type, bytes, stream), extents};
}

Tensor upload_batch(std::span<const Tensor> items, ElementType type, On stream, const BufferOptions& options) {
  const CallScope scope{upload_call};
  if (items.empty()) throw InvalidInput{"upload_batch: there are no tensors to take the extents from"};
  const Dims& each = items.front().extents();
  if (const auto odd = std::ranges::find_if(items, [&](const Tensor& item) { return item.extents() != each; });
      odd != items.end()) {
    throw InvalidInput{fmt::format("upload_batch: tensor {} is {}, and the first is {}", odd - items.begin(),
                                   to_string(*odd), to_string(items.front()))};
  }

  Dims extents{std::ssize(items)};
  for (const Index extent : each) extents.push_back(extent);
  Tensor batch = make_tensor(stream.stream, type, extents, options);
  {
    const Access<std::byte> bytes = buffer_of(batch).overwrite_bytes(host, stream.where);
    const std::size_t item_bytes = bytes.size() / items.size();
    for (std::size_t i = 0; i < items.size(); ++i) gather(items[i], bytes.data() + i * item_bytes, type, stream.where);
  }
  buffer_of(batch).prefetch(stream.stream);
  return batch;
}

void detail::read_values(const Tensor& tensor, void* to, ElementType type, std::source_location where) {
  const CallScope scope{read_call};
  gather(tensor, to, type, where);
}

void detail::require_one_element(const Tensor& tensor) {
  if (tensor.size() != 1)
    throw InvalidInput{fmt::format("item: {} does not have exactly one element", to_string(tensor))};
}

Stored to_stored(const Tensor& tensor) {
  const CallScope scope{store_call};
  const AnyBuffer& buffer = buffer_of(tensor);
  const auto size = static_cast<std::size_t>(tensor.size());
  if (tensor.layout().is_packed()) {
    return with_shape(buffer.view(size == 0 ? 0 : static_cast<std::size_t>(tensor.offset()), size), tensor.layout());
  }
  const AnyBuffer gathered =
      RuntimeRef{buffer}.buffer(tensor.type(), size, {.host_memory = MemoryKind::pageable, .in_workspace = false});
  gather(tensor, gathered.overwrite_bytes(host).data(), tensor.type(), std::source_location::current());
  return with_shape(gathered, Layout::dense(tensor.extents()));
}

Tensor to_tensor(const Stored& stored) {
  const std::optional<Stored::Shape>& shape = stored.shape();
  if (!shape) return stored.buffer();
  Tensor tensor{stored.buffer(), 0, Layout{Dims{shape->extents}, Dims{shape->strides}}};
  // Otherwise a record of a few bytes could pass for terabytes, by repeating one element.
  if (!tensor.layout().is_packed() || std::cmp_not_equal(tensor.size(), stored.buffer().size())) {
    throw InvalidInput{fmt::format("the stored shape {} with the strides {} does not account for its {} elements",
                                   to_string(tensor), to_string(tensor.strides()), stored.buffer().size())};
  }
  return tensor;
}

}  // namespace tidemark::ops
