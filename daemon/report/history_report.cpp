#include "daemon/report/history_report.h"

#include <fmt/core.h>
#include <pwd.h>

#include <cmath>

#include "daemon/support/terminal.h"

namespace gpusoak {

BOOST_DESCRIBE_STRUCT(IncidentSummary, (), (id, time, kind, kernel, text, driver, cleared))

namespace {

std::string date_of(int64_t day) { return iso_time(static_cast<double>(day) * kSecondsPerDay).substr(0, 10); }

std::string driver_on(const CardHistory& card, int64_t day) {
  return card.driver_at(static_cast<double>(day + 1) * kSecondsPerDay);
}

DailyCount sum_of(std::span<const DailyCount> counts) {
  DailyCount sum;
  for (const DailyCount& count : counts) {
    sum.tally += count.tally;
    sum.incidents += count.incidents;
  }
  return sum;
}

Json day_json(const CardHistory& card, int64_t day, std::span<const DailyCount> counts) {
  const DailyCount sum = sum_of(counts);
  Json out = sum.tally;
  out["date"] = date_of(day);
  out["driver"] = driver_on(card, day);
  out["incidents"] = sum.incidents;
  Json& kernels = out["kernels"] = Json::object();
  for (const DailyCount& count : counts) {
    if (!count.kernel.empty()) kernels[count.kernel] = count.tally;
  }
  return out;
}

Json card_json(const CardHistory& card) {
  const GpuIdentity& id = card.identity;
  Json out = {{"gpu", id.index},     {"uuid", id.uuid}, {"model", id.model},
              {"serial", id.serial}, {"pci", id.pci},   {"removed", card.removed}};
  out["incidents"] = card.incidents;
  const SuspectPeriod period = card.suspect.value_or(SuspectPeriod());
  out["first_failure"] = Moment::unless_never(period.first_failure);
  out["suspect_since"] = Moment::unless_never(period.since.value_or(0));
  out["verdicts"] = out["events"] = out["cleared"] = out["days"] = Json::array();
  for (const auto& [judged, time, run] : card.verdicts) {
    ReportedVerdict verdict;
    verdict.take(judged.judgement);
    out["verdicts"].emplace_back(verdict).update({{"time", iso_time(time)}, {"driver", card.driver_at(time)}});
  }
  for (const auto& [event, time, run] : card.events)
    out["events"].push_back({{"time", iso_time(time)}, {"code", event.code}, {"text", event.text}});
  for (const UnixTime time : card.clears) out["cleared"].push_back(iso_time(time));
  for (const auto& [day, counts] : card.days) out["days"].push_back(day_json(card, day, counts));
  return out;
}

struct Event {
  enum Weight { routine, warning, fault };
  std::string time = {};
  std::string driver = {};
  std::string what = {};
  std::string details = {};
  Weight weight = routine;
};

/// In the order of time. Within one second, an incident comes before the verdict that it causes.
std::vector<Event> events_of(const CardHistory& card) {
  std::multimap<UnixTime, Event> changes;
  const auto add = [&](UnixTime time, const std::string& what, const std::string& details, Event::Weight weight) {
    changes.insert({time, {iso_time(time), card.driver_at(time), what, details, weight}});
  };
  for (const auto& [event, time, run] : card.events) add(time, event.code, event.text, Event::warning);
  for (const UnixTime time : card.clears) add(time, "cleared", "", Event::routine);
  for (const auto& [judged, time, run] : card.verdicts) {
    const Judgement& judgement = judged.judgement;
    const bool is_routine = std::set{Reason::none, Reason::untested, Reason::busy}.contains(judgement.reason);
    const Event::Weight weight = judgement.verdict() == Verdict::fail ? Event::fault : Event::warning;
    add(time, fmt::format("{} {}", name_of(judgement.verdict()), judgement.reason_code()), judgement.text,
        is_routine ? Event::routine : weight);
  }
  std::vector<Event> events;
  events.reserve(card.incidents.size() + changes.size());
  for (const IncidentSummary& incident : card.incidents)
    events.push_back({incident.time, incident.driver, "incident " + incident.id, incident.text, Event::fault});
  for (auto& [time, event] : changes) events.push_back(std::move(event));
  std::ranges::stable_sort(events, {}, &Event::time);
  return events;
}

Rows event_rows(const CardHistory& card) {
  Rows rows{{"Time", "Driver", "Event", "Details"}};
  for (const Event& event : events_of(card)) rows.push_back({event.time, event.driver, event.what, event.details});
  return rows;
}

Rows day_rows(const CardHistory& card) {
  Rows rows{{"Day", "Driver", "Trials", "Failures", "Incidents", "Failing checks"}};
  for (const auto& [day, counts] : card.days) {
    std::vector<std::string> failing;
    for (const auto& [kernel, tally, incidents] : counts) {
      if (tally.failures > 0) failing.push_back(fmt::format("{} ({})", kernel, rate_text(tally.ratio())));
    }
    const DailyCount sum = sum_of(counts);
    rows.push_back({date_of(day), driver_on(card, day), count_text(static_cast<double>(sum.tally.trials)),
                    std::to_string(sum.tally.failures), std::to_string(sum.incidents), join(failing)});
  }
  return rows;
}

/// A directory server may be slow, so the monitor stores a process's user as a number.
class UserNames {
 public:
  std::optional<std::string> of(const JobRecord& job) {
    constexpr std::string_view kKey = " uid=";
    const size_t place = job.id.rfind(kKey);
    if (place == std::string::npos) return std::nullopt;
    const auto id = static_cast<uid_t>(std::strtoul(&job.id[place + kKey.size()], nullptr, 10));
    const auto [entry, is_new] = names_.try_emplace(id);
    if (const passwd* const account = is_new ? getpwuid(id) : nullptr) entry->second = account->pw_name;
    return entry->second;
  }

