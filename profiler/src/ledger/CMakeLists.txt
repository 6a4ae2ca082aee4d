if(NOT TIDEMARK_CUDA)
  return()
endif()

# What CUDA's driver and NVTX load into a program that knows nothing of Tidemark.
add_library(tidemark_inject MODULE inject.cpp)
target_link_libraries(tidemark_inject PRIVATE tidemark::profiler)
target_link_options(tidemark_inject PRIVATE LINKER:-z,nodelete)
set_target_properties(tidemark_inject PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
install(TARGETS tidemark_inject LIBRARY DESTINATION lib)
