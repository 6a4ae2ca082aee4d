#pragma once

#include <cstddef>

#include "contender.hpp"

// Each returns the seconds that one call takes on so many floats, with a final wait. Tidemark is called through
// tidemark/thrust.hpp, and a peer through an allocator like RMM's own for Thrust. Not in a build without CUDA.
namespace tidemark::bench {

/// An inclusive scan on a stream, which takes temporary storage.
double time_thrust_scan(Contender& contender, std::size_t count);
/// Making a vector of zeros and destroying it.
double time_thrust_vector(Contender& contender, std::size_t count);

}  // namespace tidemark::bench
