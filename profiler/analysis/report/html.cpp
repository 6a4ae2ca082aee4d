#include "analysis/report/html.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <ranges>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "tidemark/profiler.hpp"
#include "tidemark/recording/flame_graph.hpp"
#include "tidemark/units.hpp"

#include "analysis/report/wording.hpp"
#include "html_template.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

// What keeps the page small. The curves take at most 2.6 MiB and their names 1 MiB, and the flame graphs 2 MiB.
constexpr std::size_t html_document_bytes = 1_MiB;  ///< for the report's, and again for a job's
constexpr std::size_t html_heaps = 8;
constexpr std::size_t html_main_slices = 2000;
constexpr std::size_t html_other_slices = 400;
constexpr std::size_t html_marks = 2000;
constexpr std::size_t html_flames = 8;
constexpr std::size_t html_flame_bytes = 2_MiB;
constexpr std::size_t html_name_columns = 200;

/// How much of each list and text is kept.
struct Cut {
  std::size_t rows = 0;
  std::size_t columns = 0;
};

/// With its texts printable, so that a control character or a stray byte reads as it does in the text report.
// NOLINTNEXTLINE(misc-no-recursion): as deep as our own document
Json cut_down(const Json& json, Cut cut) {
  if (json.is_string()) return shorten(json.get_ref<const std::string&>(), cut.columns);
  if (!json.is_structured()) return json;
  Json kept(json.type());
  if (json.is_object()) {
    for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) kept[key] = cut_down(value, cut);
  } else {
    for (std::size_t row = 0; row < std::min(json.size(), cut.rows); ++row) kept.push_back(cut_down(json[row], cut));
  }
  return kept;
}

/// Inside a script element, "</script" would end it and "<!--" could keep it from ending.
std::string script_text(const Json& json) {
  std::string text;
  for (const char character : to_text(json)) {
    text += character == '<' ? std::string_view{"\\u003c"} : std::string_view{&character, 1};
  }
  return text;
}

/// The document with as much of its lists and texts as fits.
Json fitted(Json document, std::size_t rows) {
  for (Json& finding : document["findings"]) {
    if (!finding["chain"].is_string()) continue;
    Json lines = Json::array();
    for (const auto line : std::views::split(finding["chain"].get_ref<const std::string&>(), '\n')) {
      lines.push_back(std::string{line.begin(), line.end()});
    }
    finding["chain"] = std::move(lines);
  }
  for (Cut cut{rows, 1000};; cut = {cut.rows / 2, std::max(cut.columns / 2, html_name_columns)}) {
    Json kept = cut_down(document, cut);
    // There are few, and they are what the page is for.
    kept["findings"] = Json::array();
    for (const Json& finding : document["findings"]) kept["findings"].push_back(cut_down(finding, cut));
    if (cut.rows <= 1 || script_text(kept).size() <= html_document_bytes) return kept;
  }
}

Json page_report_json(const Report& report) {
  Json document = report_json(report);
  for (const char* unused : {"copies", "ooms", "overflows", "holders", "locality", "bounces", "calls", "kernels"})
    document.erase(unused);
  return fitted(std::move(document), 100);
}

Json words_json(const Report& report, const JobReport* job) {
  const std::string caveat = describe_caveat(report);
  Json words{{"title", job != nullptr ? job->program : title_of(report)},
             {"version", version()},
             {"caveats", Json::array()},
             {"leaks_title", leaks_title(report)},
             {"leaks", describe_leaks(report)}};
  if (!caveat.empty()) words["caveats"].push_back("Note: " + shorten(caveat, html_name_columns));
  for (const FindingKind& kind : finding_kinds()) words["titles"][kind.id] = kind.title;
  return words;
}

double in_seconds(Time time) { return std::chrono::duration<double>{time}.count(); }

/// Each layer as its changes from slice to slice, which are mostly 0.
Json layers_json(const std::vector<MemoryCurve::Layer>& layers, bool ends_with_rest) {
  Json list = Json::array();
  for (const MemoryCurve::Layer& layer : layers) {
    std::vector<std::int64_t> changes;
    changes.reserve(layer.bytes.size());
    for (double before = 0; const double bytes : layer.bytes)
      changes.push_back(static_cast<std::int64_t>(bytes - std::exchange(before, bytes)));
    list.push_back({{"name", shorten(layer.name, html_name_columns)},
                    {"source", shorten(layer.source, html_name_columns)},
                    {"is_rest", ends_with_rest && &layer == &layers.back()},
                    {"changes", changes}});
  }
  return list;
}

Json heap_timeline_json(const Report& report, const History& history, HeapId heap, Interval shown, std::size_t slices) {
  const MemoryCurve curve = history.memory(heap, shown, slices);
  // The page opens with the first.
  Json stackings = Json::object();
  if (curve.has_categories()) stackings["category"] = layers_json(curve.by_category, true);
  if (curve.has_lines()) stackings["line"] = layers_json(curve.by_line, true);
  if (curve.by_label.size() > 2) stackings["label"] = layers_json(curve.by_label, true);
  stackings["state"] = layers_json(curve.by_state, false);

  std::vector<MemoryCurve::Layer> off_device = curve.off_device;
  std::erase_if(off_device, [](const MemoryCurve::Layer& layer) { return std::ranges::max(layer.bytes) == 0; });

  Json ooms = Json::array();
  for (const OomEvent& oom : report.end->oom_events()) {
    if (oom.what.heap == heap) ooms.push_back(in_seconds(oom.time));
  }
  const History::Peak peak = history.peak(heap);
  return {{"name", shorten(heap_name(*report.end, heap), html_name_columns)},
          {"slices", slices},
          {"peak_bytes", peak.requested},
          {"peak_seconds", in_seconds(peak.time)},
          {"oom_seconds", std::move(ooms)},
          {"stackings", std::move(stackings)},
          {"off_device", layers_json(off_device, false)}};
}

