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

void paint(std::string& text, size_t start, size_t length, Tone tone, Ink ink) {
  constexpr int kColours[] = {0, 32, 33, 31};
  if (ink == Ink::plain || tone == Tone::plain) return;
  text.replace(start, length,
               fmt::format("\x1b[1;{}m{}\x1b[0m", kColours[static_cast<size_t>(tone)], text.substr(start, length)));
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

std::string table_text(const Rows& rows, Ink ink) {
  constexpr size_t kNarrowest = 24;
  std::vector<size_t> widths;
  for (const TableRow& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].text.size());
  }
  std::string text;
  for (const TableRow& row : rows) {
    std::string lead;
    std::vector<size_t> starts;
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      starts.push_back(lead.size());
      lead += fmt::format("{:{}}", printable(row[i].text), widths[i] + 2);
    }
    const std::string& last = row.back().text;
    const bool is_one_word = last.find(' ') == std::string::npos;
    const bool has_room =
        lead.size() + (is_one_word ? last.size() : std::min(widths.back(), kNarrowest)) <= kTerminalWidth;
    std::string lines = has_room || last.empty() ? wrapped(last, lead) : wrapped("", lead) + wrapped(last, "    ");
    // From the right, since the codes move what follows them.
    for (size_t i = starts.size(); i-- > 0;) paint(lines, starts[i], row[i].text.size(), row[i].tone, ink);
    text += lines;
  }
  return text;
}

Ink ink_for(int descriptor) {
  const auto variable = [](const char* name) {
    return std::string_view(std::getenv(name) != nullptr ? std::getenv(name) : "");
  };
  return isatty(descriptor) != 0 && variable("NO_COLOR").empty() && variable("TERM") != "dumb" ? Ink::coloured
                                                                                               : Ink::plain;
}

std::string painted(const std::string& line, Tone tone, Ink ink) {
  std::string text = line;
  paint(text, 0, line.find_first_of(" :"), tone, ink);
  return text;
}

}  // namespace gpusoak
