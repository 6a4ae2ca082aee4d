#pragma once

#include <optional>
#include <vector>

#include "ops/support/fixture.hpp"

namespace tidemark::test {

inline AnyBuffer buffer_of(const Tensor& tensor) {
  const std::optional<AnyBuffer>& buffer = tensor.buffer();
  if (!buffer) throw InvalidInput{"the tensor has no buffer"};
  return *buffer;
}

/// For tests that call a vendor's library themselves, to pin what it does. They run only on a GPU.
class DirectCallTest : public OpTest {
 public:
  /// The device's address of a dense tensor's buffer, until the next `after`.
  template <class T = void>
  T* address(const Tensor& tensor) {
    return reinterpret_cast<T*>(opened_.emplace_back(buffer_of(tensor).write_bytes(stream())).data());
  }

  /// Its values once the calls so far have run.
  std::vector<double> after(const Tensor& tensor) {
    opened_.clear();
    return values_of(tensor).data;
  }

 private:
  std::vector<Access<std::byte>> opened_;
};

}  // namespace tidemark::test
