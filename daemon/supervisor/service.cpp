#include "daemon/supervisor/service.h"

#include "daemon/report/headline.h"
#include "daemon/report/privacy.h"
#include "daemon/report/renderings.h"
#include "daemon/report/report_json.h"
#include "daemon/support/systemd.h"
#include "kernels/core/build.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;

constexpr auto kTick = 100ms;
constexpr auto kLongestStop = 12s;
constexpr double kTimelineSeconds = 5;
/// A page fetches itself every 2 s, but a browser may let one in the background do so only once a minute.
constexpr double kLongestViewingInterval = 65;
constexpr double kViewingSlack = 3;

/// The first setting in which two configs differ that a running daemon can't change, if any.
const char* fixed_difference(const Config& a, const Config& b) {
  if (a.state_dir != b.state_dir) return "state_dir";
  if (a.listen != b.listen) return "listen";
  if (a.seed != b.seed) return "seed";
  if (a.simulate != b.simulate || a.profile != b.profile || a.scenario != b.scenario) return "simulate";
  return a.injections != b.injections ? "inject" : nullptr;
}

Page page_of(const char* type, std::string body, bool is_ok = true) {
  return {type, std::make_shared<const std::string>(std::move(body)), is_ok};
}

}  // namespace

Service::Service(const Config& config, std::function<Config()> read_config)
    : serves_(!config.is_burn_in_or_check()),
      read_config_(std::move(read_config)),
      site_(config),
      http_(config.listen || serves_ ? std::make_unique<HttpServer>(loop_, config.listen.value_or(Endpoint()),
                                                                    std::bind_front(&Service::serve_page, this))
                                     : nullptr),
      supervisor_(config, site_.surroundings(config, loop_)) {
  log::info("gpusoak {}, seed {}, state in {}", version(), status().seed, supervisor_.state_name());
  if (const auto& lender = site_.lender()) {
    log::info("borrowing the GPUs from the daemon in {}", lender->string());
    open_socket(*lender / fmt::format("{}{:x}.sock", kBorrowerSocketPrefix, random_number()), true);
  }
  if (http_) log::info("listening on http://{}/", http_->address());
  if (const auto folder = site_.own_folder()) {
    open_socket(*folder / kStatusSocket, false);
    open_socket(*folder / kControlSocket, true);
  }
  if (serves_) loop_.on_hangup([this] { reload(); });
}

void Service::open_socket(const std::filesystem::path& path, bool may_change) {
  const auto answer = [this, may_change](const std::string& line, const ControlServer::Reply& reply) {
    try {
      obey(parse_within_limits(line), may_change, reply);
    } catch (const std::exception& error) {
      reply(json_text({{"error", error.what()}}));
    }
  };
  try {
    sockets_.push_back(
        std::make_unique<ControlServer>(loop_, path, std::filesystem::perms(may_change ? 0660 : 0666), answer));
  } catch (const std::runtime_error& error) {
    log::error("testing goes on without {}: {}", path.string(), error.what());
  }
}

void Service::run(const std::function<void()>& each_tick) {
  const bool signalled = loop_.run(kTick, [&](double seconds) {
    supervisor_.advance(seconds);
    if (!is_answering_ && supervisor_.is_ready()) begin_answering();
    if (is_answering_ && seconds_run() >= told_systemd_at_ + 1) tell_systemd();
    each_tick();
    return !supervisor_.has_ended();
  });
  log::set_footer("");
  if (serves_) notify_systemd("STOPPING=1");
  serves_ = false;
  if (signalled) log::info("stopping on a signal");
  supervisor_.stop(signalled);
  loop_.serve_until(
      [&](double seconds) {
        supervisor_.advance(seconds);
        return supervisor_.has_stopped();
      },
      kLongestStop);
  has_run_ = true;
}

void Service::begin_answering() {
  is_answering_ = true;
  if (http_) http_->start();
  for (const auto& socket : sockets_) socket->start();
  tell_systemd();
}

void Service::tell_systemd() {
  told_systemd_at_ = seconds_run();
  if (!serves_) return;
  supervisor_.publish([this] {
    return [this, text = headline(make_report(status(), Detail::verdicts))] {
      if (serves_) notify_systemd("READY=1\nWATCHDOG=1\nSTATUS=" + text);
    };
  });
}

NodeStatus Service::status() const {
  NodeStatus status = supervisor_.status();
  status.reload_error = reload_error_;
  status.is_finished = has_run_;
  return status;
}

void Service::show_result() {
  if (!viewed_at_ || seconds_run() - *viewed_at_ > kLongestViewingInterval) return;
  refresh_timelines();
  double left = viewing_interval_ + kViewingSlack;
  log::info("serving the result for {} more, for the page that is watching", duration_text(left));
  loop_.run(kTick, [&](double seconds) {
    left -= seconds;
    return left > 0;
  });
}

