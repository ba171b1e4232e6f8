#include "daemon/worker/auditor.h"

#include <sys/resource.h>
#include <unistd.h>

#include <utility>

#include "daemon/worker/mismatch.h"

namespace gpusoak {
namespace {

constexpr int kRestPerWork = 19;

}  // namespace

Auditor::Auditor(std::function<void(const Job&)> on_doubt)
    : on_doubt_(std::move(on_doubt)), thread_([this](const std::stop_token& stop) { work(stop); }) {}

void Auditor::offer(Agreement agreement) {
  const Key key{agreement.trial.kernel, agreement.trial.problem.variant};
  const std::scoped_lock lock(mutex_);
  waiting_.insert_or_assign(key, std::move(agreement));
  changed_.notify_one();
}

std::vector<Agreement> Auditor::take_doubted() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(doubted_, {});
}

void Auditor::work(const std::stop_token& stop) {
  setpriority(PRIO_PROCESS, 0, 19);  // on Linux, only this thread
  std::unique_lock lock(mutex_);
  for (Key last{}; !stop.stop_requested();) {
    changed_.wait(lock, stop, [&] { return !waiting_.empty(); });
    if (waiting_.empty()) continue;
    const auto after_last = waiting_.upper_bound(last);
    auto entry = waiting_.extract(after_last != waiting_.end() ? after_last : waiting_.begin());
    last = entry.key();

    lock.unlock();
    const auto start = Clock::now();
    const bool doubted = audit(entry.mapped().trial, entry.mapped().words).has_value();
    const auto rest = kRestPerWork * (Clock::now() - start);
    if (doubted) on_doubt_(entry.mapped().trial);
    lock.lock();

    if (doubted) doubted_.push_back(std::move(entry.mapped()));
    changed_.wait_for(lock, stop, rest, [] { return false; });
  }
}

}  // namespace gpusoak
