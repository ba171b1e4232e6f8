// One scrape in Prometheus's text format. This is the only door to prometheus-cpp.
#pragma once

#include <map>
#include <memory>
#include <string>

namespace gpusoak {

using Labels = std::map<std::string, std::string>;

struct Family {
  const char* name;  ///< without the prefix; a counter if it ends in _total
  const char* help;
};

class MetricsPage {
 public:
  MetricsPage();
  MetricsPage(const MetricsPage&) = delete;
  MetricsPage& operator=(const MetricsPage&) = delete;
  ~MetricsPage();

  /// Later series carry these labels as well as their own.
  void set_common_labels(Labels labels) { common_ = std::move(labels); }

  /// Each series is added once.
  template <class Number>
  void add(const Family& family, Number value, Labels labels = {}) {
    add_series(family, static_cast<double>(value), std::move(labels));
  }

  std::string text() const;

 private:
  void add_series(const Family& family, double value, Labels labels);

  struct Families;
  std::unique_ptr<Families> families_;
  Labels common_;
};

}  // namespace gpusoak
