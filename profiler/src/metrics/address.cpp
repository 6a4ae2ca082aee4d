#include "metrics/address.hpp"

#include <charconv>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "base/text.hpp"

namespace tidemark {
namespace {

bool is_host(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) {
    return host.find_first_not_of("0123456789abcdef:.", 1) == host.size() - 1;
  }
  return host.find_first_not_of("0123456789abcdefghijklmnopqrstuvwxyz-.") == std::string_view::npos;
}

}  // namespace

Address Address::parse(std::string_view text) {
  Address address;
  std::string_view port = trim(text);
  if (const std::size_t colon = port.rfind(':'); colon != std::string_view::npos) {
    address.host = lower_case(port.substr(0, colon));
    port.remove_prefix(colon + 1);
  }
  if (address.host.empty() || address.host == "localhost") address.host = "127.0.0.1";

  const auto [end, error] = std::from_chars(port.begin(), port.end(), address.port);
  if (error != std::errc{} || end != port.end() || !is_host(address.host)) {
    throw InvalidInput{quote(text) +
                       " is not an address for metrics: write PORT or HOST:PORT, with a port up to 65535"};
  }
  return address;
}

}  // namespace tidemark
