#pragma once

// All of tidemark::ops but ops/dlpack.hpp, which needs DLPack's own header.

#include "tidemark/ops/blas.hpp"
#include "tidemark/ops/convert.hpp"
#include "tidemark/ops/device_group.hpp"
#include "tidemark/ops/dnn.hpp"
#include "tidemark/ops/elementwise.hpp"
#include "tidemark/ops/host_data.hpp"
#include "tidemark/ops/lapack.hpp"
#include "tidemark/ops/reduce.hpp"
#include "tidemark/ops/settings.hpp"
#include "tidemark/ops/tad.hpp"
#include "tidemark/ops/tensor.hpp"
#include "tidemark/runtime.hpp"
