// Gathers the sources' algorithms, and makes more out of those for neighbouring problems.

#include "backends/cuda/convolution/algorithms.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "backends/cuda/blas/handle.hpp"
#include "backends/cuda/cudnn.hpp"

namespace tidemark::ops::convolution {
namespace {

void append(Algorithms& to, Algorithms more) { std::ranges::move(more, std::back_inserter(to)); }

/// Follows an algorithm for the bare convolution with a pass that does the problem's epilogue.
Algorithm with_epilogue(const Problem& problem, const Algorithm& bare) {
  const Layout y = problem.layout(problem.y);
  const Epilogue pass{.type = problem.type,
                      .size = y.size(),
                      .channels = Divisor{y.extents[1]},
                      .channel_stride = Divisor{y.strides[1]},
                      .clamp = problem.epilogue.value_or(Clamp{})};
  return {bare.name + ", then the epilogue", bare.scratch_bytes, [pass, run = bare.run](const Operands& operands) {
            run(operands);
            vendor_call<"kernel.bias_clamp">(
                [&] { return start_kernel(pass, operands.bias, operands.y, operands.stream); });
          }};
}

/// The libraries' algorithms that leave the operands in the order that they are in.
Algorithms direct_algorithms(const Problem& problem, const Libraries& libraries, std::size_t breadth) {
  const auto ask_libraries = [&](const Problem& asked) {
    Algorithms answers = cudnn_algorithms(asked, libraries, breadth);
    append(answers, gemm_algorithms(asked, libraries, breadth));
    append(answers, im2col_algorithms(asked, libraries, breadth));
    return answers;
  };
  Algorithms found = ask_libraries(problem);
  if (problem.epilogue) {
    Problem bare = problem;
    bare.epilogue.reset();
    for (const Algorithm& each : ask_libraries(bare)) found.push_back(with_epilogue(problem, each));
  }
  return found;
}

/// An operand, and where a copy of it with its channels last goes.
struct Transposed {
  void* Operands::* operand;
  bool is_result;
  Layout first, last;
  ScratchLayout::Part copy;
};

/// Tensor cores need the channels last. cuDNN transposes for them too, but its choice of what to run in between is
/// narrower, and the copier is faster.
Algorithms transposing_algorithms(const Problem& problem, const Libraries& libraries, std::size_t breadth) {
  Problem inner = problem;
  inner.channels = dnn::Channels::last;

  ScratchLayout scratch;
  std::vector<Transposed> copies;
  const auto transpose = [&](void* Operands::* operand, const Dims& extents, Direction made_by) {
    const Layout first = problem.layout(extents);
    const Layout last = inner.layout(extents);
    if (first == last) return;
    copies.push_back({operand, problem.direction == made_by, first, last, scratch.add(problem.bytes(extents))});
  };
  transpose(&Operands::w, problem.w, Direction::backward_filter);
  transpose(&Operands::x, problem.x, Direction::backward_data);
  transpose(&Operands::y, problem.y, Direction::forward);
  if (scratch.bytes() > problem.scratch_limit) return {};
  inner.scratch_limit -= scratch.bytes();

  Algorithms found = direct_algorithms(inner, libraries, breadth);
  for (Algorithm& each : found) {
    each.name += ", transposed";
    each.scratch_bytes += scratch.bytes();
    each.run = [copies, type = problem.type, rest = scratch.rest(), run = each.run](const Operands& given) {
      Operands staged = given;
      staged.scratch = rest.in(given);
      for (const auto& [operand, is_result, first, last, copy] : copies) {
        staged.*operand = copy.in(given);
        if (!is_result) given.copier->copy({given.*operand, type, first}, {staged.*operand, type, last});
      }
      run(staged);
      for (const auto& [operand, is_result, first, last, copy] : copies) {
        if (is_result) given.copier->copy({staged.*operand, type, last}, {given.*operand, type, first});
      }
    };
  }
  return found;
}

}  // namespace

Libraries Libraries::create() {
  Libraries made;
  int device = 0;
  TIDEMARK_VENDOR(cudaGetDevice, &device);
  TIDEMARK_VENDOR(cudaDeviceGetAttribute, &made.multiprocessors, cudaDevAttrMultiProcessorCount, device);
  TIDEMARK_VENDOR(cudnnCreate, &made.cudnn);
  TIDEMARK_VENDOR(cublasLtCreate, &made.cublas);
  return made;
}

Algorithms algorithms_for(const Problem& problem, const Libraries& libraries, std::size_t breadth) {
  // cuDNN's only depthwise engines that come near these take a second to compile.
  Algorithms found = depthwise_algorithms(problem, libraries);
  if (!found.empty()) return found;

  found = direct_algorithms(problem, libraries, breadth);
  const bool suits_tensor_cores = problem.w[1] > 1 && (element_size(problem.type) == 2 || problem.tf32);
  if (!problem.channels_last() && suits_tensor_cores) {
    append(found, transposing_algorithms(problem, libraries, breadth));
  }
  std::erase_if(found, [&](const Algorithm& each) { return each.scratch_bytes > problem.scratch_limit; });
  return found;
}

}  // namespace tidemark::ops::convolution
