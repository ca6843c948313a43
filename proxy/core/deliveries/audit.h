// Writes the audit trail: an entry when a message is accepted, one for each outcome that it comes
// to, and one for each thing that an operator does.
//
// Promise: an entry commits in the same batch as what it tells of. None holds a body, a ticket or
//          credentials.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "proxy/core/runtime/runtime.h"
#include "store/audit/entries.h"

namespace rmproxy::core {

// What is known of how a delivery's receiver took it.
struct Receipt {
  const Url* target = nullptr;  // As it was then; null for the endpoint's present one.
  int status = 0;
  std::string_view sequence;
  const Evidence* reply = nullptr;
};

class Audit final : public Persistent, public std::enable_shared_from_this<Audit> {
 public:
  explicit Audit(Runtime& runtime) : runtime_(runtime) {}

  // `message` is that of `arrival`, as it is stored.
  void note_accepted(const store::Delivery& delivery, const store::Message& message,
                     const Arrival& arrival);
  void note_resent(const store::Delivery& delivery, const store::Message& message,
                   const Evidence& evidence, store::DeliveryId old);
  // Of the state that it has just entered.
  void note_outcome(const store::Delivery& delivery, const Endpoint& endpoint,
                    const Receipt& receipt);
  void note_action(std::string_view by, std::string_view deed, std::string_view endpoint = {},
                   const store::Delivery* delivery = nullptr);

  void save(std::vector<store::Write>& writes) override;

 private:
  bool is_enabled() const { return runtime_.settings.audit.is_enabled; }
  store::audit::Draft& begin(store::audit::Event event, const store::Delivery* delivery);
  void begin_acceptance(const store::Delivery& delivery, const store::Message& message,
                        const Evidence& evidence);
  void add_digests(const Evidence& evidence);
  void add_properties(const routing::Reading* reading, const routing::Reading* known);
  void add_url(std::string_view url);

  Runtime& runtime_;
  store::AuditBlockId block_{};
  store::audit::Draft draft_;
};

}  // namespace rmproxy::core