void Service::note_viewer() {
  viewing_interval_ = std::min(seconds_run() - viewed_at_.value_or(seconds_run()), kLongestViewingInterval);
  viewed_at_ = seconds_run();
}

/// The page that asks gets what is at hand, and the next one gets these.
void Service::refresh_timelines() {
  if (is_reading_timelines_ || (timelines_asked_at_ && seconds_run() < *timelines_asked_at_ + kTimelineSeconds)) return;
  timelines_asked_at_ = seconds_run();
  is_reading_timelines_ = true;
  const auto read = std::make_shared<Timelines>();
  timeline_reader_->run({[read, file = site_.state_file()] { *read = read_timelines(file, unix_now()); },
                         [this, read] {
                           timelines_ = std::move(*read);
                           is_reading_timelines_ = false;
                         }});
}

void Service::serve_page(std::string_view target, const HttpServer::Reply& reply) {
  const std::string_view path = target.substr(0, target.find('?'));
  if (const auto trouble = path == "/livez" ? devices_.trouble() : std::nullopt)
    return reply(page_of("text/plain", *trouble + "; restart its container\n", false));
  if (path == "/healthz" || path == "/livez") return reply(page_of("text/plain", "ok\n"));
  if (path != "/" && path != "/status.json" && path != "/metrics") return reply(std::nullopt);
  if (has_run_) return reply(render(std::string(path)));
  if (target == "/?watching") note_viewer();
  if (path == "/") refresh_timelines();
  supervisor_.publish([this, path = std::string(path), reply] {
    if (pages_revision_ != supervisor_.revision()) pages_.clear();
    pages_revision_ = supervisor_.revision();
    if (!pages_.contains(path)) pages_[path] = render(path);
    return std::bind_front(reply, pages_.at(path));
  });
}

Page Service::render(const std::string& path) {
  Report report = make_report(status(), path == "/status.json" ? Detail::counts : Detail::pictures);
  if (path == "/metrics") return page_of("text/plain; version=0.0.4; charset=utf-8", report_metrics(report));
  if (path == "/") add_timelines(report, timelines_);
  report = without_private_values(std::move(report));
  if (path == "/")
    return page_of("text/html; charset=utf-8", report_page(report, has_run_ ? Occasion::saved : Occasion::live));
  return page_of("application/json", json_text(report_json(report)) + "\n");
}

void Service::obey(const Json& request, bool may_change, const ControlServer::Reply& reply) {
  const std::string command = request.at("command");
  if (command == "status") {
    const Detail detail = request.value("pictures", false) ? Detail::pictures : Detail::counts;
    return supervisor_.publish([this, detail, reply] {
      return std::bind_front(reply, json_text(report_json(make_report(status(), detail))));
    });
  }
  if (!may_change) throw UsageError("this socket only gives the status");
  const auto tell_effect = [this, reply](const Effect& effect) {
    Json answer = effect;
    answer["verdicts"] = report_json(make_report(status(), Detail::verdicts));
    reply(json_text(answer));
  };
  if (command == "identify")
    return reply(identity_text(!supervisor_.config().is_burn_in_or_check(), supervisor_.config().simulated()));
  if (command == "clear") return supervisor_.clear(request.at("gpus"), tell_effect);
  if (command == "resume") return supervisor_.resume(request.at("hold"), request.at("gpus"), tell_effect);
  if (command == "lend") return supervisor_.lend({request.at("hold"), request.at("gpus")}, tell_effect);
  if (command == "pause") {
    const double expire = request.value("expire", 0.0);
    return supervisor_.pause({request.at("hold"), request.at("gpus"), expire > 0 ? unix_now() + expire : 0},
                             tell_effect);
  }
  if (command != "reload" || !serves_)
    throw UsageError(fmt::format("this gpusoak doesn't take the command '{}'", command));
  reload();
  if (!reload_error_.empty()) throw UsageError(reload_error_);
  reply("{}");
}

void Service::reload() {
  if (!serves_) return;
  notify_systemd("RELOADING=1");
  try {
    const Config fresh = read_config_();
    if (const char* const key = fixed_difference(supervisor_.config(), fresh))
      throw UsageError(fmt::format("a change of {} needs a restart", key));
    supervisor_.reconfigure(fresh);
    reload_error_.clear();
    log::info("reloaded the config");
  } catch (const UsageError& error) {
    reload_error_ = fmt::format("the old config stays in force: {}", error.what());
    log::error("{}", reload_error_);
  }
  pages_.clear();
  notify_systemd("READY=1");
}

}  // namespace gpusoak