 private:
  std::map<uid_t, std::optional<std::string>> names_;
};

bool is_suspect(const JobRecord& job, const CardHistory& card) {
  return card.suspect && (!job.ended || *job.ended >= std::floor(card.suspect->since.value_or(0)));
}

}  // namespace

Json jobs_json(std::span<const CardJobs> cards) {
  UserNames users;
  Json all = Json::array();
  for (const auto& [card, jobs] : cards) {
    for (const JobRecord& job : jobs) {
      Json& out = all.emplace_back(Json::object());
      out["id"] = job.id;
      out["user"] = users.of(job);
      out["gpu"] = card.identity.index;
      out["uuid"] = card.identity.uuid;
      out["started"] = iso_time(job.started);
      out["ended"] = Moment::unless_never(job.ended.value_or(0));
      out["suspect"] = is_suspect(job, card);
    }
  }
  return all;
}

std::string jobs_text(std::span<const CardJobs> cards) {
  UserNames users;
  Rows rows{{"GPU", "Started", "Ended", "Suspect", "Job"}};
  for (const auto& [card, jobs] : cards) {
    for (const JobRecord& job : jobs) {
      const std::optional<std::string> user = users.of(job);
      rows.push_back({std::to_string(card.identity.index) + (card.removed ? " (removed)" : ""), iso_time(job.started),
                      job.ended ? iso_time(*job.ended) : "not yet", is_suspect(job, card) ? "yes" : "no",
                      user ? job.id + " user=" + *user : job.id});
    }
  }
  return "\n" + (rows.size() > 1 ? table_text(rows) : wrapped("No job was recorded in this time."));
}

std::vector<Trouble> trouble_of(std::span<const CardHistory> cards, UnixTime since) {
  std::vector<Trouble> all;
  for (const CardHistory& card : cards) {
    for (const Event& event : events_of(card)) {
      const Moment time{parse_iso_time(event.time).value_or(0)};
      if (event.weight == Event::routine || time.time < std::floor(since)) continue;
      all.push_back(
          {card.identity.index, card.identity.uuid, time, event.what, event.details, event.weight == Event::fault});
    }
  }
  return all;
}

Json history_json(std::span<const CardHistory> cards) {
  Json gpus = Json::array();
  for (const CardHistory& card : cards) gpus.push_back(card_json(card));
  return gpus;
}

std::string history_text(std::span<const CardHistory> cards) {
  std::string text;
  for (const CardHistory& card : cards) {
    const GpuIdentity& id = card.identity;
    const std::string title = fmt::format("GPU {} ({}, {}, serial {})", id.index, id.model, id.uuid, id.serial);
    text += fmt::format("\n{}", wrapped(title + (card.removed ? ", no longer in this node" : "")));
    for (const Rows& rows : {event_rows(card), day_rows(card)}) {
      if (rows.size() > 1) text += fmt::format("\n{}", table_text(rows));
    }
  }
  return text;
}

}  // namespace gpusoak
