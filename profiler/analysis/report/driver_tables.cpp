#include "analysis/report/driver_tables.hpp"

#include <algorithm>

#include "tidemark/units.hpp"

#include "analysis/report/tables.hpp"
#include "analysis/report/wording.hpp"

namespace tidemark::command {

using namespace recording;

Table library_table(const Report& report) {
  Table table{.columns = {{"library", true}, {"memory", true}, {"reserved"}, {"in bytes"}, {"peak"}, {"allocations"}}};
  for (const LibraryFigures& row : report.libraries) {
    table.rows.push_back({{row.library, row.device + " " + row.kind, format_size(row.reserved),
                           format_count(row.reserved), format_size(row.peak), format_count(row.allocations)}});
  }
  for (const DeviceMemory& device : report.devices) {
    if (!device.is_watched_at_driver) continue;
    table.rows.push_back({{"(unattributed)", device.device + " device", size_or_unavailable(device.unattributed),
                           device.unattributed ? format_count(*device.unattributed) : "", "", ""}});
  }
  return table;
}

Table copy_table(const Report& report) {
  Table table{.columns = {{"copied"},
                          {"copies"},
                          {"mean"},
                          {"size", true},
                          {"direction", true},
                          {"host memory", true},
                          {"device", true}}};
  for (const CopyFigures& row : report.copies) {
    table.rows.push_back({{format_size(row.bytes), format_count(row.copies),
                           format_size(row.bytes / std::max<std::uint64_t>(row.copies, 1)), row.size, row.direction,
                           row.kind == "device" ? "" : row.kind, row.device}});
  }
  return table;
}

Table pageable_table(const Report& report) {
  Table table = table_of_sites({{"copies"}, {"repeated"}, {"device", true}});
  for (const PageableCopies& row : report.pageable_copies) {
    add_site(table, {format_count(row.copies), format_count(row.repeated), row.device}, row.site);
  }
  return table;
}

}  // namespace tidemark::command
