#pragma once

namespace tidemark::cupti {

/// Loads, for good, the CUPTI that fits the program and the driver, and returns the loader's handle.
///
/// A copy that is in the process already comes first. Otherwise the major version is that of the program's CUDA
/// runtime, if the driver has it, and failing that the other. Each is sought beside the process's Python packages,
/// where they will ask for it; then by the loader; and last in the toolkit. Throws SystemError, saying how to install
/// one.
void* load_fitting_library();

}  // namespace tidemark::cupti
