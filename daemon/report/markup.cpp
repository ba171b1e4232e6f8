#include "daemon/report/markup.h"

#include <fmt/core.h>

#include <cmath>

#include "daemon/report/page_files.h"
#include "daemon/support/text.h"

namespace gpusoak {

std::string escape(const std::string& text) {
  std::string escaped;
  // Through JSON, which replaces what isn't UTF-8.
  for (const char letter : Json::parse(json_text(printable(text))).get<std::string>()) {
    escaped += std::string_view("&<>\"'").find(letter) == std::string_view::npos ? std::string(1, letter)
                                                                                 : fmt::format("&#{};", int{letter});
  }
  return escaped;
}

std::string html_document(const std::string& title, const std::string& body, bool reloads) {
  return fmt::format(
      "<!doctype html>\n<html lang=en><head><meta charset=utf-8><meta name=viewport content='width=device-width'>"
      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'; img-src "
      "data:\">"
      "{}<link rel=icon href='data:,'><title>{}</title><style>{}</style></head>\n<body>{}</body></html>\n",
      reloads ? "<meta http-equiv=refresh content=10>" : "", escape(title), page_file("page.css"), body);
}

std::string html_table(const Rows& rows) {
  std::string html = "<table>";
  for (const auto& row : rows) {
    html += "<tr>";
    for (const std::string& cell : row)
      html += fmt::format("<{0}>{1}</{0}>", &row == &rows.front() ? "th" : "td", escape(cell));
    html += "</tr>\n";
  }
  return html + "</table>";
}

std::string html_list(std::span<const std::string> items) {
  std::string html;
  for (const std::string& item : items) html += "<li>" + escape(item) + "</li>";
  return html.empty() ? "" : "<ul>" + html + "</ul>";
}

std::string heat_cell(const Tally& tally) {
  if (tally.trials == 0) return "<td class=heat></td>";
  const auto [lower, upper] = interval(tally);
  // Four decades from pale to dark, so that a rare failure is still easy to see.
  const double depth = tally.failures == 0 ? 0 : std::max(0.0, 1 + std::log10(tally.ratio()) / 4);
  const std::string colours = tally.failures == 0
                                  ? "background:#edf5f0;color:#5a6577"
                                  : fmt::format("background:hsl({:.0f},80%,{:.0f}%);color:{}", 40 - 30 * depth,
                                                84 - 44 * depth, depth > 0.7 ? "#fff" : "#000");
  return fmt::format("<td class=heat style='{}' title='{} of {} trials; 95% interval {} to {}'>{}</td>", colours,
                     tally.failures, tally.trials, rate_text(lower), rate_text(upper), rate_text(tally.ratio()));
}

}  // namespace gpusoak
