// Keeps each target and each service for as long as anything uses it.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "proxy/core/egress/service.h"

namespace rmproxy::core {

class Targets {
 public:
  Targets(Runtime& runtime, Outbox& outbox) : runtime_(runtime), outbox_(outbox) {}

  // Gives each endpoint its service, and each target the strictest limits that its endpoints set.
  void configure();
  // For a caller's own address. Null if it is no URL that we could send to.
  std::shared_ptr<Service> service_at(std::string_view address, const Endpoint& endpoint);

 private:
  std::shared_ptr<Target> target_of(const Url& url);
  std::shared_ptr<Service> service_at(const Url& url, const Endpoint& endpoint);

  Runtime& runtime_;
  Outbox& outbox_;
  std::map<std::string, std::weak_ptr<Target>> targets_;
  std::map<std::string, std::weak_ptr<Service>> services_;
};

}  // namespace rmproxy::core
