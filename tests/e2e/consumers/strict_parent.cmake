# Read into examples/consumer after its project(), to make it a demanding parent and to see that Tidemark left it alone.

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wold-style-cast -Wuseless-cast -Werror
  -Wno-missing-field-initializers)
enable_testing()
install(FILES CMakeLists.txt DESTINATION .)

function(expect what actual expected)
  if(NOT "${actual}" STREQUAL "${expected}")
    message(SEND_ERROR "${what} is \"${actual}\", and should be \"${expected}\"")
  endif()
endfunction()

function(check_target_names folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  list(FILTER targets EXCLUDE REGEX "^tidemark")
  expect("the list of targets in ${folder} that are not named for Tidemark" "${targets}" "")
  get_directory_property(folders DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(inner IN LISTS folders)
    check_target_names("${inner}")
  endforeach()
endfunction()

function(check_left_alone)
  foreach(variable CMAKE_BUILD_TYPE CMAKE_CXX_FLAGS CMAKE_CXX_STANDARD CMAKE_CXX_VISIBILITY_PRESET
      CMAKE_CUDA_ARCHITECTURES CMAKE_INSTALL_RPATH CMAKE_POSITION_INDEPENDENT_CODE)
    expect(${variable} "${${variable}}" "")
  endforeach()
  foreach(target tidemark::profiler tidemark::runtime)
    foreach(property INTERFACE_COMPILE_DEFINITIONS INTERFACE_COMPILE_OPTIONS INTERFACE_LINK_OPTIONS)
      get_property(value TARGET ${target} PROPERTY ${property})
      expect("${target}'s ${property}" "${value}" "")
    endforeach()
  endforeach()
  if(GIT_URL)
    check_target_names("${tidemark_SOURCE_DIR}")
  endif()
endfunction()
cmake_language(DEFER CALL check_left_alone)

if(GIT_URL)
  return()
endif()

# The rest of the package: the ops with their modules, and CCCL's adapter with the machine's own CUDA, if it has one.
add_executable(planted_faults ../planted_faults.cpp)
target_link_libraries(planted_faults PRIVATE tidemark::ops)

find_package(CUDAToolkit 13 QUIET)
if(CUDAToolkit_FOUND)
  add_executable(memory_resource ../memory_resource.cpp)
  target_link_libraries(memory_resource PRIVATE tidemark::runtime CUDA::toolkit)
  target_include_directories(memory_resource SYSTEM PRIVATE "${CUDAToolkit_TARGET_DIR}/include/cccl")
  target_compile_definitions(memory_resource PRIVATE LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE)
endif()
