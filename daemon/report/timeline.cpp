#include "daemon/report/timeline.h"

#include <algorithm>

#include "daemon/report/history_report.h"
#include "daemon/support/log.h"

namespace gpusoak {
namespace {

constexpr double kLongestTimeline = 30 * kSecondsPerDay;
constexpr size_t kMostJobsDrawn = 100;
constexpr ptrdiff_t kMostEventsDrawn = 50;

std::vector<JobPeriod> job_periods(std::vector<JobRecord> jobs, UnixTime since, UnixTime now) {
  std::ranges::sort(jobs, {}, &JobRecord::started);
  const double shortest_gap = jobs.size() > kMostJobsDrawn ? (now - since) / kMostJobsDrawn : 0;
  std::vector<JobPeriod> periods;
  for (const JobRecord& job : jobs) {
    const JobPeriod period{{{std::max(job.started, since)}, {job.ended.value_or(now)}}, job.id};
    if (shortest_gap == 0 || periods.empty() || period.from.time - periods.back().from.time > shortest_gap) {
      periods.push_back(period);
    } else {
      JobPeriod& last = periods.back();
      last = {{last.from, std::max(last.to, period.to)}, job.id, last.count + 1};
    }
  }
  return periods;
}

Timeline timeline_of(const CardHistory& card, const std::filesystem::path& job_file, UnixTime now) {
  UnixTime since = now - kSecondsPerDay;
  if (card.suspect) since = std::min(since, card.suspect->since.value_or(card.suspect->first_failure));
  since = std::max({since, now - kLongestTimeline, card.drivers.empty() ? 0 : card.drivers.front().time});
  Timeline timeline{.jobs = job_periods(read_jobs(job_file, card.identity.uuid, since, now), since, now),
                    .events = trouble_of({&card, 1}, since)};
  if (std::ssize(timeline.events) > kMostEventsDrawn)
    timeline.events.erase(timeline.events.begin() + kMostEventsDrawn / 2, timeline.events.end() - kMostEventsDrawn / 2);
  for (const auto& [day, counts] : card.days) {
    const double start = static_cast<double>(day) * kSecondsPerDay;
    const bool has_trials = std::ranges::any_of(counts, [](const DailyCount& count) { return count.tally.trials > 0; });
    if (has_trials && start + kSecondsPerDay > since)
      timeline.tested_days.push_back({{std::max(start, since)}, {start + kSecondsPerDay}});
  }
  return timeline;
}

}  // namespace

Timelines read_timelines(const std::filesystem::path& state_file, UnixTime now) try {
  Timelines timelines;
  if (!std::filesystem::exists(state_file)) return timelines;
  for (const CardHistory& card : read_history(state_file, now - kLongestTimeline))
    timelines[card.identity.uuid] = timeline_of(card, job_file_of(state_file), now);
  return timelines;
} catch (const std::runtime_error& error) {
  log::warning("the page's timelines lack what is stored: {}", error.what());
  return {};
}

void add_timelines(Report& report, const Timelines& stored) {
  for (GpuReport& gpu : report.gpus) {
    Timeline timeline = value_or_zero(stored, gpu.uuid);
    timeline.tests = gpu.timeline.or_default().tests;
    const Moment known_from =
        timeline.tests.empty() ? gpu.last_tested.value_or(report.ended) : timeline.tests.front().from;
    for (Period& day : timeline.tested_days) day.to = std::min(day.to, known_from);
    // If all of a card's trials are this process's, no day has others.
    std::erase_if(timeline.tested_days, [&](const Period& day) {
      return day.to <= day.from || (!timeline.tests.empty() && gpu.trials == gpu.run_trials);
    });
    gpu.timeline = std::move(timeline);
  }
}

}  // namespace gpusoak
