#pragma once

namespace tidemark::cupti {

/// Loads CUPTI for good, and returns its handle. A copy that is in the process already comes first; then the one that
/// pip has installed beside the process's Python packages, which is the one that they will ask for; then the loader's
/// own search; and last the toolkit's. Throws SystemError.
void* load_library();

}  // namespace tidemark::cupti
