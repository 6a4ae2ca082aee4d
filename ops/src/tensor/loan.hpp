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
class Loan {
 public:
  Loan(const Stream& stream, Sharing sharing, std::function<void()> give_back)
      : stream_{stream}, sharing_{sharing}, give_back_{std::move(give_back)} {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  /// Waits for the stream, as the lender may reuse the memory as soon as it has it back.
  ~Loan();

  /// The tensor wraps the memory, and from now on it and its views keep the loan alive.
  static void attach(std::shared_ptr<const Loan> loan, Tensor& tensor) { tensor.loan_ = std::move(loan); }
  /// Null unless the tensor was imported.
  static const Loan* of(const Tensor& tensor) { return tensor.loan_.get(); }

  /// What is wrong with such a use, to follow the tensor's name; or nothing.
  std::optional<std::string> objection(const Stream& stream, bool writes) const;

 private:
  BirthProcess birth_;
  Stream stream_;
  Sharing sharing_;
  std::function<void()> give_back_;
};

}  // namespace tidemark::ops::detail
