tidemark_test(workspace_test ordering_test.cpp policy_test.cpp random_test.cpp scopes_test.cpp
  NOT_UNDER_TSAN RandomWorkspaces.*OnTheSimulator RandomWorkspaces.FailingEachDriverCall*)
target_link_libraries(workspace_test PRIVATE simulator)
