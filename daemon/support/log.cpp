#include "daemon/support/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <future>
#include <optional>

#include "daemon/support/terminal.h"
#include "daemon/support/text.h"

namespace gpusoak::log {
namespace {

/// Errors are ignored: a terminal that has gone is no reason to stop testing.
class Screen {
 public:
  Screen() { logger_.set_pattern("%Y-%m-%d %H:%M:%S.%e %^%l%$ %v"); }

  void write(spdlog::log_clock::time_point time, Level level, const std::string& text) {
    constexpr spdlog::level::level_enum kLevels[] = {spdlog::level::info, spdlog::level::warn, spdlog::level::err};
    erase_footer();
    logger_.log(time, {}, kLevels[static_cast<int>(level)], text);
    draw_footer();
  }

  void set_footer(std::string lines) {
    erase_footer();
    footer_ = std::move(lines);
    draw_footer();
  }

 private:
  void erase_footer() const {
    const auto lines = std::ranges::count(footer_, '\n');
    if (lines > 0) std::fputs(fmt::format("\x1b[{}A\x1b[J", lines).c_str(), stderr);
  }
  /// With wrapping off, so that a narrow terminal can't change the number of lines.
  void draw_footer() const {
    if (!footer_.empty()) std::fputs(fmt::format("\x1b[?7l{}\x1b[?7h", footer_).c_str(), stderr);
  }

  spdlog::logger logger_{
      "gpusoak", std::make_shared<spdlog::sinks::ansicolor_stderr_sink_mt>(
                     ink_for(STDERR_FILENO) == Ink::coloured ? spdlog::color_mode::always : spdlog::color_mode::never)};
  std::string footer_;
};

class Output {
 public:
  void submit(const std::function<void(Screen&)>& draw) {
    if (!thread_) return draw(screen_);
    if (waiting_ >= kMostWaiting) {
      ++dropped_;
      return;
    }
    ++waiting_;
    boost::asio::post(*thread_, [this, draw] {
      draw(screen_);
      --waiting_;
      if (waiting_ == 0) mention_dropped();
    });
  }

  void start_thread() {
    if (!thread_) thread_.emplace(1);
  }

  bool flush(std::chrono::milliseconds patience) {
    if (!thread_) return true;
    const auto reached = std::make_shared<std::promise<void>>();
    const std::future<void> flushed = reached->get_future();
    boost::asio::post(*thread_, [reached] { reached->set_value(); });
    return flushed.wait_for(patience) == std::future_status::ready;
  }

  std::string tag;

 private:
  static constexpr size_t kMostWaiting = 1000;

  void mention_dropped() {
    const uint64_t count = dropped_.exchange(0);
    if (count == 0) return;
    screen_.write(spdlog::log_clock::now(), Level::warning,
                  fmt::format("{}{} lines of the log were dropped, because nothing was reading it", tag, count));
  }

  Screen screen_;
  std::atomic<size_t> waiting_ = 0;
  std::atomic<uint64_t> dropped_ = 0;
  std::optional<boost::asio::thread_pool> thread_;
};

Output& output() {
  static Output instance;
  return instance;
}

}  // namespace

void write(Level level, const std::string& text) {
  output().submit([time = spdlog::log_clock::now(), level, line = output().tag + printable(text)](Screen& screen) {
    screen.write(time, level, line);
  });
}

void never_wait() { output().start_thread(); }

bool flush() { return output().flush(std::chrono::seconds(1)); }

void set_tag(bool simulated, bool injected) {
  output().tag = std::string(simulated ? "[SIMULATED] " : "") + (injected ? "[INJECTED] " : "");
}

void set_footer(std::string lines) {
  output().submit([lines = std::move(lines)](Screen& screen) { screen.set_footer(lines); });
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
