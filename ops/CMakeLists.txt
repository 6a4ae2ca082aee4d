tidemark_component(ops)

tidemark_library(ops
  src/core/context.cpp
  src/core/device_group.cpp
  src/core/device_timer.cpp
  src/core/modules.cpp
  src/core/op.cpp
  src/core/op_validation.cpp
  src/core/stream_queue.cpp
  src/tensor/host_copy.cpp
  src/tensor/layout.cpp
  src/tensor/imported_memory.cpp
  src/tensor/overlap.cpp
  src/tensor/tensor.cpp)
target_link_libraries(tidemark_ops PUBLIC tidemark::runtime)
# A small op crosses most of core/ and tensor/, so they are optimised as one.
set_target_properties(tidemark_ops PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)

foreach(family blas data dnn elementwise lapack reduce)
  add_subdirectory(src/frontends/${family})
endforeach()

# A provider: the module that the library loads from its own folder for devices of that kind.
function(tidemark_provider kind)
  set(target tidemark_ops_${kind})
  add_library(${target} MODULE ${ARGN})
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/ops/src")
  target_link_libraries(${target} PRIVATE tidemark_ops tidemark_fmt)
  target_link_options(${target} PRIVATE LINKER:--no-undefined)
  tidemark_export_only(${target} tidemark_make_provider)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  tidemark_unity(${target})
  install(TARGETS ${target} LIBRARY DESTINATION lib)
  add_dependencies(tidemark_ops_with_providers ${target})
endfunction()

# What a program in the same build links, so that building it builds the modules too.
add_library(tidemark_ops_with_providers INTERFACE)
target_link_libraries(tidemark_ops_with_providers INTERFACE tidemark_ops)
add_library(tidemark::ops ALIAS tidemark_ops_with_providers)

add_subdirectory(src/backends/host)
if(TIDEMARK_CUDA)
  add_subdirectory(src/backends/cuda)
endif()
