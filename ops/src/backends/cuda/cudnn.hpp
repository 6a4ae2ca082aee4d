#pragma once

#include <array>
#include <memory>
#include <utility>

#include <cudnn.h>

#include "backends/cuda/vendor.hpp"
#include "tensor/view.hpp"

// Our types in cuDNN's terms.
namespace tidemark::ops {

template <>
Failure explain(cudnnStatus_t status);

namespace dnn {

cudnnDataType_t data_type(ElementType type);
/// 16-bit data is computed in f32.
inline cudnnDataType_t compute_type(ElementType type) {
  return type == ElementType::f64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

/// The front end has seen to it that they fit. Ones follow them, as cuDNN wants at least four axes.
std::array<int, max_rank> as_ints(const Dims& dims);

/// A factor or a value, which cuDNN reads as a double for f64 data and as a float for any other.
class Scalar {
 public:
  Scalar(double value, const View& data)
      : wide_{value}, narrow_{static_cast<float>(value)}, is_wide_{data.type == ElementType::f64} {}

  operator const void*() const { return is_wide_ ? static_cast<const void*>(&wide_) : &narrow_; }

 private:
  double wide_;
  float narrow_;
  bool is_wide_;
};

/// It is shared, so that a cache can drop one that is still in use. A call needs it only until it returns.
template <class Handle>
class Descriptor {
 public:
  template <class Destroy>
  Descriptor(Handle handle, Destroy destroy) : owner_{handle, destroy} {}
  explicit Descriptor(std::shared_ptr<void> owner) : owner_{std::move(owner)} {}

  operator Handle() const { return static_cast<Handle>(owner_.get()); }
  const std::shared_ptr<void>& owner() const { return owner_; }

 private:
  std::shared_ptr<void> owner_;
};

template <Literal name, class Handle>
Descriptor<Handle> create_descriptor(cudnnStatus_t (*create)(Handle*), cudnnStatus_t (*destroy)(Handle)) {
  Handle handle{};
  vendor_call<name>([&] { return create(&handle); });
  return {handle, destroy};
}

}  // namespace dnn
}  // namespace tidemark::ops

/// A new descriptor of the kind that cuDNN calls so, such as Tensor.
#define TIDEMARK_DESCRIPTOR(Kind)                                                                          \
  ::tidemark::ops::dnn::create_descriptor<"cudnnCreate" #Kind "Descriptor">(cudnnCreate##Kind##Descriptor, \
                                                                            cudnnDestroy##Kind##Descriptor)
