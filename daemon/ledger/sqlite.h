// Owners for SQLite's handles. Values reach SQL only as bound parameters.
#pragma once

#include <sqlite3.h>

#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>

namespace gpusoak {

class SqliteError : public std::runtime_error {
 public:
  explicit SqliteError(sqlite3* database)
      : std::runtime_error(sqlite3_errmsg(database)), code_(sqlite3_extended_errcode(database)) {}
  /// The file's content is at fault, not the disk or the permissions. SQLITE_ERROR is what a missing table gives, and a
  /// bare SQLITE_READONLY what a spoilt header gives in a file that may be written.
  bool is_damage() const {
    const int kind = code_ & 0xff;
    return code_ == SQLITE_READONLY || kind == SQLITE_CORRUPT || kind == SQLITE_NOTADB || kind == SQLITE_ERROR ||
           kind == SQLITE_CONSTRAINT || kind == SQLITE_MISMATCH;
  }

 private:
  int code_;
};

class Database {
 public:
  Database(const std::filesystem::path& path, int flags) {
    sqlite3* opened = nullptr;
    const int code = sqlite3_open_v2(path.c_str(), &opened, flags, nullptr);
    handle_.reset(opened);
    if (code != SQLITE_OK) throw SqliteError(opened);
    sqlite3_busy_timeout(opened, 2000);
  }

  sqlite3* get() const { return handle_.get(); }
  void execute(const char* sql) const {
    if (sqlite3_exec(get(), sql, nullptr, nullptr, nullptr) != SQLITE_OK) throw SqliteError(get());
  }

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, sqlite3_close_v2};
};

class Statement {
 public:
  Statement(const Database& database, const char* sql) : database_(database.get()) {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(database_, sql, -1, &prepared, nullptr));
    handle_.reset(prepared);
  }

  template <class... Values>
  Statement& bind(const Values&... values) {
    sqlite3_reset(handle_.get());
    int index = 0;
    (bind_one(++index, values), ...);
    return *this;
  }

  /// Whether there is a row to read.
  bool step() {
    const int code = sqlite3_step(handle_.get());
    if (code != SQLITE_ROW && code != SQLITE_DONE) throw SqliteError(database_);
    return code == SQLITE_ROW;
  }

  std::string text(int column) const {
    const unsigned char* const value = sqlite3_column_text(handle_.get(), column);
    return value == nullptr ? "" : reinterpret_cast<const char*>(value);
  }
  uint64_t count(int column) const { return static_cast<uint64_t>(sqlite3_column_int64(handle_.get(), column)); }
  double real(int column) const { return sqlite3_column_double(handle_.get(), column); }

 private:
  void check(int code) const {
    if (code != SQLITE_OK) throw SqliteError(database_);
  }
  void bind_one(int index, const std::string& value) {
    check(sqlite3_bind_text(handle_.get(), index, value.data(), static_cast<int>(value.size()), SQLITE_TRANSIENT));
  }
  void bind_one(int index, uint64_t value) {
    check(sqlite3_bind_int64(handle_.get(), index, static_cast<int64_t>(value)));
  }
  void bind_one(int index, double value) { check(sqlite3_bind_double(handle_.get(), index, value)); }

  sqlite3* database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_{nullptr, sqlite3_finalize};
};

}  // namespace gpusoak
