#include "analysis/report/driver_tables.hpp"

#include <algorithm>

#include "tidemark/recording/driver_findings.hpp"
#include "tidemark/units.hpp"

#include "analysis/report/tables.hpp"
#include "analysis/report/wording.hpp"

namespace tidemark::command {

using namespace recording;

Table library_table(const HeapModel& model) {
  Table table{.columns = {{"library", true}, {"memory", true}, {"reserved"}, {"in bytes"}, {"peak"}, {"allocations"}}};
  for (const LibraryFigures& row : libraries(model)) {
    table.rows.push_back({{row.library, row.device + " " + row.kind, format_size(row.reserved),
                           format_count(row.reserved), format_size(row.peak), format_count(row.allocations)}});
  }
  for (const DeviceLedger& device : device_ledgers(model)) {
    if (!device.is_watched_at_driver) continue;
    table.rows.push_back({{"(unattributed)", device.device + " device", size_or_unavailable(device.unattributed),
                           device.unattributed ? format_count(*device.unattributed) : "", "", ""}});
  }
  return table;
}

Table copy_table(const HeapModel& model) {
  Table table{.columns = {{"copied"},
                          {"copies"},
                          {"mean"},
                          {"size", true},
                          {"direction", true},
                          {"host memory", true},
                          {"device", true}}};
  for (const CopyFigures& row : driver_copies(model)) {
    table.rows.push_back({{format_size(row.bytes), format_count(row.copies),
                           format_size(row.bytes / std::max<std::uint64_t>(row.copies, 1)), row.size, row.direction,
                           row.kind == "device" ? "" : row.kind, row.device}});
  }
  return table;
}

Table pageable_table(const HeapModel& model) {
  Table table = table_of_sites({{"copies"}, {"repeated"}, {"device", true}});
  for (const PageableCopies& finding : pageable_copies(model)) {
    add_site(table, {format_count(finding.copies), format_count(finding.repeated), finding.device}, finding.site);
  }
  return table;
}

std::string repeated_copies(std::uint64_t count) {
  return format_count(count) + (count == 1 ? " repeated pageable copy" : " repeated pageable copies");
}

}  // namespace tidemark::command
