#include "daemon/support/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>
#include <unistd.h>

#include <algorithm>

#include "daemon/support/terminal.h"
#include "daemon/support/text.h"

namespace gpusoak::log {
namespace {

struct Output {
  Output() { logger.set_pattern("%Y-%m-%d %H:%M:%S.%e %^%l%$ %v"); }

  void erase_footer() const {
    if (const auto lines = std::ranges::count(footer, '\n'); lines > 0) fmt::print(stderr, "\x1b[{}A\x1b[J", lines);
  }
  /// With wrapping off, so that a narrow terminal can't change the number of lines.
  void draw_footer() const {
    if (!footer.empty()) fmt::print(stderr, "\x1b[?7l{}\x1b[?7h", footer);
  }

  spdlog::logger logger{"gpusoak",
                        std::make_shared<spdlog::sinks::ansicolor_stderr_sink_mt>(
                            wants_colour(STDERR_FILENO) ? spdlog::color_mode::always : spdlog::color_mode::never)};
  std::string tag;
  std::string footer;
};

Output& output() {
  static Output instance;
  return instance;
}

}  // namespace

void write(Level level, const std::string& text) {
  constexpr spdlog::level::level_enum kLevels[] = {spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  output().erase_footer();
  output().logger.log(kLevels[static_cast<int>(level)], output().tag + printable(text));
  output().draw_footer();
}

void set_tag(bool simulated, bool injected) {
  output().tag = std::string(simulated ? "[SIMULATED] " : "") + (injected ? "[INJECTED] " : "");
}

void set_footer(std::string lines) {
  output().erase_footer();
  output().footer = std::move(lines);
  output().draw_footer();
}

void Limiter::write(Level level, const std::string& text, double now_seconds) {
  allowance_ = std::clamp(allowance_ + (now_seconds - last_) / kIntervalSeconds, 0.0, kBurst);
  last_ = now_seconds;
  if (allowance_ < 1) {
    ++held_back_;
    return;
  }
  allowance_ -= 1;
  log::write(level, held_back_ == 0 ? text : fmt::format("{} ({} more since the last such line)", text, held_back_));
  held_back_ = 0;
}

}  // namespace gpusoak::log
