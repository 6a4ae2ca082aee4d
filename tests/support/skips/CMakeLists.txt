# CTest shows nothing of an entry that passes, so the skips inside the pytest.* entries are listed when all have run.
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/CTestCustom.cmake" @ONLY CONTENT [[
set(CTEST_CUSTOM_PRE_TEST "\"@CMAKE_COMMAND@\" -E rm -rf \"@pytest_results@\"")
set(CTEST_CUSTOM_POST_TEST "python3 \"@CMAKE_CURRENT_SOURCE_DIR@/list_skips.py\" \"@pytest_results@\"")
]])

add_test(NAME Skips.AFailureBesideSkipsIsNoSkip COMMAND echo "Fs\n1 failed, 12 skipped in 0.01s")
set_tests_properties(Skips.AFailureBesideSkipsIsNoSkip PROPERTIES FAIL_REGULAR_EXPRESSION "${pytest_skipped_all}")

tidemark_python_tests()
