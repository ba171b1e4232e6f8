// A supervisor as a real process: its loop and signals, its HTTP pages, the commands on its sockets, and systemd.
#pragma once

#include "daemon/ledger/json.h"
#include "daemon/report/timeline.h"
#include "daemon/supervisor/device_access.h"
#include "daemon/supervisor/site.h"
#include "daemon/support/control_socket.h"
#include "daemon/support/http_server.h"

namespace gpusoak {

class Service {
 public:
  /// `read_config` is for reloads. Throws a Refusal if another daemon has the state or the port.
  Service(const Config& config, std::function<Config()> read_config);

  /// Runs until the supervisor has ended or a signal comes, and calls `each_tick` ten times a second. The GPUs are free
  /// afterwards.
  void run(const std::function<void()>& each_tick);
  /// After run(). Serves the last report for as long as a page that has been watching needs to fetch it.
  void show_result();
  double seconds_run() const { return supervisor_.seconds_run(); }
  NodeStatus status() const;

 private:
  void open_socket(const std::filesystem::path& path, bool may_change);
  void begin_answering();
  void tell_systemd();
  void serve_page(std::string_view target, const HttpServer::Reply& reply);
  void note_viewer();
  void refresh_timelines();
  Page render(const std::string& path);
  void obey(const Json& request, bool may_change, const ControlServer::Reply& reply);
  void reload();

  bool serves_;  ///< as a daemon, and isn't stopping
  std::function<Config()> read_config_;
  DeviceAccess devices_;
  EventLoop loop_;
  Site site_;
  std::unique_ptr<HttpServer> http_;
  Supervisor supervisor_;
  std::vector<std::unique_ptr<ControlServer>> sockets_;
  bool is_answering_ = false;
  double told_systemd_at_ = 0;
  std::map<std::string, Page> pages_;  ///< rendered at `pages_revision_`
  uint64_t pages_revision_ = 0;
  std::string reload_error_;
  Timelines timelines_;
  std::optional<double> timelines_asked_at_;
  bool is_reading_timelines_ = false;
  std::unique_ptr<Background> timeline_reader_ = make_background_thread(loop_);
  std::optional<double> viewed_at_;  ///< by a page that keeps itself up to date
  double viewing_interval_ = 0;
  bool has_run_ = false;
};

}  // namespace gpusoak
