#include "daemon/support/text.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <cmath>
#include <numeric>
#include <utility>

namespace gpusoak {
namespace {

size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      diagonal = std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == b[i - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}

}  // namespace

UnixTime unix_now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string iso_time(UnixTime time) { return fmt::format("{:%FT%TZ}", fmt::gmtime(static_cast<std::time_t>(time))); }

std::optional<UnixTime> parse_iso_time(const std::string& text) {
  std::tm parts{};
  const char* const rest = strptime(text.c_str(), "%FT%TZ", &parts);
  return rest != nullptr ? std::optional(static_cast<UnixTime>(timegm(&parts))) : std::nullopt;
}

std::string duration_text(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  if (whole < 86400) return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
  return fmt::format("{}d{}h", whole / 86400, whole / 3600 % 24);
}

std::string count_text(double count) {
  const char* suffix = "";
  for (const char* larger : {"k", "M", "G", "T", "P"}) {
    if (count < 999.5) break;
    count /= 1000;
    suffix = larger;
  }
  return fmt::format("{:.3g}{}", count, suffix);
}

std::string bytes_text(uint64_t bytes) {
  return bytes < 1 << 30 ? fmt::format("{} MiB", bytes >> 20) : fmt::format("{:.1f} GiB", std::ldexp(bytes, -30));
}

std::string speed_text(double per_second, bool in_bytes) {
  const std::string count = count_text(per_second);
  const size_t digits = count.find_last_of("0123456789") + 1;
  return fmt::format("{} {}{}", count.substr(0, digits), count.substr(digits), in_bytes ? "B/s" : "OP/s");
}

std::string rate_text(double rate) {
  if (rate == 0) return "0";
  // Nearly always must not read as always.
  return rate > 0.995 && rate < 1 ? fmt::format("1 in {:.6g}", 1 / rate) : "1 in " + count_text(1 / rate);
}

std::string hex_word(uint32_t word) { return fmt::format("{:#010x}", word); }

std::string join(std::span<const std::string> items, const char* separator) {
  return fmt::format("{}", fmt::join(items, separator));
}

std::string shell_word(const std::string& text) {
  const bool is_plain = !text.empty() && boost::all(text, boost::is_alnum() || boost::is_any_of("/._-,=%:@+"));
  return is_plain ? text : "'" + boost::replace_all_copy(text, "'", R"('\'')") + "'";
}

std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, '?');
  return text;
}

std::string unknown_name(std::string_view what, const std::string& name, std::span<const std::string> valid) {
  const std::string shown = name.substr(0, 100);
  std::string text = fmt::format("unknown {} '{}'", what, shown);
  if (valid.empty()) return text;
  const auto distance = [&](const std::string& candidate) {
    return !shown.empty() && candidate.starts_with(shown) ? 1 : edit_distance(shown, candidate);
  };
  const std::string& nearest = *std::ranges::min_element(valid, {}, distance);
  const bool is_close = distance(nearest) <= std::max<size_t>(2, shown.size() / 3);
  return is_close ? fmt::format("{}; did you mean '{}'?", text, nearest) : text;
}

}  // namespace gpusoak
