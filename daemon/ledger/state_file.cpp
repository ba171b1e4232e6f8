// A start checks the whole file, and loads only `standings` and the listed incidents. The other rows are the history.
// It stays small because what repeats is folded: trials and incidents into daily counts, and entries of one topic into
// each day's first and last few.
#include "daemon/ledger/state_file.h"

#include <fmt/core.h>
#include <unistd.h>
#include <xxhash.h>

#include "daemon/ledger/format_1.h"
#include "daemon/ledger/json.h"
#include "daemon/ledger/sqlite.h"
#include "daemon/support/exit.h"

namespace gpusoak {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSchema = R"(
  CREATE TABLE node (running_boot TEXT NOT NULL);
  INSERT INTO node VALUES ('');
  CREATE TABLE standings (target INTEGER PRIMARY KEY, uuid TEXT NOT NULL UNIQUE, record TEXT NOT NULL, checksum INTEGER NOT NULL,
                          revision INTEGER);
  CREATE TABLE entries (target INTEGER NOT NULL, day INTEGER NOT NULL, topic TEXT NOT NULL, record TEXT NOT NULL);
  CREATE INDEX entries_by_topic ON entries (target, topic, day);
  CREATE TABLE incidents (id TEXT PRIMARY KEY, target INTEGER NOT NULL, day INTEGER NOT NULL, place INTEGER, record TEXT NOT NULL);
  CREATE INDEX incidents_by_day ON incidents (target, day);
  CREATE INDEX incidents_listed ON incidents (target, place) WHERE place IS NOT NULL;
  CREATE TABLE days (target INTEGER NOT NULL, day INTEGER NOT NULL, kernel TEXT NOT NULL, trials INTEGER NOT NULL,
                     failures INTEGER NOT NULL, incidents INTEGER NOT NULL, PRIMARY KEY (target, day, kernel)) WITHOUT ROWID;
)";

/// Of one topic on one day, this many of the first entries are kept, and as many of the last.
constexpr uint64_t kEntriesAtEachEnd = 3;
/// A day's first incidents stay when their card's standing no longer lists them.
constexpr uint64_t kIncidentsPerDay = 2;

/// SQLite checks its structure but not its content, and one changed letter in a standing could undo a failure.
uint64_t checksum(const std::string& record) { return XXH3_64bits(record.data(), record.size()); }

std::string single_text(const Database& database, const char* sql) {
  Statement statement(database, sql);
  return statement.step() ? statement.text(0) : "";
}

/// Starts a transaction, so that all that is read afterwards belongs together.
int begin_reading(const Database& database, const fs::path& path) {
  database.execute("BEGIN");
  const int format = std::stoi(single_text(database, "PRAGMA user_version"));
  if (format > kStateFormat) {
    // Every later format stands in the header twice, which tells it from a flipped bit.
    if (std::stoi(single_text(database, "PRAGMA application_id")) != format)
      throw DamagedState("its header gives two different formats");
    throw Refusal(ExitCode::internal, fmt::format("{} has format {}, and this gpusoak reads up to {}; upgrade gpusoak",
                                                  path.string(), format, kStateFormat));
  }
  if (format < 1) throw DamagedState("it is empty, or not gpusoak's");
  return format;
}

Standings read_standings(const Database& database) {
  Standings standings;
  Statement incidents(database, "SELECT record FROM incidents WHERE target = ? AND place IS NOT NULL ORDER BY place");
  for (Statement rows(database, "SELECT target, uuid, record, checksum, revision FROM standings"); rows.step();) {
    if (rows.count(3) != checksum(rows.text(1) + rows.text(2)))
      throw DamagedState("a GPU's record has the wrong checksum");
    Standing& standing = standings[rows.text(1)];
    const Json record = Json::parse(rows.text(2));
    record.at("entries").get_to(standing.entries);
    record.at("totals").get_to(standing.totals);
    standing.revision = rows.count(4);
    for (incidents.bind(rows.count(0)); incidents.step();)
      standing.incidents.push_back(Json::parse(incidents.text(0)).get<Incident>());
  }
  return standings;
}

