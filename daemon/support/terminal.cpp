#include "daemon/support/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "daemon/support/text.h"

namespace gpusoak {
namespace {

/// `ending` goes at the end of each line but the last. A word that is longer than a line stays whole.
std::string break_lines(const std::string& text, const std::string& lead, size_t indent, const std::string& ending) {
  std::string lines;
  std::string line = lead;
  bool has_word = false;
  std::istringstream words(printable(text));
  for (std::string word; words >> word; has_word = true) {
    if (has_word && line.size() + 1 + word.size() + ending.size() > kTerminalWidth) {
      lines += line + ending + '\n';
      line.assign(indent, ' ');
    } else if (has_word) {
      line += ' ';
    }
    line += word;
  }
  line.erase(line.find_last_not_of(' ') + 1);
  return lines + line + '\n';
}

}  // namespace

std::string wrapped(const std::string& text, const std::string& lead) {
  return break_lines(text, lead, lead.size(), "");
}

std::string wrapped_command(const std::string& command, const std::string& lead) {
  // A break within quotes would change what they hold.
  if (command.find('\'') != std::string::npos) return lead + printable(command) + '\n';
  return break_lines(command, lead, lead.size() + 2, " \\");
}

std::string table_text(const Rows& rows) {
  constexpr size_t kNarrowest = 24;
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string lead;
    for (size_t i = 0; i + 1 < row.size(); ++i) lead += fmt::format("{:{}}", printable(row[i]), widths[i] + 2);
    const bool is_one_word = row.back().find(' ') == std::string::npos;
    const bool has_room =
        lead.size() + (is_one_word ? row.back().size() : std::min(widths.back(), kNarrowest)) <= kTerminalWidth;
    if (has_room || row.back().empty()) {
      text += wrapped(row.back(), lead);
    } else {
      text += wrapped("", lead) + wrapped(row.back(), "    ");
    }
  }
  return text;
}

bool wants_colour(int descriptor) {
  const auto variable = [](const char* name) {
    return std::string_view(std::getenv(name) != nullptr ? std::getenv(name) : "");
  };
  return isatty(descriptor) != 0 && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
}

std::string with_coloured_verdicts(const std::string& text) {
  constexpr std::pair<std::string_view, int> kColours[] = {{"PASS", 32}, {"pass ", 32},        {"ok so far", 32},
                                                           {"FAIL", 31}, {"INCONCLUSIVE", 33}, {"inconclusive ", 33}};
  std::string coloured;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line); coloured += line + '\n') {
    const size_t start =
        line.starts_with(' ') ? line.size() : std::min(line.size(), line.find_first_not_of("0123456789 "));
    for (const auto& [word, colour] : kColours) {
      const bool is_in_place = start > 0 || std::isupper(word.front()) != 0;
      if (is_in_place && line.compare(start, word.size(), word) == 0)
        line.replace(start, word.size(), fmt::format("\x1b[1;{}m{}\x1b[0m", colour, word));
    }
  }
  return coloured;
}

}  // namespace gpusoak
