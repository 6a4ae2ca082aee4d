// What the Python package calls as the program ends.

#include "tidemark/events/annotations.hpp"

extern "C" TIDEMARK_API void tidemark_watch_exit_began() noexcept { tidemark::events::exit_began(); }

extern "C" TIDEMARK_API void tidemark_watch_finish() noexcept { tidemark::events::finish(); }
