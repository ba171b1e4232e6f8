// Logs go to stderr. This is the only door to spdlog, which is slow to compile.
#pragma once

#include <fmt/core.h>

#include <string>

namespace gpusoak::log {

enum class Level { info, warning, error };

void write(Level level, const std::string& text);
/// From now on a thread writes the log. While nothing reads it, messages beyond a thousand are dropped and counted.
void never_wait();
/// Gives that thread a second to write what is waiting. Returns whether it has.
bool flush();
/// Marks every later message of a simulated or injected run.
void set_tag(bool simulated, bool injected);
/// Lines that stay below the log on a terminal, replacing the previous ones.
void set_footer(std::string lines);

template <class... Arguments>
void info(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::info, fmt::format(format, std::forward<Arguments>(arguments)...));
}
template <class... Arguments>
void warning(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::warning, fmt::format(format, std::forward<Arguments>(arguments)...));
}
template <class... Arguments>
void error(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::error, fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Lets a burst of messages through, then one per interval.
class Limiter {
 public:
  /// Logs unless over the limit, and mentions how many messages were held back before.
  void write(Level level, const std::string& text, double now_seconds);

 private:
  static constexpr double kBurst = 5;
  static constexpr double kIntervalSeconds = 30;
  double allowance_ = kBurst;
  double last_ = 0;
  unsigned held_back_ = 0;
};

}  // namespace gpusoak::log
