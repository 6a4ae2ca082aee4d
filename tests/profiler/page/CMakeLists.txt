# All of this is for the Python tests.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  return()
endif()
add_executable(page_recordings page_recordings.cpp)
target_link_libraries(page_recordings PRIVATE recording_test_support)
target_compile_options(page_recordings PRIVATE ${test_options})
tidemark_place_check(page_recordings)

tidemark_python_tests()
