#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "tidemark/fork.hpp"
#include "tidemark/ops/exchange.hpp"

namespace tidemark::ops::detail {

/// Another library's memory, which the tensors over it share. Nothing records who uses it, so only one stream may.
class ImportedMemory {
 public:
  ImportedMemory(const Stream& stream, Sharing sharing, std::function<void()> give_back)
      : stream_{stream}, sharing_{sharing}, give_back_{std::move(give_back)} {}
  ImportedMemory(const ImportedMemory&) = delete;
  ImportedMemory& operator=(const ImportedMemory&) = delete;
  /// Waits for the stream, as the lender may reuse the memory as soon as it has it back.
  ~ImportedMemory();

  /// The tensor wraps the memory, and from now on it and its views keep the loan alive.
  static void attach(std::shared_ptr<const ImportedMemory> imported, Tensor& tensor) {
    tensor.imported_ = std::move(imported);
  }
  /// Null unless the tensor was imported.
  static const ImportedMemory* of(const Tensor& tensor) { return tensor.imported_.get(); }

  /// What is wrong with such a use, to follow the tensor's name; or nothing.
  std::optional<std::string> why_unusable(const Stream& stream, bool writes) const;

 private:
  BirthProcess birth_;
  Stream stream_;
  Sharing sharing_;
  std::function<void()> give_back_;
};

}  // namespace tidemark::ops::detail
