// Text that fits a terminal. Every function makes what it is given printable.
#pragma once

#include <string>
#include <vector>

namespace gpusoak {

constexpr size_t kTerminalWidth = 80;

using Rows = std::vector<std::vector<std::string>>;

/// Lines that break between words. The first starts with `lead`, and the others are indented as far.
std::string wrapped(const std::string& text, const std::string& lead = "");
/// The same for a shell command, which can still be pasted.
std::string wrapped_command(const std::string& command, const std::string& lead);
/// Columns as wide as their widest cell. The last is wrapped if it is too wide.
std::string table_text(const Rows& rows);

/// Whether this descriptor is a terminal whose user hasn't asked for plain text with NO_COLOR.
bool wants_colour(int descriptor);
/// Colours a verdict where it begins a line, or follows a GPU's number in a table.
std::string with_coloured_verdicts(const std::string& text);

}  // namespace gpusoak
