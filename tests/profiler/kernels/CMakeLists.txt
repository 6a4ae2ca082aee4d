# The translator and the detours are private to the library, and need nothing of it that is.
set(profiler_source "${PROJECT_SOURCE_DIR}/profiler/src")
tidemark_test(tracing_test
  "${profiler_source}/cupti/kernels/names.cpp"
  "${profiler_source}/cupti/kernels/launch_correlator.cpp"
  "${profiler_source}/base/text.cpp"
  "${profiler_source}/hooks/detours.cpp"
  "${profiler_source}/hooks/prologue.cpp"
  detours_test.cpp
  launch_correlator_test.cpp
  work_history_test.cpp
  NOT_UNDER_TSAN *)
target_include_directories(tracing_test PRIVATE "${profiler_source}")
target_link_libraries(tracing_test PRIVATE recording_test_support tidemark::reading tsl::robin_map)

if(TIDEMARK_CUDA)
  # Each has CUPTI's soname but not its file name, so that only a program which loads it by path gets it.
  add_library(fake_activity MODULE fake_activity.cpp fake_cupti.cpp)
  target_link_options(fake_activity PRIVATE LINKER:-soname,libcupti.so.13)
  add_library(fake_activity_12 MODULE fake_activity.cpp fake_cupti.cpp)
  target_link_options(fake_activity_12 PRIVATE LINKER:-soname,libcupti.so.12)
  target_compile_definitions(fake_activity_12 PRIVATE FAKE_CUPTI_12)
  # Like the real one, it exports none of the standard library's unique symbols, which would keep it from being unloaded.
  tidemark_export_only(fake_activity_12 cupti* fake_*)
  foreach(target fake_activity fake_activity_12)
    target_include_directories(${target} PRIVATE ../..)
    # Tidemark moves the first instructions of CUPTI's functions, and an optimised stub may begin with a call.
    target_compile_options(${target} PRIVATE -O0)
    target_include_directories(${target} SYSTEM PRIVATE "${TIDEMARK_CUPTI_HEADERS}" ${CUDAToolkit_INCLUDE_DIRS})
    target_link_options(${target} PRIVATE LINKER:-Bsymbolic)
    target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
    set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET default)
    tidemark_place_check(${target})
  endforeach()

  add_library(fake_driver MODULE fake_driver.cpp)
  target_include_directories(fake_driver SYSTEM PRIVATE "${TIDEMARK_CUPTI_HEADERS}" ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_options(fake_driver PRIVATE -O0)
  target_link_options(fake_driver PRIVATE LINKER:-soname,libcuda.so.1)
  target_link_libraries(fake_driver PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(fake_driver PROPERTIES CXX_VISIBILITY_PRESET default)
  tidemark_place_check(fake_driver)

  add_executable(traced_program traced_program.cpp)
  target_include_directories(traced_program PRIVATE ../..)
  target_link_libraries(traced_program PRIVATE tidemark_ops_with_providers test_kernels ${CMAKE_DL_LIBS})
  target_compile_options(traced_program PRIVATE $<$<CONFIG:Release>:-O1>)
  add_dependencies(traced_program fake_activity tidemark)
  tidemark_place_check(traced_program)
  tidemark_python_tests()
endif()
