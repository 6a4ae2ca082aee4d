#include "compute/listing.hpp"

#include <algorithm>
#include <numeric>

#include "tidemark/error.hpp"

namespace tidemark::viewer {
namespace {

std::string folded(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

/// A filter, worked out once for each origin and status so that an item costs no text search.
class Sieve {
 public:
  Sieve(const Inventory& inventory, const Filter& filter) {
    for (std::size_t start = 0; start < filter.text.size();) {
      const std::size_t end = std::min(filter.text.find(' ', start), filter.text.size());
      if (end > start) add_word(filter.text.substr(start, end - start));
      start = end + 1;
    }
    for (const Inventory::Origin& origin : inventory.origins) {
      const SiteText& site = origin.site;
      in_origin_.push_back(
          words_in({site.label, site.place, site.function, site.scopes, site.source, origin.stream, origin.module,
                    origin.category == Category::other ? "" : to_string(origin.category)}));
      at_site_.push_back(!filter.site || site == *filter.site);
    }
    for (const std::string& status : inventory.statuses) in_status_.push_back(words_in({status}));
  }

  bool passes(const Inventory::Item& item) const {
    return at_site_[item.origin] && (in_origin_[item.origin] | in_status_[item.status]) == wanted_ &&
           (!above_ || item.bytes > *above_) && (!below_ || item.bytes < *below_);
  }

  const std::string& problem() const { return problem_; }

 private:
  using Words = std::uint64_t;  ///< a bit for each
  static constexpr std::size_t most_words = 64;

  void add_word(const std::string& word) {
    if (word[0] == '>' || word[0] == '<') {
      try {
        (word[0] == '>' ? above_ : below_) = parse_size(word.substr(1));
      } catch (const InvalidInput& error) {
        problem_ = error.what();
      }
    } else if (words_.size() == most_words) {
      problem_ = "only the first 64 words count";
    } else {
      const bool unwanted = word.size() > 1 && word[0] == '-';
      if (!unwanted) wanted_ |= Words{1} << words_.size();
      words_.push_back(folded(word.substr(unwanted ? 1 : 0)));
    }
  }

  Words words_in(std::initializer_list<std::string_view> texts) const {
    Words found = 0;
    if (words_.empty()) return found;
    for (const std::string_view text : texts) {
      const std::string haystack = folded(std::string{text});
      for (std::size_t word = 0; word < words_.size(); ++word) {
        if (haystack.find(words_[word]) != std::string::npos) found |= Words{1} << word;
      }
    }
    return found;
  }

  std::vector<std::string> words_;
  Words wanted_ = 0;
  std::optional<std::uint64_t> above_;
  std::optional<std::uint64_t> below_;
  std::vector<Words> in_origin_;
  std::vector<Words> in_status_;
  std::vector<bool> at_site_;
  std::string problem_;
};

/// Each text's place among the distinct ones. Sorting numbers is several times quicker than sorting texts.
std::vector<std::uint64_t> ranks_of(const std::vector<std::string_view>& texts) {
  std::vector<std::string_view> sorted = texts;
  std::ranges::sort(sorted);
  std::vector<std::uint64_t> ranks;
  ranks.reserve(texts.size());
  for (const std::string_view text : texts) {
    ranks.push_back(static_cast<std::uint64_t>(std::ranges::lower_bound(sorted, text) - sorted.begin()));
  }
  return ranks;
}

/// The texts that a column draws from, if it is one of text.
std::vector<std::string_view> texts_of(const Inventory& inventory, std::size_t column) {
  if (column == Listing::status) return {inventory.statuses.begin(), inventory.statuses.end()};
  std::vector<std::string_view> texts;
  if (column == Listing::current) {
    for (const Inventory::Buffer& buffer : inventory.buffers) texts.push_back(buffer.current);
  }
  for (const Inventory::Origin& origin : inventory.origins) {
    if (column == Listing::label) texts.push_back(origin.site.label);
    if (column == Listing::line) texts.push_back(origin.site.place);
    if (column == Listing::stream) texts.push_back(origin.stream);
  }
  return texts;
}

/// Rises with how long ago it was. What is not known counts as oldest.
std::uint64_t staleness(Time time) { return time < Time{} ? UINT64_MAX : ~static_cast<std::uint64_t>(time.count()); }

std::uint64_t sort_key(const Inventory& inventory, const Inventory::Item& item, std::size_t column,
                       const std::vector<std::uint64_t>& ranks) {
  const bool raw = item.buffer == Inventory::none;
  const auto last = [&](auto side) {
    if (raw || (inventory.buffers[item.buffer].*side).empty()) return UINT64_MAX;
    return staleness((inventory.buffers[item.buffer].*side).front().time);
  };
  switch (column) {
    case Listing::size:
      return item.bytes;
    case Listing::status:
      return ranks[item.status];
    case Listing::current:
      return raw ? UINT64_MAX : ranks[item.buffer];
    case Listing::age:
      return staleness(item.born);
    case Listing::device_use:
      return last(&Inventory::Buffer::on_device);
    case Listing::host_use:
      return last(&Inventory::Buffer::on_host);
    case Listing::address:
      return item.address;
    default:
      return ranks[item.origin];
  }
}

}  // namespace

Listing listing_of(const Shared<Inventory>& inventory, const Filter& filter, Order order) {
  const Sieve sieve{*inventory, filter};
  const std::vector<std::uint64_t> ranks = ranks_of(texts_of(*inventory, order.column));
  Listing listing{.inventory = inventory, .problem = sieve.problem()};

  std::vector<std::pair<std::uint64_t, std::uint32_t>> keyed;
  for (std::uint32_t index = 0; index < inventory->items.size(); ++index) {
    const Inventory::Item& item = inventory->items[index];
    if (!sieve.passes(item)) continue;
    const std::uint64_t key = sort_key(*inventory, item, order.column, ranks);
    keyed.emplace_back(order.descending ? ~key : key, index);
    if (index < inventory->blocks && !item.pending) listing.bytes += item.bytes;
  }
  std::ranges::sort(keyed);

  listing.rows.reserve(keyed.size());
  listing.row_of_item.resize(inventory->items.size(), Inventory::none);
  for (const auto& [key, index] : keyed) {
    listing.row_of_item[index] = static_cast<std::uint32_t>(listing.rows.size());
    listing.rows.push_back(index);
  }
  return listing;
}

}  // namespace tidemark::viewer
