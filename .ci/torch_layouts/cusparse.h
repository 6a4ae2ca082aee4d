// The toolchain has no cuSPARSE, and the headers that are checked need only this of it.
#pragma once

using cusparseHandle_t = struct cusparseContext*;
