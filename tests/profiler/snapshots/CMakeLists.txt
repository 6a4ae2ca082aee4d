tidemark_test(snapshot_test fuzz_target.cpp fuzz_test.cpp import_test.cpp NOT_UNDER_TSAN Fuzz.*)
target_include_directories(snapshot_test PRIVATE "${PROJECT_SOURCE_DIR}/profiler")
target_link_libraries(snapshot_test PRIVATE tidemark::reading)

tidemark_place_files(share/tidemark/snapshots samples/training.2.pickle samples/training.4.pickle COMPONENT checks)
tidemark_python_tests()
