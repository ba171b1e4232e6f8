// Text that fits a terminal. Every function makes what it is given printable.
#pragma once

#include <string>
#include <vector>

namespace gpusoak {

constexpr size_t kTerminalWidth = 80;

/// How a text bears on a verdict, which gives it its colour.
enum class Tone { plain, good, doubtful, bad };

struct TableCell {
  TableCell(std::string content, Tone its_tone = Tone::plain)  // NOLINT(google-explicit-constructor)
      : text(std::move(content)), tone(its_tone) {}
  TableCell(const char* content) : text(content) {}  // NOLINT(google-explicit-constructor)

  std::string text;
  Tone tone = Tone::plain;
};

using TableRow = std::vector<TableCell>;
using Rows = std::vector<TableRow>;

enum class Ink { plain, coloured };

/// Coloured if this descriptor is a terminal whose user hasn't asked for plain text with NO_COLOR.
Ink ink_for(int descriptor);
/// Colours the line's first word.
std::string painted(const std::string& line, Tone tone, Ink ink);

/// Lines that break between words. The first starts with `lead`, and the others are indented as far.
std::string wrapped(const std::string& text, const std::string& lead = "");
/// The same for a shell command, which can still be pasted.
std::string wrapped_command(const std::string& command, const std::string& lead);
/// Columns as wide as their widest cell. The last is wrapped if it is too wide.
std::string table_text(const Rows& rows, Ink ink = Ink::plain);

}  // namespace gpusoak
