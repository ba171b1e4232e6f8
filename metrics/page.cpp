#include "metrics/page.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

namespace gpusoak {

/// As the serializer takes them. The library's registry would check, hash and copy each series on its way there.
struct MetricsPage::Families {
  std::vector<prometheus::MetricFamily> all;
  std::map<std::string_view, size_t> places;
};

MetricsPage::MetricsPage() : families_(std::make_unique<Families>()) {}

MetricsPage::~MetricsPage() = default;

void MetricsPage::add_series(const Family& family, double value, Labels labels) {
  using prometheus::MetricType;
  const auto [place, is_new] = families_->places.try_emplace(family.name, families_->all.size());
  if (is_new) {
    families_->all.push_back({std::string("gpusoak_") + family.name,
                              family.help,
                              place->first.ends_with("_total") ? MetricType::Counter : MetricType::Gauge,
                              {}});
  }
  prometheus::ClientMetric& series = families_->all[place->second].metric.emplace_back();
  series.counter.value = series.gauge.value = value;
  labels.insert(common_.begin(), common_.end());
  series.label.reserve(labels.size());
  for (auto& [name, text] : labels) series.label.push_back({name, std::move(text)});
}

std::string MetricsPage::text() const { return prometheus::TextSerializer().Serialize(families_->all); }

}  // namespace gpusoak
