#pragma once

// Notices when a copy of CUPTI starts, even one that is linked statically and has no symbols. Each begins by asking the
// driver's cuGetExportTable for the table through which tools subscribe.
namespace tidemark::cupti {

class Client;

/// Installs the hook if the driver is loaded, and returns whether the hook is in place. One thread calls it at a time.
bool hook_driver() noexcept;
bool has_seen_cupti_start() noexcept;
/// From now on, Client::give_way is called before any other copy of CUPTI gets that table.
void give_way_to_other_copies(Client& client) noexcept;

}  // namespace tidemark::cupti
