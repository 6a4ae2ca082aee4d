tidemark_test(reports_test
  check_test.cpp
  diff_test.cpp
  export_test.cpp
  figures_test.cpp
  findings_test.cpp
  leaks_test.cpp
  job_test.cpp
  ooms_test.cpp
  overflow_test.cpp
  recorded_test.cpp
  report_test.cpp
  same_findings_test.cpp
  top_test.cpp
  untrusted_test.cpp
  verdicts_test.cpp
  NOT_UNDER_TSAN Figures.* Findings.* Leaks.* Ooms.* */Verdicts.*)
target_link_libraries(reports_test PRIVATE
  recording_test_support tidemark::reading tidemark::runtime nlohmann_json::nlohmann_json util)
add_dependencies(reports_test holding_program planted_faults_example tidemark tidemark-replay)
if(TIDEMARK_VIEWER)
  add_dependencies(reports_test tidemark-view)
endif()

# A package has no sources, so the lines that the example marks are counted here: LEAK_LINE and so on.
set(example "${PROJECT_SOURCE_DIR}/examples/planted_faults.cpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${example}")
file(READ "${example}" source)
foreach(fault leak pageable bounce oom)
  string(REGEX MATCH "^.*// fault: ${fault}\n" up_to_marker "${source}")
  string(REGEX REPLACE "[^\n]" "" line_ends "${up_to_marker}")
  string(LENGTH "${line_ends}" line)
  string(TOUPPER "${fault}" name)
  target_compile_definitions(reports_test PRIVATE ${name}_LINE=${line})
endforeach()
