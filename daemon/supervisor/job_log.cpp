#include "daemon/supervisor/job_log.h"

namespace gpusoak {
namespace {

/// A hold's name says more than the processes under it.
std::set<std::string> jobs_on(const Gpu& gpu) {
  if (gpu.usage.activity == Activity::yielded) return {gpu.watch.users.begin(), gpu.watch.users.end()};
  std::set<std::string> holds(gpu.usage.holds.begin(), gpu.usage.holds.end());
  std::erase_if(holds, [](const std::string& name) { return name.starts_with(kLoanPrefix); });
  return holds;
}

}  // namespace

void JobLog::look_at(std::span<const Gpu* const> gpus, UnixTime now) {
  // While the disk fails, memory stays bounded. The jobs that run then are recorded once it works again.
  constexpr size_t kMostUnwritten = 2000;
  JobsByCard jobs;
  for (const Gpu* const gpu : gpus) {
    if (std::set<std::string> ids = jobs_on(*gpu); !ids.empty()) jobs[gpu->uuid()] = std::move(ids);
  }
  if (jobs == latest_ || unwritten_.size() >= kMostUnwritten) return;
  latest_ = jobs;
  unwritten_.push_back({now, std::move(jobs)});
  writes_.request();
}

Errand JobLog::next_write() {
  return {[write = write_, changes = unwritten_] { write(changes); },
          [this, count = std::ssize(unwritten_)] { unwritten_.erase(unwritten_.begin(), unwritten_.begin() + count); }};
}

}  // namespace gpusoak
