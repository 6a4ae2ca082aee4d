#pragma once

#include <string_view>

#include "tidemark/api.hpp"
#include "tidemark/events/provenance.hpp"

#include "python/interpreter.hpp"
#include "python/program.hpp"

namespace tidemark::python {

/// Whether the program's author wrote this line, which was called from `caller`. It may look at the file system.
///
/// All code is the author's but the standard library, installed packages, Tidemark, and what a compiler or a library
/// generated. An installed package counts too if it is the program, except in calls from the author's other code: so
/// `python -m server` gets its own lines, and a script under `python -m torch.utils.bottleneck` keeps its own.
bool is_users_code(const Program& program, events::FramePath caller, const SourceLine& source);

/// What its name alone says of a file, for a stack from another machine.
TIDEMARK_API bool is_users_file(std::string_view file);

}  // namespace tidemark::python
