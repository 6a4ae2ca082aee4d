tidemark_python_tests()
if(NOT TEST pytest.fleet)
  return()
endif()
set_tests_properties(pytest.fleet PROPERTIES ENVIRONMENT "TIDEMARK_TEST_SOURCE=${PROJECT_SOURCE_DIR}")

# The tests hold this page to account.
tidemark_place_files(libexec/tidemark/pytest/fleet "${PROJECT_SOURCE_DIR}/docs/metrics.md" COMPONENT checks)

add_executable(fleet_workload watched.cpp workload.cpp)
target_include_directories(fleet_workload PRIVATE ../..)
target_link_libraries(fleet_workload PRIVATE tidemark_tracker tidemark_ops_with_providers ${CMAKE_DL_LIBS})
target_compile_options(fleet_workload PRIVATE $<$<CONFIG:Release>:-O1>)
if(TIDEMARK_CUDA)
  add_dependencies(fleet_workload fake_activity)
endif()
tidemark_place_check(fleet_workload)