/// A state that was written before the counts for each SM were kept names its suspects in the incidents alone.
void take_suspects_from_incidents(Standing& standing) {
  for (const Incident& incident : standing.incidents) {
    if (incident.cleared || !incident.diagnosis) continue;
    for (const uint32_t sm : incident.diagnosis->suspect_sms)
      standing.totals[{incident.kernel}].evidence.named_sms.insert(sm);
  }
}

void write_incidents(const Database& database, uint64_t target, const std::vector<Incident>& incidents) {
  Statement upsert(database,
                   "INSERT INTO incidents VALUES (?1, ?2, coalesce(unixepoch(?3), 0) / 86400, ?4, ?5)"
                   " ON CONFLICT DO UPDATE SET place = ?4, record = ?5 WHERE place IS NOT ?4 OR record != ?5");
  Json listed = Json::array();
  for (const Incident& incident : incidents) {
    upsert.bind(incident.id, target, incident.time, uint64_t{listed.size()}, json_text(incident)).step();
    listed.push_back(incident.id);
  }
  const std::string dropped = "target = ?1 AND place IS NOT NULL AND id NOT IN (SELECT value FROM json_each(?2))";
  Statement(database,
            ("DELETE FROM incidents AS this WHERE " + dropped +
             " AND (SELECT count(*) FROM incidents WHERE target = ?1 AND day = this.day AND rowid < this.rowid) >= ?3")
                .c_str())
      .bind(target, json_text(listed), kIncidentsPerDay)
      .step();
  Statement(database, ("UPDATE incidents SET place = NULL WHERE " + dropped).c_str())
      .bind(target, json_text(listed))
      .step();
}

/// Returns each target's number.
std::map<std::string, uint64_t> write_standings(const Database& database, const Standings& standings) {
  std::map<std::string, uint64_t> targets;
  Statement upsert(database,
                   "INSERT INTO standings (uuid, record, checksum) VALUES (?1, ?2, ?3)"
                   " ON CONFLICT DO UPDATE SET record = ?2, checksum = ?3 RETURNING target");
  Statement revise(database, "UPDATE standings SET revision = ?2 WHERE target = ?1 AND revision IS NOT ?2 RETURNING 1");
  for (const auto& [uuid, standing] : standings) {
    const std::string record = json_text({{"entries", standing.entries}, {"totals", standing.totals}});
    for (upsert.bind(uuid, record, checksum(uuid + record)); upsert.step();) targets[uuid] = upsert.count(0);
    for (revise.bind(targets[uuid], standing.revision); revise.step();)
      write_incidents(database, targets[uuid], standing.incidents);
  }
  return targets;
}

/// A verdict that comes and goes must not crowd a failure out of the history, nor one event another.
std::string stored_topic(const Fact& fact) {
  if (const auto* noted = std::get_if<Noted>(&fact)) return fmt::format("{} {}", topic_of(fact), noted->code);
  const auto* judged = std::get_if<Judged>(&fact);
  return judged != nullptr ? fmt::format("{} {}", topic_of(fact), name_of(judged->judgement.verdict()))
                           : topic_of(fact);
}

void write_entries(const Database& database, const std::vector<LedgerEntry>& entries,
                   const std::map<std::string, uint64_t>& targets) {
  Statement count(database,
                  "INSERT INTO days VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE"
                  " SET trials = trials + ?4, failures = failures + ?5, incidents = incidents + ?6");
  Statement insert(database, "INSERT INTO entries VALUES (?, ?, ?, ?)");
  Statement fold(database,
                 "WITH same AS (SELECT rowid FROM entries WHERE target = ?1 AND day = ?2 AND topic = ?3 ORDER BY rowid)"
                 " DELETE FROM entries WHERE rowid = (SELECT rowid FROM same LIMIT 1 OFFSET ?4) AND (SELECT count(*) "
                 "FROM same) > 2 * ?4");
  Statement clear(
      database,
      "UPDATE incidents SET record = json_set(record, '$.cleared', json('true')) WHERE target = ? AND place IS NULL");
  for (const LedgerEntry& entry : entries) {
    const uint64_t target = targets.at(entry.target);
    const auto day = static_cast<uint64_t>(day_of(entry.time));
    if (const auto* counted = std::get_if<Counted>(&entry.fact)) {
      const Total& more = counted->more;
      if (!counted->subject.is_reproducer())
        count.bind(target, day, counted->subject.kernel(), more.tally.trials, more.tally.failures, more.incidents)
            .step();
      continue;
    }
    insert.bind(target, day, stored_topic(entry.fact), json_text(entry)).step();
    fold.bind(target, day, stored_topic(entry.fact), kEntriesAtEachEnd).step();
    if (std::holds_alternative<Cleared>(entry.fact)) clear.bind(target).step();
  }
}

