// Numbers, times and names as people read them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace gpusoak {

/// Seconds since 1970.
using UnixTime = double;
constexpr double kSecondsPerDay = 86400;

UnixTime unix_now();
/// 2026-01-31T12:00:00Z
std::string iso_time(UnixTime time);
std::optional<UnixTime> parse_iso_time(const std::string& text);
/// 45s, 2m05s, 1h30m, 2d3h
std::string duration_text(double seconds);
/// 950, 12.3k, 4.56M
std::string count_text(double count);
std::string bytes_text(uint64_t bytes);
/// 62.1 TOP/s, or in bytes, 370 GB/s
std::string speed_text(double per_second, bool in_bytes);
/// 0, 1 in 4, 1 in 3.23M
std::string rate_text(double rate);
std::string hex_word(uint32_t word);
std::string join(std::span<const std::string> items, const char* separator = ", ");
template <class Numbers>
std::string join_numbers(const Numbers& numbers, const char* separator = ", ") {
  std::vector<std::string> items;
  items.reserve(numbers.size());
  for (const auto number : numbers) items.push_back(std::to_string(number));
  return join(items, separator);
}
/// Quoted, if a shell needs that.
std::string shell_word(const std::string& text);
/// Without control characters, so that text from outside can't add lines or drive a terminal.
std::string printable(std::string text);

/// "unknown WHAT 'name'; did you mean 'nearest'?"
std::string unknown_name(std::string_view what, const std::string& name, std::span<const std::string> valid);

}  // namespace gpusoak
