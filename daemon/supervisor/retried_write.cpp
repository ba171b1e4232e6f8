#include "daemon/supervisor/retried_write.h"

namespace gpusoak {

void RetriedWrite::request() {
  if (!has_failed()) rounds_.request();
}

void RetriedWrite::finish_within(double patience, std::function<void(const std::string&)> then) {
  rounds_.after_next(patience, [this, then = std::move(then)](bool in_time) {
    then(in_time ? error_ : "the disk is slow to answer");
  });
}

void RetriedWrite::advance(double seconds) {
  constexpr double kRetrySeconds = 1;
  seconds_ += seconds;
  rounds_.advance(seconds);
  if (has_failed() && seconds_ - tried_at_ >= kRetrySeconds) rounds_.request();
}

Errand RetriedWrite::next_round() {
  tried_at_ = seconds_;
  Errand errand = next_();
  const auto error = std::make_shared<std::string>();
  const auto attempt = [work = std::move(errand.work), error] {
    try {
      work();
    } catch (const std::exception& failure) {
      *error = failure.what();
    }
  };
  return {attempt, [this, then = std::move(errand.then), error] {
            error_ = *error;
            if (!has_failed()) return then();
            log_.write(log::Level::error, consequence_ + ": " + error_, seconds_);
          }};
}

}  // namespace gpusoak
