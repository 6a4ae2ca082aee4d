#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "tidemark/ops/convert.hpp"
#include "tidemark/ops/host_data.hpp"
#include "tidemark/ops/settings.hpp"
#include "tidemark/runtime.hpp"

#include "ops/support/values.hpp"

namespace tidemark::test {

using ops::Dims;
using ops::Index;
using ops::Tensor;
using Tensors = std::vector<Tensor>;

inline constexpr std::array floating{ElementType::f64, ElementType::f32, ElementType::f16, ElementType::bf16};
inline constexpr std::array wide_floating{ElementType::f64, ElementType::f32};

/// How a tensor lies in its buffer.
enum class Arrangement : std::uint8_t {
  c,
  fortran,
  block,     ///< inside a larger tensor in C order, at an odd offset
  gaps,      ///< the same, and only every other element along the last axis
  reversed,  ///< every stride is negative
};
inline constexpr std::array arrangements{Arrangement::c, Arrangement::fortran, Arrangement::block, Arrangement::gaps,
                                         Arrangement::reversed};

/// Runs on the device that its parameter names, and skips where that is a GPU and there is none.
class OpTest : public testing::TestWithParam<std::string> {
 public:
  /// Some ops on some inputs. It returns what is to be compared, which may be inputs that it has changed.
  using Program = std::function<Tensors(const Tensors& inputs, const Stream& stream)>;

  Runtime& runtime() { return *runtime_; }
  const Stream& stream() const { return streams_.front(); }
  bool on_gpu() const { return GetParam().starts_with("cuda"); }

  Tensor make(const Values& values, ElementType type = ElementType::f32, Arrangement arrangement = Arrangement::c);
  /// How many operands `work` has had copied.
  std::uint64_t copies_in(const std::function<void()>& work);

  /// Runs `program` for each type, with the inputs in each arrangement and then in mixed ones. The results must be near
  /// those of the host provider, on the same values as dense f64, and no gap between an input's elements may change.
  void expect_agreement(std::span<const ElementType> types, const std::vector<Values>& inputs, const Program& program,
                        double slack = 1);

 protected:
  void SetUp() override;

 private:
  std::unique_ptr<Runtime> runtime_;
  std::vector<Stream> streams_;
};

}  // namespace tidemark::test

/// Declares a suite whose TEST_Ps run as Suite.Test/host and Suite.Test/cuda.
#define TIDEMARK_OP_SUITE(Suite)                                                             \
  class Suite : public ::tidemark::test::OpTest {}; /* NOLINT(bugprone-macro-parentheses) */ \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("host", "cuda"), [](const auto& each) { return each.param; })