/// From just before the first memory or OOM. A program may import for a minute, and then work for seconds.
Interval shown_interval(const Report& report, const History& history, std::span<const HeapFigures> heaps) {
  constexpr std::size_t slices = 100;
  Time first = report.end->oom_events().empty() ? report.extent.end : report.end->oom_events().front().time;
  for (const HeapFigures& figures : heaps) {
    const MemoryCurve curve = history.memory(figures.heap.id, report.extent, slices);
    for (std::size_t slice = 0; slice < slices && curve.times[slice] < first; ++slice) {
      const auto holds_any = [slice](const MemoryCurve::Layer& state) { return state.bytes[slice] > 0; };
      if (std::ranges::any_of(curve.by_state, holds_any)) first = curve.times[slice];
    }
  }
  return {std::max(report.extent.begin, first - ((report.extent.end - report.extent.begin) / 100)), report.extent.end};
}

Json timeline_json(const Report& report, const History& history) {
  std::vector<HeapFigures> heaps = report.heaps;
  std::ranges::stable_sort(heaps, std::greater{}, [](const HeapFigures& figures) {
    return std::pair{figures.heap.kind == MemoryKind::device, figures.peak_requested};
  });
  heaps.resize(std::min(heaps.size(), html_heaps));
  const Interval shown = shown_interval(report, history, heaps);

  Json json{{"from_seconds", in_seconds(shown.begin)},
            {"to_seconds", in_seconds(shown.end)},
            {"step_ends", Json::array()},
            {"gaps", Json::array()},
            {"heaps", Json::array()}};
  for (const auto& [time, number] : history.step_ends(shown, html_marks))
    json["step_ends"].push_back(Json::array({in_seconds(time), number}));
  for (const auto& [begin, end] : history.gaps()) {
    if (json["gaps"].size() < html_marks) json["gaps"].push_back(Json::array({in_seconds(begin), in_seconds(end)}));
  }

  for (const HeapFigures& figures : heaps) {
    const std::size_t slices = json["heaps"].empty() ? html_main_slices : html_other_slices;
    json["heaps"].push_back(heap_timeline_json(report, history, figures.heap.id, shown, slices));
  }
  return json;
}

/// The largest nodes that fit in `bytes`. A node comes after its parent, and after its larger siblings.
Json flame_nodes_json(const FlameGraph& graph, std::size_t bytes) {
  constexpr std::array kinds{"frame", "users", "label", "category"};
  // Each has a node, and its parent's place in the list.
  std::multimap<std::uint64_t, std::pair<std::uint32_t, Json>, std::greater<>> waiting;
  waiting.emplace(0, std::pair{0, Json{}});
  Json list = Json::array();
  while (!waiting.empty()) {
    const auto [index, parent] = waiting.extract(waiting.begin()).mapped();
    const FlameGraph::Node& node = graph.nodes[index];
    Json row =
        cut_down({{"name", node.name}, {"path", node.path}, {"source", node.source}}, {.columns = html_name_columns});
    row.update({{"kind", kinds.at(static_cast<std::size_t>(node.kind))},
                {"parent", parent},
                {"bytes", node.bytes},
                {"blocks", node.blocks}});
    const std::size_t size = script_text(row).size() + 1;
    if (size > bytes) break;
    bytes -= size;
    for (const std::uint32_t child : node.children)
      waiting.emplace(graph.nodes[child].bytes, std::pair{child, Json(list.size())});
    list.push_back(std::move(row));
  }
  return list;
}

Json flames_json(const Report& report, const History& history) {
  StackResolver resolver;
  Json list = Json::array();
  for (const OwnedPeak& peak : report.peaks | std::views::take(html_flames)) {
    const std::size_t bytes = html_flame_bytes / 2 / std::min(report.peaks.size(), html_flames);
    const std::vector<Holding> holdings = holdings_in(*history.at(peak.recorded.time), peak.heaps);
    const auto tree = [&](LibraryFrames frames) {
      return flame_nodes_json(flame_graph(*report.end, holdings, resolver, frames), bytes);
    };
    Json& trees = list.emplace_back(Json{{"folded", tree(LibraryFrames::folded)}});
    if (Json all = tree(LibraryFrames::all); all != trees["folded"]) trees["all"] = std::move(all);
  }
  return list;
}

}  // namespace

std::string report_html(const Report& report, const History& history, const JobReport* job) {
  const Json data{{"report", page_report_json(report)},
                  {"job", job != nullptr ? fitted(job_json(*job), 1024) : Json{}},
                  {"words", words_json(report, job)},
                  {"timeline", timeline_json(report, history)},
                  {"flames", flames_json(report, history)}};
  constexpr std::string_view marker = "{{data}}";
  std::string page{html_template};
  return page.replace(page.find(marker), marker.size(), script_text(data));
}

}  // namespace tidemark::command
