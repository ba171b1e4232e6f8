#include "daemon/report/markup.h"

#include <fmt/args.h>
#include <fmt/format.h>

#include <cmath>
#include <random>
#include <sstream>

#include "daemon/ledger/json.h"
#include "daemon/report/page_files.h"

namespace gpusoak {
namespace {

std::map<std::string, std::string> read_fragments() {
  const std::string opening = "<!-- ";
  std::map<std::string, std::string> fragments;
  for (const char* file : {"common.html", "report.html", "evidence.html", "fleet.html", "sweep.html"}) {
    std::istringstream lines{std::string(page_file(file))};
    std::string name;
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with(opening)) {
        name = line.substr(opening.size(), line.find(' ', opening.size()) - opening.size());
      } else {
        fragments[name] += line + '\n';
      }
    }
  }
  for (auto& [name, fragment] : fragments) fragment.erase(fragment.find_last_not_of('\n') + 1);
  return fragments;
}

}  // namespace

std::string escape(const std::string& text) {
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char letter) { return letter < 0x80; });
  // Through JSON, which replaces what isn't UTF-8.
  const std::string valid = is_ascii ? text : Json::parse(json_text(text)).get<std::string>();
  std::string escaped;
  for (const char letter : printable(valid)) {
    escaped += std::string_view("&<>\"'").find(letter) == std::string_view::npos ? std::string(1, letter)
                                                                                 : fmt::format("&#{};", int{letter});
  }
  return escaped;
}

Html fill(const std::string& name, std::initializer_list<Field> fields) {
  static const std::map<std::string, std::string> fragments = read_fragments();
  fmt::dynamic_format_arg_store<fmt::format_context> values;
  for (const Field& field : fields) {
    const auto* const html = std::get_if<Html>(&field.value);
    values.push_back(fmt::arg(field.name, html != nullptr ? html->markup : escape(std::get<std::string>(field.value))));
  }
  return {fmt::vformat(fragments.at(name), values)};
}

Html fill_each(const std::string& name, std::span<const std::string> texts) {
  Html all;
  for (const std::string& text : texts) all += fill(name, {{"text", text}});
  return all;
}

const char* class_of(Tone tone) {
  constexpr const char* kClasses[] = {"", "pass", "inconclusive", "fail"};
  return kClasses[static_cast<size_t>(tone)];
}

std::string html_document(const std::string& title, const Html& body, Updates updates) {
  std::random_device random;
  // The browser runs only the script that has this, even if text should ever get past the escaping.
  const std::string nonce = fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
  const Html page = fill("document", {{"title", title},
                                      {"nonce", nonce},
                                      {"live", updates == Updates::live ? "true" : "false"},
                                      {"style", Html{std::string(page_file("page.css"))}},
                                      {"script", Html{std::string(page_file("page.js"))}},
                                      {"body", body}});
  return page.markup + '\n';
}

Html html_table(const Rows& rows, const std::string& style) {
  if (rows.empty()) return {};
  Html headings;
  for (const TableCell& heading : rows.front()) headings += fill("heading", {{"text", heading.text}});
  Html body;
  for (const TableRow& row : std::span(rows).subspan(1)) {
    Html cells;
    for (size_t column = 0; column < row.size(); ++column) {
      const auto& [text, tone] = row[column];
      cells += fill("cell", {{"label", rows.front()[column].text}, {"class", class_of(tone)}, {"text", text}});
    }
    body += fill("row", {{"cells", cells}});
  }
  return fill("table", {{"class", style}, {"headings", headings}, {"rows", body}});
}

Html html_list(std::span<const std::string> items) {
  return items.empty() ? Html() : fill("list", {{"items", fill_each("item", items)}});
}

Html html_steps(const std::string& id, const std::string& title, std::span<const NextStep> steps) {
  Html items;
  for (const NextStep& step : steps)
    items += fill("step", {{"text", step.text}, {"commands", fill_each("command", step.commands)}});
  return steps.empty() ? items : fill("steps", {{"id", id}, {"title", title}, {"steps", items}});
}

Html heat_cell(const Tally& tally, Hue hue) {
  if (tally.trials == 0) return fill("no_trials");
  const auto [lower, upper] = interval(tally);
  // One shade for each decade, so that a rare failure is still easy to see.
  constexpr int kShades = 4;
  const int shade = tally.failures == 0 ? 0 : std::max(1, kShades - static_cast<int>(-std::log10(tally.ratio())));
  return fill("heat_cell", {{"class", fmt::format("{} shade{}", hue == Hue::fault ? "fault" : "calm", shade)},
                            {"failures", std::to_string(tally.failures)},
                            {"trials", std::to_string(tally.trials)},
                            {"lower", rate_text(lower)},
                            {"upper", rate_text(upper)},
                            {"rate", rate_text(tally.ratio())}});
}

}  // namespace gpusoak
