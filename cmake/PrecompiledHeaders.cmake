# Precompiled headers, where TIDEMARK_PRECOMPILE is on. They hold only other projects' headers, so no edit of ours makes
# them stale. They could hide a missing #include, so the release preset, which clang-tidy also follows, does without.

set(tidemark_common_headers
  <algorithm> <array> <atomic> <chrono> <cmath> <condition_variable> <deque> <filesystem> <fstream> <functional> <list>
  <map> <memory> <mutex> <optional> <random> <ranges> <set> <source_location> <span> <string> <thread> <unordered_map>
  <variant> <vector> <fmt/format.h>)

# A compiler accepts a precompiled header only under the flags that made it, and these differ from target to target.
set(_tidemark_matching_flags "$<$<COMPILE_LANGUAGE:CXX>:-fPIC;-pthread>")

# A target that only precompiles the headers that follow its name.
function(tidemark_precompiled_headers name)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
  file(CONFIGURE OUTPUT "${source}" CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL "${source}")
  target_link_libraries(${name} PRIVATE tidemark_fmt)
  target_precompile_headers(${name} PRIVATE ${ARGN})
  # With the time inside, what ccache has kept would be refused as soon as the headers were unpacked again.
  target_compile_options(${name} PRIVATE ${_tidemark_matching_flags}
    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endfunction()

function(tidemark_reuse_headers target headers)
  if(TIDEMARK_PRECOMPILE)
    target_precompile_headers(${target} REUSE_FROM ${headers})
    target_compile_options(${target} PRIVATE ${_tidemark_matching_flags})
    target_include_directories(${target} SYSTEM PRIVATE "$<TARGET_PROPERTY:tidemark_fmt,INTERFACE_INCLUDE_DIRECTORIES>")
  endif()
endfunction()

# Gives `headers` to each C++ target of a folder, or below it, that has none yet and does not ask to be optimised.
function(tidemark_reuse_headers_below folder headers)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(is_unity ${target} UNITY_BUILD)
    get_target_property(reused ${target} PRECOMPILE_HEADERS_REUSE_FROM)
    get_target_property(options ${target} COMPILE_OPTIONS)
    get_target_property(sources ${target} SOURCES)
    if(is_unity AND sources MATCHES "\\.cpp" AND NOT reused AND NOT options MATCHES "(^|;)-O[1-3]")
      tidemark_reuse_headers(${target} ${headers})
    endif()
  endforeach()
  get_directory_property(folders DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(inner IN LISTS folders)
    tidemark_reuse_headers_below("${inner}" ${headers})
  endforeach()
endfunction()
