find_package(GTest REQUIRED)
include(GoogleTest)

add_library(test_support STATIC support/http.cpp support/process.cpp)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC GTest::gmock tidemark_fmt)

# Tests take longer to optimise than to run.
set(test_options $<$<CONFIG:Release>:-O1>)
# UBSan's checks of every pointer are a third of a test's compile time. The libraries keep them.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=.*undefined")
  list(APPEND test_options $<$<COMPILE_LANGUAGE:CXX>:-fno-sanitize=null,alignment,vptr,object-size,pointer-overflow>)
endif()

tidemark_precompiled_headers(test_headers ${tidemark_common_headers} <gmock/gmock.h> <gtest/gtest.h>)
target_link_libraries(test_headers PRIVATE GTest::gmock)
target_compile_options(test_headers PRIVATE ${test_options})

# A GoogleTest program. Every one is named *_test, which is how a package's are found and run.
#
#   tidemark_test(TARGET SOURCE... [NOT_UNDER_TSAN PATTERN...])
#
# The patterns, in --gtest_filter's syntax, name tests that never have a second thread, counting a host device's, or
# that only repeat at length what another does. ThreadSanitizer can find nothing new in those, so its build
# leaves them out; given *, it leaves out the whole program.
function(tidemark_test target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" NOT_UNDER_TSAN)
  add_executable(${target} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${target} PRIVATE test_support GTest::gmock_main)
  target_compile_options(${target} PRIVATE ${test_options})
  tidemark_reuse_headers(${target} test_headers)
  tidemark_place_check(${target})

  set(left_out "")
  if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
    list(JOIN arg_NOT_UNDER_TSAN ":" left_out)
  endif()
  if(left_out STREQUAL "*")
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  else()
    gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_FILTER "*-${left_out}")
  endif()
endfunction()

# The current folder's Python files, as one test. They are run from beside the test programs, in a build tree or a
# package alike. Python cannot load libraries that were built with a sanitizer.
function(tidemark_python_tests)
  if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    return()
  endif()
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
  file(GLOB files CONFIGURE_DEPENDS *.py)
  tidemark_place_files(libexec/tidemark/pytest/${name} ${files} COMPONENT checks)
  add_test(NAME pytest.${name} COMMAND python3 -m pytest -q "--junitxml=${pytest_results}/pytest.${name}.xml"
    "${PROJECT_BINARY_DIR}/libexec/tidemark/pytest/${name}")
  set_tests_properties(pytest.${name} PROPERTIES SKIP_REGULAR_EXPRESSION "${pytest_skipped_all}")
endfunction()
# The last line begins with the skips only if nothing passed or failed. CTest would drop a newline that came first.
set(pytest_skipped_all "(\n)[0-9]+ skipped in [^\n]*\n$")
set(pytest_results "${PROJECT_BINARY_DIR}/Testing/pytest")
tidemark_place_files(libexec/tidemark/pytest support/conftest.py support/interpreters.py support/pytest.ini
  support/requirements.py COMPONENT checks)
install(PROGRAMS ../cmake/run-tests.sh DESTINATION libexec/tidemark RENAME run-tests COMPONENT checks EXCLUDE_FROM_ALL)

add_subdirectory(support/skips)
add_subdirectory(profiler)
add_subdirectory(runtime)
add_subdirectory(ops)
add_subdirectory(e2e)
if(TIDEMARK_VIEWER)
  add_subdirectory(viewer)
endif()

# The long tests spend their time in these, so under a sanitizer they alone repay the time that optimising takes.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  foreach(target simulator tidemark_device tidemark_ops_host tidemark_placement tidemark_profiler tidemark_runtime)
    target_compile_options(${target} PRIVATE -O1)
  endforeach()
endif()
