// The JSON API behind the status page and the commands.
//
// Promise: a call does a bounded amount of work, however large the backlog. A list may therefore
//          come back short, with a `next` to go on from.
// Threads: the main loop.
#pragma once

#include <boost/json/object.hpp>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "proxy/admin/call.h"
#include "proxy/admin/jobs.h"
#include "proxy/admin/reloaded.h"
#include "proxy/admin/status.h"
#include "proxy/admin/trends.h"
#include "proxy/engine/engine.h"

namespace rmproxy::admin {

class Api {
 public:
  Api(net::Loop& loop, engine::Engine& engine);

  // For a path below /api. May throw a Refusal.
  void handle(const Call& call);
  Status status(core::Depth depth);
  boost::json::object status_json();
  void watch(std::vector<WatchedCertificate> all) { certificates_ = std::move(all); }
  void note_notified(std::optional<Problems> open) { notified_ = std::move(open); }
  void note_notice_failure(std::string cause) { notice_failure_ = std::move(cause); }
  void reload_with(Reload reload) { reload_ = std::move(reload); }
  void note_reload(std::string failure);

 private:
  struct Route {
    std::string_view method;
    std::string_view path;        // A segment in capitals stands for any.
    std::string_view parameters;  // Those that it takes.
    void (Api::*serve)(const Call&);
    std::string_view help;
  };
  struct Listing;

  static constexpr std::string_view store_is_down = "the store is unavailable; see /api/status";

  static std::span<const Route> routes();
  static core::Report report_to(const Call& call);
  void with_console(const std::function<void(const core::Console&)>& work);
  const Aliases& aliases() const { return runner_.settings().aliases; }
  void sample();

  void get_routes(const Call& call);
  void get_status(const Call& call);
  void get_trends(const Call& call);
  void get_causes(const Call& call);
  void get_settings(const Call& call);
  void get_sequences(const Call& call);
  void get_routing(const Call& call);
  void get_job(const Call& call);
  void act_on_endpoint(const Call& call);
  void act_on_sequence(const Call& call);
  void start_backup(const Call& call);
  void cancel_job(const Call& call);
  void reload(const Call& call);

  // In api_audit.cpp.
  void get_audit(const Call& call);
  void audit_action(const std::string& operator_name, std::string_view deed);

  // In api_messages.cpp.
  void get_messages(const Call& call);
  void get_named_messages(const Call& call);
  void continue_listing(const std::shared_ptr<Listing>& listing);
  void end_step(const std::shared_ptr<Listing>& listing, std::optional<store::DeliveryId> next);
  // Each runs `work` on a worker, unless it has to refuse the call. A `deed` is audited.
  void work_on_message(const Call& call, std::function<void(const core::MessageView&)> work,
                       std::string deed = {});
  void work_on_content(const Call& call, std::function<void(const store::Message&)> work,
                       std::string deed = {});
  void get_message(const Call& call);
  void download_message(const Call& call);
  void resend_message(const Call& call);
  void act_on_message(const Call& call);
  void act_on_messages(const Call& call);

  net::Loop& loop_;
  engine::Engine& engine_;
  engine::Runner& runner_;
  const Instant started_at_;
  Reload reload_;
  std::string reload_failure_;
  std::string notice_failure_;
  std::optional<Problems> notified_;
  std::vector<WatchedCertificate> certificates_;
  Jobs jobs_;
  Trends trends_;
  net::Timer sampling_;
};

}  // namespace rmproxy::admin
