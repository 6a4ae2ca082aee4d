# How each kind of target is compiled, where it lands and how it is installed.

include("${CMAKE_CURRENT_LIST_DIR}/Exports.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/PrecompiledHeaders.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Unity.cmake")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF) # clang-tidy rejects the scanner's flags
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN;$ORIGIN/../lib;$ORIGIN/../../lib")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wconversion;-Wno-missing-field-initializers>")
  # The code keeps to GCC's meaning of these two. Clang's is wider.
  add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-shadow;-Wno-conversion>")
else()
  # A parent's choice of warnings is for its own code. Ours is silent under them, in its headers too.
  add_compile_options(-w)
  set_directory_properties(PROPERTIES SYSTEM ON)
  if(NOT TIDEMARK_INSTALL)
    # Only what the parent links is built, and its installation leaves us out.
    set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endif()

# By this the tools know that a file is the one whose addresses were recorded.
add_link_options(LINKER:--build-id)
add_compile_definitions(TIDEMARK_CUDA=$<BOOL:${TIDEMARK_CUDA}>)

# What our own layers and tools share, and users do not get: it is not installed, and linking a library does not pass
# the folders on.
include_directories("${PROJECT_SOURCE_DIR}/profiler/internal" "${PROJECT_SOURCE_DIR}/runtime/internal")

# fmt, compiled once. Header-only, it costs seconds in every translation unit; shared, it would be one more library in
# the user's process, and out of the sanitizers' sight.
add_library(tidemark_fmt STATIC "${CMAKE_CURRENT_LIST_DIR}/fmt.cpp")
target_include_directories(tidemark_fmt SYSTEM PUBLIC
  "$<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>")

# Says which part of an installation the current folder, and those below it, install into. cmake/stage.py lists them.
macro(tidemark_component name)
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME ${name})
endmacro()

# A layer's shared library, installed as tidemark::LAYER.
function(tidemark_library layer)
  set(target tidemark_${layer})
  add_library(${target} SHARED ${ARGN})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" PRIVATE src)
  target_link_libraries(${target} PRIVATE tidemark_fmt Threads::Threads ${CMAKE_DL_LIBS})
  # So that it may inline what it exports, and reaches other libraries with one jump.
  target_compile_options(${target} PRIVATE -fno-semantic-interposition -fno-plt)
  # Fork handlers and thread-exit destructors point into the library, so it must never be unloaded.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  tidemark_export_api(${target})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${layer}
    VERSION ${PROJECT_VERSION}
    SOVERSION 0 # for good, as programs that call the C functions must go on finding it
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  tidemark_unity(${target})
  install(TARGETS ${target} EXPORT tidemark-targets
    LIBRARY DESTINATION lib NAMELINK_COMPONENT development
    INCLUDES DESTINATION include)
  install(DIRECTORY include/ DESTINATION include COMPONENT development)
endfunction()

# A program for users, in bin/.
function(tidemark_program target)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE tidemark_fmt)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  tidemark_unity(${target})
  install(TARGETS ${target} RUNTIME DESTINATION bin)
endfunction()

# Puts a test, example or benchmark (or a module that one loads) in libexec/tidemark/, and in the "checks" component.
function(tidemark_place_check target)
  set_target_properties(${target} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec/tidemark"
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec/tidemark")
  tidemark_unity(${target})
  install(TARGETS ${target} DESTINATION libexec/tidemark COMPONENT checks EXCLUDE_FROM_ALL)
endfunction()

# Puts files that need no building at the same place in the build tree and in an installation.
#
#   tidemark_place_files(FOLDER FILE... [COMPONENT checks])
function(tidemark_place_files folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" COMPONENT "")
  foreach(file IN LISTS arg_UNPARSED_ARGUMENTS)
    cmake_path(GET file FILENAME name)
    configure_file("${file}" "${PROJECT_BINARY_DIR}/${folder}/${name}" COPYONLY)
  endforeach()
  if(arg_COMPONENT)
    set(only_on_request COMPONENT ${arg_COMPONENT} EXCLUDE_FROM_ALL)
  endif()
  install(FILES ${arg_UNPARSED_ARGUMENTS} DESTINATION ${folder} ${only_on_request})
endfunction()
