#include "cli/top/top_watch.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "tidemark/recording/summary.hpp"
#include "tidemark/units.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

/// How soon the program's end is noticed.
constexpr std::chrono::milliseconds poll_interval{100};
constexpr std::ptrdiff_t process_rows = 8;

bool is_live(const Group::Member& member) { return member.source->status().state != Source::State::finished; }

/// With the figures of its main heap.
Table::Row process_row(const Group::Member& member, bool is_shown) {
  const char* const state = is_live(member) ? "" : member.source->status().truncated ? "killed" : "ended";
  const std::shared_ptr<const HeapModel> model = member.source->history().latest();
  const HeapId main = main_heap(*model);
  Table::Row row{
      {is_shown ? ">" : "", member.rank ? std::to_string(*member.rank) : "", std::to_string(member.process)}};
  if (main == HeapId{}) {
    row.cells.insert(row.cells.end(), {"-", "-", "-", "-"});
  } else {
    const HeapFigures& heap = model->heaps()[static_cast<std::size_t>(main) - 1];
    row.cells.insert(row.cells.end(), {heap_name(*model, main), format_size(heap.bytes.requested),
                                       format_size(heap.peak_requested), format_size(heap.bytes.reserved)});
  }
  const std::uint64_t ooms = oom_count(*model);
  row.cells.insert(row.cells.end(), {ooms == 0 ? "" : format_count(ooms), state});
  return row;
}

Table process_table(const std::vector<Group::Member>& members, std::uint64_t shown) {
  Table table{
      .columns = {{""}, {"rank"}, {"process"}, {"heap", true}, {"live"}, {"peak"}, {"reserved"}, {"OOMs"}, {"", true}}};
  if (members.size() < 2) return table;
  const std::ptrdiff_t rows = std::min(process_rows, std::ssize(members));
  const std::ptrdiff_t place = std::ranges::find(members, shown, &Group::Member::key) - members.begin();
  const auto first = members.begin() + std::clamp<std::ptrdiff_t>(place - (rows / 2), 0, std::ssize(members) - rows);
  for (auto member = first; member != first + rows; ++member)
    table.rows.push_back(process_row(*member, member->key == shown));
  if (members.size() > table.rows.size()) {
    table.rows.back().notes.push_back("and " + format_count(members.size() - table.rows.size()) + " more");
  }
  return table;
}

}  // namespace

Watch::Watch(const Group& group, Group::Member first, Clock::duration interval)
    : group_{group}, shown_{std::move(first)}, interval_{interval} {
  renew();
}

Watch::Clock::time_point Watch::next_poll() const { return std::min(due_, Clock::now() + poll_interval); }

bool Watch::update() {
  if (Clock::now() < due_ && !is_finished()) return false;
  renew();
  return true;
}

void Watch::step(int places) {
  show(neighbour(group_.members(), shown_.key, places));
  is_picked_ = true;
  renew();
}

bool Watch::is_finished() const { return !group_.may_grow() && std::ranges::none_of(group_.members(), is_live); }

void Watch::show(const Group::Member& member) {
  if (member.key != shown_.key) frame_.reset();  // changes are since a frame of the same process
  shown_ = member;
}

void Watch::renew() {
  gone_ = is_finished();
  const std::vector<Group::Member> members = group_.members();
  if (const auto live = std::ranges::find_if(members, is_live);
      live != members.end() && !is_picked_ && !is_live(shown_)) {
    show(*live);
  }
  const History& history = shown_.source->history();
  frame_ = std::make_unique<TopFrame>(Report{history, history.latest(), status()}, frame_.get());
  processes_ = process_table(members, shown_.key);
  due_ = Clock::now() + interval_;
}

}  // namespace tidemark::command
