#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "tidemark/fork.hpp"
#include "tidemark/ops/exchange.hpp"

namespace tidemark::ops::detail {

/// Memory imported from another library, shared by the tensors that view it. Its uses are not tracked, so only one
/// stream may use it.
class ImportedMemory {
 public:
  ImportedMemory(const Stream& stream, Sharing sharing, std::function<void()> give_back)
      : stream_{stream}, sharing_{sharing}, give_back_{std::move(give_back)} {}
  ImportedMemory(const ImportedMemory&) = delete;
  ImportedMemory& operator=(const ImportedMemory&) = delete;
  /// Waits for the stream before it gives the memory back, as the other library may reuse it at once.
  ~ImportedMemory();

  /// Attaches this to a tensor that wraps the memory. The tensor and its views then keep the import alive.
  static void attach(std::shared_ptr<const ImportedMemory> imported, Tensor& tensor) {
    tensor.imported_ = std::move(imported);
  }
  /// Null unless the tensor was imported.
  static const ImportedMemory* of(const Tensor& tensor) { return tensor.imported_.get(); }

  /// Why such a use is not allowed, as text to follow the tensor's name. Nothing if it is allowed.
  std::optional<std::string> why_unusable(const Stream& stream, bool writes) const;

 private:
  BirthProcess birth_;
  Stream stream_;
  Sharing sharing_;
  std::function<void()> give_back_;
};

}  // namespace tidemark::ops::detail
