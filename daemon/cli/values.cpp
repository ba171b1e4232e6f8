#include "daemon/cli/values.h"

#include <arpa/inet.h>
#include <fmt/chrono.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <charconv>
#include <cmath>

#include "daemon/health/limits.h"
#include "daemon/support/exit.h"
#include "daemon/support/text.h"

namespace gpusoak {
namespace {

/// "1h30m" or "1 hour 30 min", with the larger units first. A number alone is seconds.
std::optional<double> seconds_in_units(std::string_view rest) {
  static const std::map<std::string_view, double> kUnits = {
      {"d", 86400},    {"day", 86400},  {"days", 86400}, {"h", 3600}, {"hr", 3600},  {"hrs", 3600},
      {"hour", 3600},  {"hours", 3600}, {"m", 60},       {"min", 60}, {"mins", 60},  {"minute", 60},
      {"minutes", 60}, {"s", 1},        {"sec", 1},      {"secs", 1}, {"second", 1}, {"seconds", 1}};
  double total = 0;
  std::optional<double> last_unit;
  while (!rest.empty()) {
    const std::optional<double> number = take_number(rest);
    if (number && rest.empty() && !last_unit) return number;
    const std::string_view gap = rest.substr(0, rest.find_first_of("0123456789"));
    const auto unit = kUnits.find(boost::trim_copy(std::string(gap)));
    if (!number || unit == kUnits.end() || (last_unit && unit->second >= *last_unit)) return std::nullopt;
    total += *number * unit->second;
    last_unit = unit->second;
    rest.remove_prefix(gap.size());
  }
  return total;
}

/// MM:SS, HH:MM:SS or D-HH:MM:SS.
std::optional<double> seconds_on_clock(const std::string& text) {
  constexpr double kUnits[] = {1, 60, 3600, 86400};
  std::vector<std::string> fields;
  boost::split(fields, text, boost::is_any_of("-:"));
  const bool has_days = fields.size() == std::size(kUnits);
  if (fields.size() > std::size(kUnits) || std::ranges::count(text, '-') != (has_days ? 1 : 0) ||
      (has_days && text.find('-') > text.find(':')))
    return std::nullopt;
  std::ranges::reverse(fields);
  double total = 0;
  for (size_t i = 0; i < fields.size(); ++i) {
    std::string_view rest = fields[i];
    const std::optional<double> number = take_number(rest);
    const bool overflows = number && i + 1 < fields.size() && *number * kUnits[i] >= kUnits[i + 1];
    if (!number || !rest.empty() || overflows) return std::nullopt;
    total += *number * kUnits[i];
  }
  return total;
}

std::optional<UnixTime> time_on_calendar(const std::string& text) {
  for (const char* const format :
       {"%Y-%m-%dT%T", "%Y-%m-%d %T", "%Y-%m-%dT%R", "%Y-%m-%d %R", "%Y-%m-%d", "%D-%T", "%D-%R", "%D"}) {
    std::tm parts{};
    const char* const zone = strptime(text.c_str(), format, &parts);
    if (zone == nullptr) continue;
    const bool is_local = *zone == 0;
    const char* const rest = is_local ? zone : strptime(zone, "%z", &parts);
    if (rest == nullptr || *rest != 0) continue;
    const int day = parts.tm_mday;
    const auto offset = parts.tm_gmtoff;
    parts.tm_isdst = -1;
    const std::time_t time = is_local ? mktime(&parts) : timegm(&parts) - offset;
    // Both move the 30th of February into March.
    if (parts.tm_mday == day && time >= 0) return static_cast<UnixTime>(time);
  }
  return std::nullopt;
}

UnixTime local_midnight(UnixTime now, int days_ago) {
  std::tm parts = fmt::localtime(static_cast<std::time_t>(now));
  parts.tm_mday -= days_ago;
  parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
  parts.tm_isdst = -1;
  return static_cast<UnixTime>(mktime(&parts));
}

}  // namespace

UnixTime parse_time(const std::string& text, UnixTime now) {
  const std::string upper = boost::replace_last_copy(boost::to_upper_copy(text), "UTC", "Z");
  if (upper == "NOW") return now;
  if (upper == "TODAY" || upper == "YESTERDAY") return local_midnight(now, upper == "TODAY" ? 0 : 1);
  if (const auto time = time_on_calendar(upper)) return *time;
  try {
    return now - parse_duration(upper.starts_with("NOW-") ? upper.substr(4) : upper);
  } catch (const UsageError&) {
    refuse(text, "a time such as 2026-03-01, 2026-03-01T14:30 or yesterday, or a duration of up to 3650d such as 2d");
  }
}

bool parse_boolean(const std::string& text) {
  if (text != "true" && text != "false") refuse(text, "true or false");
  return text == "true";
}

double parse_duration(const std::string& text) {
  constexpr double kLongest = 3650 * kSecondsPerDay;
  const std::string lower = boost::to_lower_copy(text);
  const double seconds =
      (lower.find(':') == std::string::npos ? seconds_in_units(lower) : seconds_on_clock(lower)).value_or(0);
  if (seconds <= 0 || seconds > kLongest)
    refuse(text, "a duration such as 90s, 10min, 1h30m, 2d or 01:00:00, above zero and up to 3650d");
  return seconds;
}

double parse_celsius(const std::string& text) {
  const std::string lower = boost::to_lower_copy(text);
  std::string_view unit = lower;
  const double degrees = take_number(unit).value_or(0);
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  if ((!unit.empty() && unit != "c" && unit != "°c") || degrees < 20 || degrees > 125)
    refuse(text, "a temperature from 20C to 125C");
  return degrees;
}

MemoryRequest parse_memory(const std::string& text) {
  static const std::map<std::string_view, double> kUnits = {
      {"m", 0x1p20},   {"g", 0x1p30},   {"t", 0x1p40},   {"mi", 0x1p20}, {"gi", 0x1p30}, {"ti", 0x1p40},
      {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}, {"mb", 1e6},    {"gb", 1e9},    {"tb", 1e12}};
  const std::string lower = boost::to_lower_copy(text);
  std::string_view unit = lower;
  const double number = take_number(unit).value_or(0);
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  if (number > 0 && number <= 100 && unit == "%") return {.share = number / 100};
  if (number <= 0 || !kUnits.contains(unit) || number * kUnits.at(unit) > 0x1p50)
    refuse(text, "a size such as 90% or 4GiB");
  return {.bytes = static_cast<uint64_t>(number * kUnits.at(unit))};
}

double parse_duty(const std::string& text) {
  std::string_view unit = text;
  const double percent = take_number(unit).value_or(0);
  if (unit != "%" || percent < 1 || percent > 100) refuse(text, "a share from 1% to 100%");
  return percent / 100;
}

double parse_tolerance(const std::string& text) {
  std::string_view unit = text;
  const double percent = take_number(unit).value_or(100);
  if (unit != "%" || percent > 99) refuse(text, "a share from 0% to 99%");
  return percent / 100;
}

Limit parse_limit(LimitKind kind, const std::string& text) {
  static const std::map<char, double> kPrefixes = {{'k', 1e3}, {'M', 1e6}, {'G', 1e9}, {'T', 1e12}, {'P', 1e15}};
  constexpr std::string_view kUnits[] = {"", "B/s", "OP/s", "FLOP/s", "Hz", "W", "C", "B"};
  const std::string expected = "NAME=VALUE, such as pcie_width=16, fp32=50T or peer_copy=335GB/s";
  const size_t equals = text.find('=');
  if (equals == std::string::npos) refuse(text, expected);
  const std::string name = text.substr(0, equals);
  index_in("speed or reading", name, limit_names());
  std::string_view unit = std::string_view(text).substr(equals + 1);
  std::optional<double> bound = take_number(unit, std::chars_format::general);
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  if (bound && !unit.empty() && kPrefixes.contains(unit.front())) {
    *bound *= kPrefixes.at(unit.front());
    unit.remove_prefix(1);
  }
  if (!bound || !std::isfinite(*bound) || std::ranges::count(kUnits, unit) == 0) refuse(text, expected);
  return {kind, name, *bound};
}

StepChoice parse_step(const std::string& text) {
  constexpr uint64_t kMostLaunches = 1'000'000'000'000;
  if (text == "graph") return {StepChoice::graph};
  if (text == "profiler") return {StepChoice::profiler};
  const std::string value = text.substr(std::min(text.find(':'), text.size() - 1) + 1);
  if (text.starts_with("nvtx:") && !value.empty()) return {StepChoice::nvtx, value};
  const size_t dash = value.find('-');
  if (!text.starts_with("launches:") || dash == std::string::npos)
    refuse(text, "graph, profiler, nvtx:NAME or launches:FIRST-LAST, such as launches:101-200");
  const uint64_t first = parse_integer(value.substr(0, dash), 1, kMostLaunches);
  return {StepChoice::launches, "", first, parse_integer(value.substr(dash + 1), first, kMostLaunches)};
}

std::string parse_hold_name(const std::string& text) {
  if (text.empty() || text.size() > 100 || !boost::all(text, boost::is_alnum() || boost::is_any_of("._:@+-"))) {
    refuse(text, "a name of up to 100 letters, digits and ._:@+-");
  }
  return text;
}

Endpoint parse_endpoint(const std::string& text) {
  const size_t colon = text.rfind(':');
  std::string host = boost::trim_copy_if(text.substr(0, colon), boost::is_any_of("[]"));
  if (host == "localhost") host = "127.0.0.1";
  if (host.empty()) host = "0.0.0.0";
  in6_addr address{};
  if (colon == std::string::npos ||
      inet_pton(text.starts_with('[') ? AF_INET6 : AF_INET, host.c_str(), &address) != 1) {
    refuse(text, "an address and a port, such as 127.0.0.1:19400 or [::1]:19400");
  }
  return {host, static_cast<uint16_t>(parse_integer(text.substr(colon + 1), 0, 65535))};
}

namespace {

constexpr size_t kMostHosts = 100'000;
constexpr const char* kHostList = "a list of up to 100000 hosts, such as node[01-16],login";

/// Of "01-03,7", the texts 01, 02, 03 and 7.
std::vector<std::string> numbers_in(const std::string& ranges) {
  std::vector<std::string> numbers;
  for (const std::string& range : parse_list(ranges)) {
    const std::string from = range.substr(0, range.find('-'));
    const std::string to = range.substr(range.find('-') + 1);
    const auto is_number = [](const std::string& text) {
      return !text.empty() && text.size() < 10 && boost::all(text, boost::is_digit());
    };
    if (!is_number(from) || !is_number(to)) refuse(range, "a range of numbers, such as 01-16");
    const size_t first = std::stoul(from);
    const size_t last = std::stoul(to);
    if (last < first || numbers.size() + (last - first) >= kMostHosts)
      refuse(range, "a rising range of up to 100000 numbers");
    for (size_t number = first; number <= last; ++number) numbers.push_back(fmt::format("{:0{}}", number, from.size()));
  }
  return numbers;
}

std::vector<std::string> expand_host(const std::string& pattern) {
  constexpr size_t kLongest = 4096;
  if (pattern.size() > kLongest) refuse(pattern, kHostList);
  // Text and ranges alternate.
  std::vector<std::string> parts;
  boost::split(parts, pattern, boost::is_any_of("[]"));
  std::vector<std::string> hosts{parts.front()};
  for (size_t i = 1; i + 1 < parts.size(); i += 2) {
    const std::vector<std::string> numbers = numbers_in(parts[i]);
    if (hosts.size() * numbers.size() > kMostHosts) refuse(pattern, kHostList);
    std::vector<std::string> longer;
    for (const std::string& host : hosts) {
      for (const std::string& number : numbers) longer.push_back(fmt::format("{}{}{}", host, number, parts[i + 1]));
    }
    hosts = std::move(longer);
  }
  return hosts;
}

}  // namespace

std::vector<std::string> parse_hosts(const std::string& text) {
  std::vector<std::string> hosts;
  std::string pattern;
  bool in_brackets = false;
  for (const char letter : text + ",") {
    if (letter == (in_brackets ? '[' : ']')) refuse(text, kHostList);
    if (letter == '[' || letter == ']') in_brackets = !in_brackets;
    if (letter != ',' || in_brackets) {
      pattern += letter;
      continue;
    }
    boost::trim(pattern);
    std::ranges::move(expand_host(pattern), std::back_inserter(hosts));
    if (pattern.empty() || hosts.size() > kMostHosts) refuse(text, kHostList);
    pattern.clear();
  }
  if (in_brackets) refuse(text, kHostList);
  return hosts;
}

}  // namespace gpusoak
