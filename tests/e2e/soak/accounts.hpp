#pragma once

#include <filesystem>
#include <string>

#include "tidemark/runtime.hpp"

// Checks that the numbers add up. Each throws if they do not.
namespace tidemark::soak {

/// At any moment.
void audit(const Runtime& runtime);
/// Once everything has been released and trimmed away.
void audit_at_rest(const Runtime& runtime);
/// Under `tidemark run`, a scrape also has what the ledger sees of the other libraries.
void audit_scrape(const std::string& text);
/// Of a finished recording, by way of `tidemark report`. False if it dropped events, and so could not be judged whole.
bool audit_recording(const std::filesystem::path& path);

}  // namespace tidemark::soak
