// Tidemark's side of the ops' benchmark. It answers each line of JSON from op_comparison.py with another:
//
//   {}                            {"device": NAME}
//   {"case": CASE}                {"digest": [...], "bytes": READ_AND_WRITTEN}
//   {"case": CASE, "calls": N}    {"seconds": PER_CALL}
//
// or with {"error": MESSAGE}.

#include <chrono>
#include <exception>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "tidemark/ops.hpp"
#include "tidemark/profiler.hpp"
#include "tidemark/runtime.hpp"

#include "ops/cases.hpp"

namespace tidemark::bench {
namespace {

using nlohmann::json;

const std::map<std::string, ElementType> types{
    {"f64", ElementType::f64}, {"f32", ElementType::f32}, {"f16", ElementType::f16}, {"bf16", ElementType::bf16}};

ops::Dims to_dims(const json& numbers) { return ops::Dims{numbers.get<std::vector<ops::Index>>()}; }

OpCase to_case(const json& fields) {
  OpCase op_case{.op = fields.at("op"),
                 .type = types.at(fields.at("type")),
                 .axes = to_dims(fields.at("axes")),
                 .window = fields.at("window"),
                 .stride = fields.at("stride"),
                 .padding = fields.at("padding"),
                 .groups = fields.at("groups"),
                 .function = fields.at("function")};
  for (const json& each : fields.at("operands")) {
    op_case.operands.push_back({to_dims(each.at("extents")), to_dims(each.at("strides"))});
  }
  return op_case;
}

/// A random projection, to which every element contributes. Two digests differ by about as much as their tensors do.
std::vector<float> digest(const ops::Tensor& result, const Stream& stream) {
  constexpr ops::Index size = 251;
  const ops::Index rows = result.size() / size + 1;
  const ops::Tensor padded = ops::make_tensor(stream, ElementType::f32, {rows, size}, {.zeroed = true});
  ops::copy(result, padded.with_layout(ops::Layout::dense(result.extents())), stream);
  ops::multiply(padded, make_operand(stream, ElementType::f32, ops::Layout::dense({rows, 1}), 0), padded, stream);
  return ops::to_vector<float>(ops::sum(padded, 0, stream));
}

std::size_t bytes_moved(const OpCase& op_case, const ops::Tensor& result) {
  std::size_t bytes = static_cast<std::size_t>(result.size()) * element_size(result.type());
  for (const ops::Layout& each : op_case.operands) {
    bytes += static_cast<std::size_t>(each.size()) * element_size(op_case.type);
  }
  return bytes;
}

double seconds_per_call(const OpCall& call, int calls, const Stream& stream) {
  call();
  stream.synchronize();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) call();
  stream.synchronize();
  return std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count() / calls;
}

json answer(const json& request, const Runtime& runtime, const Stream& stream) {
  const DeviceInfo& device = runtime.device().info();
  if (!request.contains("case")) return {{"device", device.name + ", " + device.model}};
  const OpCase op_case = to_case(request.at("case"));
  const OpCall call = prepare(op_case, stream);
  if (request.contains("calls")) return {{"seconds", seconds_per_call(call, request.at("calls"), stream)}};
  const ops::Tensor result = call();
  return {{"digest", digest(result, stream)}, {"bytes", bytes_moved(op_case, result)}};
}

void serve() {
  const Profiler profiler;
  Runtime runtime;
  ops::configure(runtime, {.tf32 = true});
  const Stream stream = runtime.make_stream();
  for (std::string line; std::getline(std::cin, line);) {
    json reply;
    try {
      reply = answer(json::parse(line), runtime, stream);
    } catch (const std::exception& error) {
      reply = {{"error", error.what()}};
    }
    std::cout << reply << '\n' << std::flush;
  }
}

}  // namespace
}  // namespace tidemark::bench

int main() {
  try {
    tidemark::bench::serve();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
