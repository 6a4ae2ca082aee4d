#include "backends/host/dnn/host_dnn.hpp"
#include "backends/interface/lazy_provider.hpp"

namespace tidemark::ops {

std::unique_ptr<Dnn> make_dnn(Queue& queue, Provider& /*provider*/) { return std::make_unique<dnn::HostDnn>(queue); }

}  // namespace tidemark::ops
