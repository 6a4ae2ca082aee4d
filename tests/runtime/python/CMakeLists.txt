tidemark_python_tests()

# It needs the source tree and the toolchain's licences, so a package does not have it.
if(TEST pytest.python AND DEFINED ENV{PIXI_PROJECT_ROOT})
  add_test(NAME pytest.wheel COMMAND python3 -m pytest -q -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}/wheel")
  set_tests_properties(pytest.wheel PROPERTIES ENVIRONMENT "TIDEMARK_BUILD=${PROJECT_BINARY_DIR}")
endif()
