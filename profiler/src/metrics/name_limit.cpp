#include "metrics/name_limit.hpp"

#include <map>
#include <set>

#include "tidemark/units.hpp"

#include "base/locks.hpp"

namespace tidemark {
namespace {

constexpr std::size_t max_names_of_a_label = 256;

auto& published_names = *new std::map<std::string, std::set<std::string>>;  // by label; guarded by table_mutex

void limit_name(const std::string& label, std::string& name) {
  // Before anything is added up, as two names that print alike must not make the same series twice.
  name = printable(name);
  const std::scoped_lock lock{table_mutex};
  std::set<std::string>& names = published_names[label];
  if (names.size() < max_names_of_a_label) {
    names.insert(name);
  } else if (!names.contains(name)) {
    name = "(too many names)";
  }
}

}  // namespace

void limit_names(MemoryReport& report) {
  for (PoolStats& pool : report.pools) {
    for (CacheStats& cache : pool.caches) limit_name("cache", cache.name);
  }
  for (CacheStats& cache : report.caches) limit_name("cache", cache.name);
  for (CallStats& op : report.op_times) limit_name("op", op.name);
  for (Sample& sample : report.samples) {
    for (auto& [label, name] : sample.labels) limit_name(label, name);
  }
}

}  // namespace tidemark
