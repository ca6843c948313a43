// Writes the status in Prometheus's text format. conf/alerts.yml relies on these names.
#include <fmt/core.h>

#include <functional>

#include "proxy/admin/status.h"
#include "proxy/core/runtime/names.h"
#include "proxy/routing/properties.h"

namespace rmproxy::admin {
namespace {

using core::EndpointView;

double seconds_in(Duration duration) { return static_cast<double>(duration.count()) / 1000; }

// Prometheus quotes a label's value just as routing does a property's.
std::string label_of(const EndpointView& endpoint) {
  return routing::assignment("endpoint", endpoint.name);
}

class Exposition {
 public:
  explicit Exposition(const Status& status) : status_(status) {}

  template <typename Value>
  void single(std::string_view name, std::string_view help, Value value) {
    describe(name, help);
    text += fmt::format("rmproxy_{} {}\n", name, static_cast<double>(value));
  }

  template <typename Read>
  void per_endpoint(std::string_view name, std::string_view help, Read read) {
    describe(name, help);
    for (const EndpointView& endpoint : status_.endpoints) {
      sample(name, label_of(endpoint), static_cast<double>(std::invoke(read, endpoint)));
    }
  }

  void total(std::string_view name, std::string_view help, std::uint64_t core::Totals::*counter) {
    per_endpoint(name, help,
                 [=](const EndpointView& endpoint) { return endpoint.totals.*counter; });
  }

  void states() {
    describe("messages", "Messages that are not settled, by state.");
    for (const EndpointView& endpoint : status_.endpoints) {
      for (const store::State state : open_states) {
        sample("messages", fmt::format("{},state=\"{}\"", label_of(endpoint), core::name_of(state)),
               static_cast<double>(endpoint.count(state)));
      }
    }
  }

  void latencies() {
    const std::string name = "delivery_latency_seconds";
    const auto& bounds = core::Latencies::bounds_ms;
    describe(name, "Time from acceptance to delivery.", "histogram");
    for (const EndpointView& endpoint : status_.endpoints) {
      const std::string label = label_of(endpoint);
      double count = 0;
      for (std::size_t i = 0; i <= bounds.size(); ++i) {
        count += static_cast<double>(endpoint.latencies.counts.at(i));
        const std::string bound =
            i < bounds.size() ? fmt::format("{}", seconds_in(Duration(bounds.at(i)))) : "+Inf";
        sample(name + "_bucket", fmt::format("{},le=\"{}\"", label, bound), count);
      }
      sample(name + "_sum", label, seconds_in(endpoint.latencies.sum));
      sample(name + "_count", label, count);
    }
  }

  std::string text;

 private:
  void describe(std::string_view name, std::string_view help, std::string_view type = "gauge") {
    text += fmt::format("# HELP rmproxy_{0} {1}\n# TYPE rmproxy_{0} {2}\n", name, help,
                        name.ends_with("_total") ? "counter" : type);
  }

  void sample(std::string_view name, std::string_view labels, double value) {
    text += fmt::format("rmproxy_{}{{{}}} {}\n", name, labels, value);
  }

  const Status& status_;
};

}  // namespace

std::string metrics_of(const Status& status) {
  using core::Totals;
  Exposition out(status);
  out.single("start_time_seconds", "When the proxy started, in Unix time.",
             seconds_in(status.started_at.time_since_epoch()));
  out.single("store_up", "Whether the store works.", status.store_failure.empty());
  out.single("store_disk_low", "Whether messages are refused for want of disk.",
             status.core.disk_is_low);
  out.single("store_free_bytes", "Free space on the store's disk.", status.free_disk);
  out.single("store_commits_total", "Synced commits.", status.commits);
  out.single("reload_failed", "Whether the last reload was refused.",
             !status.reload_failure.empty());
  out.single("certificates_expiring", "Configured certificates that have expired, or soon will.",
             status.certificates.size());
  out.single("connections", "Open connections from partners.", status.connections);
  out.single("inbound_sequences", "Sequences that come to the proxy.",
             status.core.inbound_sequences);
  out.single("outbound_sequences", "Sequences that it sends on.", status.core.outbound_sequences);

  out.total("accepted_total", "Messages accepted.", &Totals::accepted);
  out.total("routed_total", "Those of them that came from the message box.", &Totals::routed);
  out.total("refused_total", "Messages refused.", &Totals::refused);
  out.total("duplicates_total", "Repeats that were not passed on.", &Totals::duplicates);
  out.total("attempts_total", "Transmissions of messages.", &Totals::attempts);
  out.total("redeliveries_total", "Messages sent again while in doubt.", &Totals::redeliveries);
  out.total("delivered_total", "Messages delivered.", &Totals::delivered);
  out.states();
  out.per_endpoint("oldest_message_age_seconds", "Age of the oldest message that waits its turn.",
                   [&](const EndpointView& endpoint) {
                     return endpoint.oldest == never ? 0 : seconds_in(status.now - endpoint.oldest);
                   });
  out.per_endpoint("blocked_lanes", "Lanes that wait for an operator.",
                   &EndpointView::stopped_lanes);
  out.per_endpoint("endpoint_failing", "Whether the last exchange with the target failed.",
                   &EndpointView::failing);
  out.per_endpoint("endpoint_slow",
                   "Whether the target is slow to take, answer or acknowledge a message.",
                   [](const EndpointView& endpoint) { return endpoint.slow_since != never; });
  out.per_endpoint("endpoint_paused", "Whether an operator has paused it.", &EndpointView::paused);
  out.per_endpoint("endpoint_removed", "Whether it has messages but is no longer configured.",
                   [](const EndpointView& endpoint) { return !endpoint.settings; });
  out.latencies();
  return std::move(out.text);
}

}  // namespace rmproxy::admin
