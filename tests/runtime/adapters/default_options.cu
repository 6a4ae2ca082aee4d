// nvcc must accept calls that leave their options out. It aborts on a default argument of `{}` that names a line.

#include "tidemark/compressed_buffer.hpp"
#include "tidemark/ops.hpp"
#include "tidemark/runtime.hpp"
#include "tidemark/serialization.hpp"

namespace tidemark::test {

void leave_options_out(Runtime& runtime, const Stream& stream, Codec codec) {
  const Allocation block = runtime.allocate(4, stream);
  runtime.free_raw(runtime.allocate_raw(4, stream));
  runtime.free_raw(runtime.allocate_raw(4, stream.handle()), stream.handle());
  const AnyBuffer buffer = decompress(compress(runtime.buffer<float>(4).like(), codec));
  const Stored stored = load(runtime, "file");
  const ops::Tensor tensor = ops::make_tensor(runtime, buffer.type(), {4});
}

}  // namespace tidemark::test
