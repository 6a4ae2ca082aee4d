# What find_package(tidemark) reads. The libraries' own dependencies are all private, so it looks for nothing else.

include(CMakePackageConfigHelpers)

set(destination lib/cmake/tidemark)
# What was written against one release works with the later ones.
write_basic_package_version_file(tidemark-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file("${CMAKE_CURRENT_LIST_DIR}/tidemark-config.cmake.in" tidemark-config.cmake @ONLY)

# The build tree can be found too, as these files lie at its top.
export(EXPORT tidemark-targets NAMESPACE tidemark:: FILE "${PROJECT_BINARY_DIR}/tidemark-targets.cmake")

install(EXPORT tidemark-targets NAMESPACE tidemark:: DESTINATION ${destination} COMPONENT development)
install(FILES "${PROJECT_BINARY_DIR}/tidemark-config.cmake" "${PROJECT_BINARY_DIR}/tidemark-config-version.cmake"
  DESTINATION ${destination} COMPONENT development)
