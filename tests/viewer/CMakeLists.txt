find_package(PNG REQUIRED)

tidemark_test(viewer_test
  command_test.cpp
  figures_test.cpp
  listing_test.cpp
  map_test.cpp
  navigation_test.cpp
  screens_test.cpp
  words_test.cpp
  NOT_UNDER_TSAN ViewerFigures.* ViewerListing.* ViewerMap.* ViewerNavigator.* ViewerWords.*)
target_link_libraries(viewer_test PRIVATE recording_test_support tidemark_viewer tidemark::runtime PNG::PNG)
add_dependencies(viewer_test planted_faults_example tidemark tidemark-view)
# LEAK_LINE and the other lines of the planted faults.
target_compile_definitions(viewer_test PRIVATE $<FILTER:$<TARGET_PROPERTY:reports_test,COMPILE_DEFINITIONS>,INCLUDE,_LINE=>)