void write(const Database& database, const Update& update, const std::string& running_boot) {
  database.execute("BEGIN IMMEDIATE");
  Statement(database, "UPDATE node SET running_boot = ?").bind(running_boot).step();
  write_entries(database, update.entries, write_standings(database, update.standings));
  database.execute("COMMIT");
}

void create_tables(const Database& database) {
  database.execute(
      fmt::format("BEGIN; {0} PRAGMA user_version = {1}; PRAGMA application_id = {1}; COMMIT", kSchema, kStateFormat)
          .c_str());
}

/// Calls `read` with the open file and its format, and sorts what goes wrong into damage and refusals.
template <class Read>
void with_file(const fs::path& path, Read read) {
  try {
    // Writable where allowed, so that SQLite can roll back a transaction that a crash cut short.
    const Database database(path, SQLITE_OPEN_READWRITE);
    read(database, begin_reading(database, path));
  } catch (const SqliteError& error) {
    if (error.is_damage()) throw DamagedState(error.what());
    throw Refusal(ExitCode::inconclusive, fmt::format("can't read {}: {}", path.string(), error.what()));
  } catch (const Json::exception& error) {
    throw DamagedState(error.what());
  }
}

}  // namespace

StoredState read_state_file(const fs::path& path, Scrutiny scrutiny) {
  StoredState state;
  if (!fs::exists(path)) return state;
  with_file(path, [&](const Database& database, int format) {
    if (scrutiny == Scrutiny::whole_file && single_text(database, "PRAGMA integrity_check(1)") != "ok")
      throw DamagedState("it fails SQLite's integrity check");
    state = format == 1 ? StoredState{read_format_1(database), "", format}
                        : StoredState{read_standings(database), single_text(database, "SELECT running_boot FROM node")};
  });
  for (auto& [target, standing] : state.standings) take_suspects_from_incidents(standing);
  return state;
}

void query_state_file(const fs::path& path, const std::function<void(const Database&)>& query) {
  with_file(path, [&](const Database& database, int format) {
    // The rows of all cards are interleaved, so without 64 MiB of cache each page is read once per card.
    database.execute("PRAGMA cache_size = -65536");
    if (format == kStateFormat) return query(database);
    const Database converted(":memory:", SQLITE_OPEN_READWRITE);
    create_tables(converted);
    const Standings standings = read_format_1(database);
    write(converted, {entries_of(standings), standings}, "");
    query(converted);
  });
}

void write_state_file(const fs::path& path, const Update& update, const std::string& running_boot, bool anew) try {
  if (!anew && access(path.c_str(), W_OK) == 0)
    return write(Database(path, SQLITE_OPEN_READWRITE), update, running_boot);
  // The file never exists half made, so an empty one is always damage.
  const fs::path draft = path.string() + ".draft";
  fs::remove(draft);
  // A file that root's burn-in made isn't the service's to write, but it is the service's to replace.
  const bool copied = !anew && fs::exists(path);
  if (copied) {
    fs::copy_file(path, draft);
    fs::permissions(draft, fs::perms(0644));
  }
  {
    const Database database(draft, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    if (!copied) create_tables(database);
    write(database, update, running_boot);
  }
  fs::permissions(draft, fs::perms(0644));
  fs::remove(path.string() + "-journal");
  fs::rename(draft, path);
} catch (const SqliteError& error) {
  if (error.is_damage() && !anew) throw DamagedState(error.what());
  throw;
}

}  // namespace gpusoak
