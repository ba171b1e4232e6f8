#include "daemon/report/page_timeline.h"

#include <fmt/core.h>

#include <algorithm>

namespace gpusoak {
namespace {

/// Within the fragment's viewBox.
struct Lane {
  int top;
  int height;
};

constexpr Lane kTestLane{4, 12};
constexpr Lane kJobLane{22, 12};
constexpr Lane kEventLane{40, 12};
constexpr Lane kAllLanes{0, 58};

struct Bar {
  Period period;
  Lane lane;
  const char* style;
  std::string what;
  bool is_listed = false;
};

std::string period_text(const Period& period) {
  return period.from == period.to ? period.from.text() : period.from.text() + " to " + period.to.text();
}

std::vector<Bar> bars_of(const Timeline& timeline) {
  std::vector<Bar> bars;
  for (const Period& day : timeline.tested_days) bars.push_back({day, kTestLane, "tested-day", "tested at some time"});
  for (const Period& test : timeline.tests) bars.push_back({test, kTestLane, "tested", "tested"});
  for (const JobPeriod& job : timeline.jobs) {
    bars.push_back(
        {job, kJobLane, "job",
         job.count == 1 ? "job " + job.name : fmt::format("{} jobs, of which the last is {}", job.count, job.name),
         true});
  }
  for (const Trouble& event : timeline.events)
    bars.push_back({{event.time, event.time},
                    kEventLane,
                    event.fault ? "bad" : "doubtful",
                    event.event + ": " + event.text,
                    true});
  return bars;
}

Html drawn(const Bar& bar, const Period& whole) {
  constexpr double kLeft = 40;
  constexpr double kWidth = 354;
  constexpr double kThinnest = 2;
  const auto x = [&](Moment moment) {
    return kLeft + kWidth * std::clamp((moment.time - whole.from.time) / std::max(whole.to.time - whole.from.time, 1.0),
                                       0.0, 1.0);
  };
  return fill("timeline_bar",
              {{"class", bar.style},
               {"x", fmt::format("{:.1f}", x(bar.period.from))},
               {"width", fmt::format("{:.1f}", std::max(kThinnest, x(bar.period.to) - x(bar.period.from)))},
               {"y", std::to_string(bar.lane.top)},
               {"height", std::to_string(bar.lane.height)},
               {"title", period_text(bar.period) + ": " + bar.what}});
}

}  // namespace

Html timeline_on(const GpuReport& gpu, Moment now) {
  std::vector<Bar> bars = bars_of(gpu.timeline.or_default());
  if (bars.empty()) return {};
  std::ranges::stable_sort(bars, {}, [](const Bar& bar) { return bar.period.from; });
  const Period whole{bars.front().period.from, now};
  Html shapes;
  Rows rows{{"Time", "What"}};
  for (const Bar& bar : bars) {
    shapes += drawn(bar, whole);
    if (bar.is_listed) rows.push_back({period_text(bar.period), bar.what});
  }
  Html suspect;
  std::string legend = "A pale bar means that the card was tested at some time of that day.";
  if (gpu.first_failure) {
    suspect = drawn({{gpu.suspect_since.value_or(whole.from), now}, kAllLanes, "suspect-period", "suspect"}, whole);
    legend = fmt::format("The framed part is the suspect period{}. {}",
                         gpu.suspect_since ? "" : ", whose start is unknown", legend);
  }
  const Html list =
      fill("folded",
           {{"id", "timeline-" + gpu.uuid}, {"title", "Its jobs and events"}, {"body", html_table(rows, "cards")}});
  return fill("timeline", {{"suspect", suspect},
                           {"bars", shapes},
                           {"from", whole.from.text()},
                           {"to", whole.to.text()},
                           {"legend", legend},
                           {"list", rows.size() > 1 ? list : Html()}});
}

}  // namespace gpusoak
