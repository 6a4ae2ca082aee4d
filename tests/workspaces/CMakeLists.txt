tidemark_test(workspace_test ordering_test.cpp policy_test.cpp random_test.cpp scopes_test.cpp
  SINGLE_THREADED RandomWorkspaces.*OnTheSimulator RandomWorkspaces.FailingEachDriverCall*)
target_link_libraries(workspace_test PRIVATE simulator)
