#pragma once

#include "tidemark/call.hpp"

// The names of the public calls. They are made as the library loads: a function's static would cost a check on the warm
// path, and a child forked while another thread was making one would wait for it for ever.
namespace tidemark::calls {

inline const Call open_runtime{"open_runtime", CallKind::api};
inline const Call close_runtime{"close_runtime", CallKind::api};
inline const Call make_stream{"make_stream", CallKind::api};
inline const Call borrow_stream{"borrow_stream", CallKind::api};
inline const Call bare_stream{"bare_stream", CallKind::api};
inline const Call framework_stream{"framework_stream", CallKind::api};
inline const Call stream_for{"stream_for", CallKind::api};
inline const Call release_stream{"release_stream", CallKind::api};
inline const Call synchronize{"synchronize", CallKind::api};

inline const Call allocate{"allocate", CallKind::api};
inline const Call free{"free", CallKind::api};
inline const Call use_on{"use_on", CallKind::api};
inline const Call share_with{"share_with", CallKind::api};
inline const Call trim{"trim", CallKind::api};
inline const Call set_limit{"set_limit", CallKind::api};
inline const Call advise{"advise", CallKind::api};
inline const Call categorize{"categorize", CallKind::api};
inline const Call sleep{"sleep", CallKind::api};
inline const Call wake{"wake", CallKind::api};
inline const Call stats{"stats", CallKind::api};
inline const Call reset_peaks{"reset_peaks", CallKind::api};
inline const Call validate{"validate", CallKind::api};

inline const Call make_graph_memory{"make_graph_memory", CallKind::api};
inline const Call release_graph_memory{"release_graph_memory", CallKind::api};
inline const Call begin_capture{"begin_capture", CallKind::api};
inline const Call end_capture{"end_capture", CallKind::api};
inline const Call launch_on{"launch_on", CallKind::api};

inline const Call make_buffer{"make_buffer", CallKind::api};
inline const Call read{"read", CallKind::api};
inline const Call write{"write", CallKind::api};
inline const Call overwrite{"overwrite", CallKind::api};
inline const Call prefetch{"prefetch", CallKind::api};
inline const Call relocate{"relocate", CallKind::api};
inline const Call pin{"pin", CallKind::api};
inline const Call freeze{"freeze", CallKind::api};
inline const Call buffer_info{"buffer_info", CallKind::api};

}  // namespace tidemark::calls
