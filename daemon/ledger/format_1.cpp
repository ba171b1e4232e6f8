#include "daemon/ledger/format_1.h"

#include <xxhash.h>

#include <algorithm>

#include "daemon/ledger/json.h"
#include "daemon/ledger/sqlite.h"
#include "daemon/ledger/state_file.h"

namespace gpusoak {
namespace {

uint64_t checksum(const std::string& identity, const std::string& standing) {
  return XXH3_64bits_withSeed(standing.data(), standing.size(), XXH3_64bits(identity.data(), identity.size()));
}

class Conversion {
 public:
  Conversion(const Database& database, Ledger& ledger, GpuIdentity identity)
      : database_(database), ledger_(ledger), identity_(std::move(identity)) {}

  void convert(const Json& old, UnixTime lost_at) {
    append(0, Found{identity_});
    if (old.value("missing", false) || old.value("retired", false)) append(0, Gone{old.value("retired", false)});
    if (const UnixTime cleared_at = old.value("cleared_at", 0.0); cleared_at > 0)
      append(cleared_at, Cleared{cleared_at >= lost_at ? lost_at : 0});
    if (const Json errors = old.value("ecc_baseline", Json()); !errors.is_null()) append(0, EccBaseline{errors});
    convert_counts(old.value("incident_count", uint64_t{0}));
    convert_doubts(old);
  }

 private:
  void append(UnixTime time, Fact fact) { ledger_.append({time, identity_.uuid, 0, std::move(fact)}); }

  void convert_counts(uint64_t incident_count) {
    append(0, Counted{{}, {.incidents = incident_count}});
    Statement totals(database_, "SELECT kernel, bug, trials, failures, covered_at FROM totals WHERE uuid = ?");
    for (totals.bind(identity_.uuid); totals.step();)
      append(0, Counted{{totals.text(0), totals.text(1)},
                        {{totals.count(2), totals.count(3)}, 0, totals.real(4), 0, totals.real(4)}});
    Statement incidents(database_,
                        "SELECT record, unixepoch(record ->> 'time') FROM incidents WHERE uuid = ? ORDER BY rowid");
    for (incidents.bind(identity_.uuid); incidents.step();) {
      auto incident = Json::parse(incidents.text(0)).get<Incident>();
      if (!incident.cleared && first_trouble_ == 0) first_trouble_ = incidents.real(1);
      ledger_.keep(std::move(incident));
    }
  }

  void convert_doubts(const Json& old) {
    if (const UnixTime time = old.value("last_hang", 0.0); time > 0) {
      append(time, Settled{"format-1-hang", IncidentKind::hang, Resolution::hung_once,
                           "a check hung at " + iso_time(time) + "; a second hang within an hour fails the GPU"});
    }
    if (const std::string why = old.value("software_suspected", ""); !why.empty()) {
      // Only the sentence said which check it was: "... the same wrong bits in CHECK; suspect ...".
      const std::string before = why.substr(0, why.find(';'));
      append(first_trouble_, Settled{"format-1-software",
                                     IncidentKind::mismatch,
                                     Resolution::software,
                                     why,
                                     before.substr(before.rfind(' ') + 1),
                                     {.driver = old.value("suspected_driver", "")}});
    }
    if (const Json failure = old.value("failure", Json()); !failure.is_null()) {
      append(first_trouble_,
             Settled{"format-1-failure", failure.at("code"), Resolution::convicted, failure.at("reason")});
      append(first_trouble_, Judged{{failure.at("code"), failure.at("reason")}});
    }
  }

  const Database& database_;
  Ledger& ledger_;
  GpuIdentity identity_;
  UnixTime first_trouble_ = 0;
};

}  // namespace

Standings read_format_1(const Database& database) {
  Ledger ledger;
  Statement node(database, "SELECT lost_at, lost_why FROM node WHERE lost_at > 0");
  const UnixTime lost_at = node.step() ? node.real(0) : 0;
  if (lost_at > 0) ledger.append({lost_at, kNodeTarget, 0, StateLost{node.text(1)}});
  for (Statement gpus(database, "SELECT identity, standing, checksum FROM gpus"); gpus.step();) {
    if (gpus.count(2) != checksum(gpus.text(0), gpus.text(1)))
      throw DamagedState("a GPU's record has the wrong checksum");
    Conversion(database, ledger, Json::parse(gpus.text(0))).convert(Json::parse(gpus.text(1)), lost_at);
  }
  return ledger.standings();
}

}  // namespace gpusoak
