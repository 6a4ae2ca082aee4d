#pragma once

// The layers of a neural network and their gradients, in namespace ops::dnn.
//
// - The operands of an op have one type: f64, f32, f16 or bf16. The last two are computed in f32.
// - An image is indexed N, C, H, W or N, C, D, H, W, however it lies in memory. One that is dense, or dense with its
//   channels last, is not copied. Results follow the order of the first operand.
// - `dy` is the gradient of the loss with respect to `y`, the result of the forward op on `x`.
// - Convolutions, pooling, LRN and softmax split a tensor of 2^31 − 2^24 elements or more along its first axis. One
//   index of that axis must hold fewer.

#include "tidemark/ops/dnn/convolution.hpp"
#include "tidemark/ops/dnn/layers.hpp"
#include "tidemark/ops/dnn/tensor_ops.hpp"
