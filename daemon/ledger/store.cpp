#include "daemon/ledger/store.h"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "daemon/ledger/state_file.h"
#include "daemon/ledger/unsaved_flags.h"
#include "daemon/support/log.h"
#include "daemon/support/text.h"

namespace gpusoak {

namespace fs = std::filesystem;

class Store::Writer {
 public:
  Writer(const fs::path& path, bool forget) : path_(path), flags_(path), anew_(forget) {}

  Ledger load(UnixTime now, const std::string& boot) {
    std::string loss;
    if (!anew_ && flags_.any_raised())
      loss = fmt::format("a failure couldn't be saved to {} before gpusoak stopped", path_.string());
    if (!flags_.prepare() && loss.empty())
      loss = fmt::format("nothing can be written to {}, so failures may have been lost", path_.parent_path().string());
    StoredState state;
    try {
      if (!anew_) state = read_state_file(path_);
    } catch (const DamagedState& damage) {
      set_damaged_file_aside(now);
      loss = fmt::format("{} was damaged ({}), and is kept as {}", path_.string(), damage.what(), keep_as_.string());
    }
    if (state.format < kStateFormat) {
      start_new_file(fmt::format("format-{}", state.format));
      log::info("converting {} to format {}; a copy is kept as {}", path_.string(), kStateFormat, keep_as_.string());
      for (LedgerEntry& entry : first_update(state.standings).entries) unwritten_.add(std::move(entry));
    }

    Ledger ledger(state.standings);
    if (!loss.empty()) {
      log::error("{}; no GPU passes until `gpusoak clear`", loss);
      ledger.append({now, kNodeTarget, 0, StateLost{loss}});
    }
    if (!state.running_boot.empty() && state.running_boot != boot) {
      for (const auto& [target, standing] : state.standings)
        ledger.append({now, target, 0, Voided{{}, "the node went down before the state was saved for the last time"}});
    }
    return ledger;
  }

  void run() {
    for (std::unique_lock lock(mutex_);;) {
      changed_.wait(lock, [&] { return waiting_ || closed_; });
      if (!waiting_) return;
      Save save = *std::exchange(waiting_, std::nullopt);
      const std::vector<LedgerEntry> entries = submitted_entries_.take();
      lock.unlock();
      for (const LedgerEntry& entry : entries) unwritten_.add(entry);
      std::string error = write(std::move(save.standings), save.running_boot);
      lock.lock();
      if (error.empty() && last_accusing_ <= save.number) flags_.lower_in_memory();
      error_ = std::move(error);
      written_ = save.number;
      changed_.notify_all();
    }
  }

  void submit(Update update, const std::string& running_boot, std::chrono::milliseconds patience, bool is_last) {
    std::unique_lock lock(mutex_);
    const uint64_t number = ++submitted_;
    if (std::ranges::any_of(update.entries, accuses)) {
      last_accusing_ = number;
      flags_.raise_in_memory();
    }
    for (LedgerEntry& entry : update.entries) submitted_entries_.add(std::move(entry));
    const bool stalled = waiting_.has_value();
    waiting_ = {number, std::move(update.standings), running_boot};
    changed_.notify_all();
    // A disk that is still busy with an earlier save isn't waited for again and again.
    const bool waits = is_last || !stalled;
    const bool done = waits && changed_.wait_for(lock, patience, [&] { return written_ == number; });
    if (!done && (stalled || is_last)) error_ = fmt::format("the disk of {} is slow to answer", path_.string());
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

  std::string error() {
    const std::scoped_lock lock(mutex_);
    return error_;
  }

 private:
  struct Save {
    uint64_t number = 0;
    Standings standings;
    std::string running_boot;
  };

  /// The first save makes a new file, and the old one is kept under another name.
  void start_new_file(const std::string& suffix) {
    keep_as_ = fmt::format("{}.{}", path_.string(), suffix);
    anew_ = true;
  }

  void set_damaged_file_aside(UnixTime now) { start_new_file(fmt::format("damaged-{:.0f}", now * 1000)); }

  void write_file(const Update& update, const std::string& running_boot) {
    if (!keep_as_.empty() && fs::exists(path_)) {
      fs::remove(keep_as_);
      fs::copy_file(path_, keep_as_);
    }
    write_state_file(path_, update, running_boot, anew_);
    anew_ = false;
    keep_as_.clear();
  }

  /// Every update has all standings, so a file that is damaged after it was read takes only the history with it.
  void write_or_replace_file(const Update& update, const std::string& running_boot) {
    try {
      write_file(update, running_boot);
    } catch (const DamagedState& damage) {
      set_damaged_file_aside(unix_now());
      log::error("{} is damaged ({}), and is kept as {}; a new file gets every verdict, and starts a new history",
                 path_.string(), damage.what(), keep_as_.string());
      write_file(update, running_boot);
    }
  }

  std::string write(Standings standings, const std::string& running_boot) {
    Update update{unwritten_.take(), std::move(standings)};
    if (std::ranges::any_of(update.entries, accuses)) flags_.raise_on_disk();
    try {
      write_or_replace_file(update, running_boot);
      flags_.lower_on_disk();
      return "";
    } catch (const std::exception& error) {
      for (LedgerEntry& entry : update.entries) unwritten_.add(std::move(entry));
      return fmt::format("can't save {}: {}", path_.string(), error.what());
    }
  }

  fs::path path_;
  UnsavedFlags flags_;
  // Only the thread uses these, once it runs.
  fs::path keep_as_;
  bool anew_;
  Journal unwritten_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Save> waiting_;
  Journal submitted_entries_;
  uint64_t submitted_ = 0;
  uint64_t last_accusing_ = 0;
  uint64_t written_ = 0;
  bool closed_ = false;
  std::string error_;
};

Store::Store(const fs::path& path, bool forget, std::string boot)
    : writer_(std::make_shared<Writer>(path, forget)), boot_(std::move(boot)) {
  // Detached, so that a disk that never answers can't hold up shutdown.
  std::thread([writer = writer_] { writer->run(); }).detach();
}

Store::~Store() { writer_->close(); }

Ledger Store::load(UnixTime now) { return writer_->load(now, boot_); }

void Store::save(Update update, std::chrono::milliseconds patience) {
  writer_->submit(std::move(update), boot_, patience, false);
}

void Store::close(Update update, std::chrono::milliseconds patience) {
  writer_->submit(std::move(update), "", patience, true);
}

std::string Store::error() const { return writer_->error(); }

}  // namespace gpusoak
