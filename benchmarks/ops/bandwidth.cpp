// The ops whose speed is that of memory.

#include <algorithm>
#include <map>
#include <random>
#include <sstream>
#include <stdexcept>

#include "tidemark/ops/convert.hpp"
#include "tidemark/ops/elementwise.hpp"
#include "tidemark/ops/host_data.hpp"
#include "tidemark/ops/reduce.hpp"

#include "ops/cases.hpp"

namespace tidemark::bench {
namespace {

using ops::Dims;
using ops::Index;
using ops::Tensor;

constexpr std::size_t copy_bytes = 1_GiB;

const std::map<std::string, ElementType> types{
    {"f64", ElementType::f64}, {"f32", ElementType::f32}, {"f16", ElementType::f16}, {"bf16", ElementType::bf16}};

const std::map<std::string, Tensor (*)(const Tensor&, const ops::Axes&, ops::On)> reductions{
    {"sum", ops::sum},         {"mean", ops::mean},       {"min", ops::min},
    {"max", ops::max},         {"argmin", ops::argmin},   {"argmax", ops::argmax},
    {"norm_l1", ops::norm_l1}, {"norm_l2", ops::norm_l2}, {"norm_inf", ops::norm_inf}};

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream input{text};
  for (std::string part; std::getline(input, part, separator);) parts.push_back(part);
  return parts;
}

Dims parse_dims(const std::string& text, char separator) {
  Dims dims;
  for (const std::string& part : split(text, separator)) dims.push_back(std::stoll(part));
  return dims;
}

double bytes_in(const Tensor& tensor) {
  return static_cast<double>(tensor.size()) * static_cast<double>(element_size(tensor.type()));
}

}  // namespace

Tensor random_tensor(ElementType type, const Dims& extents, const Stream& stream) {
  constexpr Index block = 1 << 16;
  std::vector<float> values(block);
  std::ranges::generate(values,
                        [engine = std::mt19937{}]() mutable { return std::uniform_real_distribution{}(engine); });
  const ops::Layout layout = ops::Layout::dense(extents);
  const Tensor blocks = ops::make_tensor(stream, type, {layout.size() / block + 1, block});
  ops::copy(ops::from_values(stream, values, {block}), blocks, stream);
  return blocks.with_layout(layout);
}

void bandwidth(benchmark::State& state, const std::string& name, const Stream& stream) {
  const std::vector<std::string> parts = split(name, '/');
  if (parts.size() < 3 || !types.contains(parts[1])) throw std::invalid_argument{"it is not OP/TYPE/EXTENTS/AXES"};
  const std::string& op = parts[0];
  const Dims axes = parts.size() > 3 ? parse_dims(parts[3], ',') : Dims{};
  const Tensor x = random_tensor(types.at(parts[1]), parse_dims(parts[2], 'x'), stream);
  const Tensor y = op == "add" ? ops::clone(x, stream) : Tensor{};

  const auto call = [&] {
    if (op == "permute") return ops::dense(x.permute(axes), stream);
    if (op == "add") return ops::add(x, y, stream);
    if (op == "exp") return ops::exp(x, stream);
    if (op == "to_bf16") return ops::cast(x, ElementType::bf16, stream);
    if (!reductions.contains(op)) throw std::invalid_argument{"there is no op " + op};
    return reductions.at(op)(x, axes, stream);
  };
  const double bytes = bytes_in(x) + bytes_in(y) + bytes_in(call());

  static const CudaMemory from = make_device_memory(copy_bytes);
  static const CudaMemory to = make_device_memory(copy_bytes);
  const auto copy = [&] {
    check(cudaMemcpyAsync(to.get(), from.get(), copy_bytes, cudaMemcpyDeviceToDevice, native(stream)));
  };
  contest(
      state, [&] { return bytes / seconds_per_call(stream, call); },
      [&] { return 2 * copy_bytes / seconds_per_call(stream, copy); });
  state.counters["bytes"] = bytes;
}

std::vector<std::string> usual_bandwidth_cases() {
  std::vector<std::string> names;
  // All of 1 GiB, or nearly. Rows, columns, a middle axis, and two outer axes in both senses.
  for (const std::string op : {"sum", "max", "argmax", "norm_l2"}) {
    for (const char* shape : {"16384x16384/1", "16384x16384/0", "256x1024x1024/1", "256x1024x1024/0,1"}) {
      names.push_back(op + "/f32/" + shape);
    }
    if (op != "argmax") names.push_back(op + "/f32/256x1024x1024/0,2");  // PyTorch would have to copy first
  }
  names.insert(names.end(), {"permute/f32/16384x16384/1,0",
                             "permute/f32/256x1024x1024/0,2,1",
                             "permute/f32/256x1024x1024/2,1,0",
                             "permute/f16/16384x32768/1,0",
                             "permute/f64/16384x8192/1,0",
                             "permute/f32/16383x16385/1,0",
                             "permute/f32/268167x1001/1,0",
                             "permute/f16/16383x32769/1,0",
                             "permute/f32/89478485x3/1,0",
                             "permute/f32/3x89478485/1,0",
                             "permute/f16/3566x224x224x3/0,3,1,2",
                             "permute/f16/3566x3x224x224/0,2,3,1",
                             "sum/f32/268435456/0",
                             "sum/f32/2097152x128/1",
                             "sum/f32/2097152x128/0",
                             "sum/f32/134217728x2/1",
                             "sum/f32/134217728x2/0",
                             "sum/f16/31580641x17/1",
                             "sum/f16/178956970x3/0",
                             "sum/f32/268435x1000/0",
                             "sum/f32/5592405x16x3/1",
                             "sum/f32/16383x16383/1",
                             "sum/f32/16383x16383/0",
                             "sum/f64/16384x8192/1",
                             "sum/f64/16384x8192/0",
                             "sum/f16/16384x32768/1",
                             "sum/f16/16384x32768/0",
                             "argmax/bf16/10680x50257/1",
                             "add/f32/268435456",
                             "exp/f16/536870912",
                             "to_bf16/f32/268435456"});
  return names;
}

}  // namespace tidemark::bench
