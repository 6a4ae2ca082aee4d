#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "backends/cuda/cudnn.hpp"

namespace tidemark::ops::convolution {

/// An object of cuDNN's graph API: set its attributes, finalise it, and then read them. Copies share the object, and
/// it keeps alive the ones that it is linked to. Unless it says otherwise, a call that cuDNN refuses throws.
class BackendDescriptor {
 public:
  using Name = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  explicit BackendDescriptor(cudnnBackendDescriptorType_t kind) {
    check("cudnnBackendCreateDescriptor", cudnnBackendCreateDescriptor(kind, &state_->raw));
  }

  cudnnBackendDescriptor_t raw() const { return state_->raw; }

  BackendDescriptor& set_array(Name name, Type type, const void* values, std::size_t count) {
    check("cudnnBackendSetAttribute", cudnnBackendSetAttribute(raw(), name, type, static_cast<Index>(count), values));
    return *this;
  }
  template <class T>
  BackendDescriptor& set(Name name, Type type, const T& value) {
    return set_array(name, type, static_cast<const void*>(&value), 1);
  }
  BackendDescriptor& set(Name name, Index value) { return set(name, CUDNN_TYPE_INT64, value); }
  BackendDescriptor& set(Name name, const Dims& values) {
    return set_array(name, CUDNN_TYPE_INT64, values.begin(), values.size());
  }
  BackendDescriptor& link(Name name, std::span<const BackendDescriptor> others) {
    for (const BackendDescriptor& other : others) state_->linked.push_back(other.state_);
    return set_array(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, static_cast<void*>(raws(others).data()), others.size());
  }
  BackendDescriptor& link(Name name, const BackendDescriptor& other) { return link(name, {&other, 1}); }

  BackendDescriptor& finalize() {
    check("cudnnBackendFinalize", cudnnBackendFinalize(raw()));
    return *this;
  }
  /// False if cuDNN refuses, which is how it says that it does not support something.
  // NOLINTNEXTLINE(readability-make-member-function-const): it changes the object behind the handle
  bool try_finalize() { return cudnnBackendFinalize(raw()) == CUDNN_STATUS_SUCCESS; }

  /// The attribute's values, up to `most` of them.
  template <class T>
  std::vector<T> get(Name name, Type type, std::size_t most = 1) const {
    std::vector<T> values(most);
    values.resize(read(name, type, values.data(), most));
    return values;
  }
  /// The same for an attribute whose values are descriptors of that kind.
  std::vector<BackendDescriptor> get_linked(Name name, cudnnBackendDescriptorType_t kind, std::size_t most = 1) const {
    std::vector<BackendDescriptor> values;
    while (values.size() < most) values.emplace_back(kind).state_->linked.push_back(state_);
    const std::size_t count = read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, static_cast<void*>(raws(values).data()), most);
    while (values.size() > count) values.pop_back();
    return values;
  }

 private:
  struct State {
    State() = default;
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() {
      if (raw != nullptr) cudnnBackendDestroyDescriptor(raw);
    }

    cudnnBackendDescriptor_t raw = nullptr;
    std::vector<std::shared_ptr<State>> linked;
  };

  /// Not timed, as these calls take about as long as reading the clock.
  static void check(const char* call, cudnnStatus_t status) {
    if (status != CUDNN_STATUS_SUCCESS) [[unlikely]] {
      throw_failure(call, explain(status));
    }
  }

  static std::vector<cudnnBackendDescriptor_t> raws(std::span<const BackendDescriptor> descriptors) {
    std::vector<cudnnBackendDescriptor_t> all;
    for (const BackendDescriptor& each : descriptors) all.push_back(each.raw());
    return all;
  }

  std::size_t read(Name name, Type type, void* values, std::size_t most) const {
    Index count = 0;
    check("cudnnBackendGetAttribute",
          cudnnBackendGetAttribute(raw(), name, type, static_cast<Index>(most), &count, values));
    return std::min(static_cast<std::size_t>(count), most);
  }

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace tidemark::ops::convolution
