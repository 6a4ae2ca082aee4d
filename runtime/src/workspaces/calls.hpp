#pragma once

#include "tidemark/call.hpp"

// Made as the library loads, for the reasons in api/calls.hpp.
namespace tidemark::calls {

inline const Call make_workspace{"make_workspace", CallKind::api};
inline const Call destroy_workspace{"destroy_workspace", CallKind::api};
inline const Call find_workspace{"find_workspace", CallKind::api};
inline const Call workspace_stats{"workspace_stats", CallKind::api};
inline const Call enter_workspace{"enter_workspace", CallKind::api};
inline const Call leave_workspace{"leave_workspace", CallKind::api};
inline const Call workspace_allocate{"workspace_allocate", CallKind::api};
inline const Call copy_out{"copy_out", CallKind::api};

}  // namespace tidemark::calls
