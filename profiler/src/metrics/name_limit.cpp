#include "metrics/name_limit.hpp"

#include <map>
#include <set>

#include "tidemark/limit_notice.hpp"
#include "tidemark/units.hpp"

#include "base/locks.hpp"

namespace tidemark {
namespace {

constexpr std::size_t max_names_of_a_label = 256;

struct PublishedNames {
  std::set<std::string> names;
  LimitNotice full;
};

auto& published_names = *new std::map<std::string, PublishedNames>;  // by label; guarded by table_mutex

void limit_name(const std::string& label, std::string& name) {
  // Before anything is added up, as two names that print alike must not make the same series twice.
  name = printable(name);
  std::unique_lock lock{table_mutex};
  auto& [names, full] = published_names[label];
  if (names.size() < max_names_of_a_label) names.insert(name);
  if (names.contains(name)) return;

  lock.unlock();
  name = "(too many names)";
  full.send(max_names_of_a_label, "values of the metric label " + quote(label),
            "new ones are added together as " + quote(name));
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
