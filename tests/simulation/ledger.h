// What each party has seen and been told, held against the proxy's promises.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tests/simulation/scenario.h"
#include "tests/store/memory_database.h"

namespace rmproxy::simulation {

struct Letter {
  int number = 0;
  std::string caller;
  bool is_ask = false;
  bool is_poison = false;      // The service always refuses it.
  bool blames_itself = false;  // And does so with a Receiver fault.
  bool is_wanted = true;       // By the subscriber whose ledger this is.
  bool is_follower = false;    // So it may go unmatched, though nothing fails.

  bool stored = false;
  bool accepted = false;  // Its caller has had an acknowledgement or a 202.
  bool replied = false;   // Its caller has the service's reply.
  bool told_not_delivered = false;
  bool told_failure = false;  // Any fault or refusal.
  bool refused_by_service = false;
  bool seen_by_operator = false;
  bool retried_by_operator = false;
  bool resent_past_callback = false;  // So its caller may have asked for it again, unknowingly.
  bool called_delivered = false;      // By the last proxy.
  // If it ran and a gateway then said 502: how often probes had found the service down till then.
  std::optional<int> ran_behind_502;
  int receipts = 0;  // How often the service acted on it.
  int unflagged_receipts = 0;
  int received_after = 0;  // The letter of its caller that had run last.
  std::string message_id;  // As the service first saw it.
};

class Ledger {
 public:
  Ledger(World& world, const Scenario& scenario) : world_(world), scenario_(scenario) {}

  Letter& write_letter(const std::string& caller);
  Letter& letter(int number) { return letters_.at(number - 1); }
  const std::deque<Letter>& letters() const { return letters_; }

  void on_committed(const std::string& proxy, const store::MemoryDatabase& database,
                    const std::vector<store::Write>& writes);
  void on_request(const Exchange& exchange, const core::Decoded& request);
  void on_receipt(const soap::Message& message, const http::Headers& headers);

  void on_gateway_failure(Letter& letter);
  void on_called_delivered(Letter& letter);
  void on_accepted(Letter& letter);
  // What a caller was given as the outcome of that letter; null for an empty 202.
  void on_outcome(Letter& letter, const soap::Message* outcome);
  void on_operator_saw(const store::Delivery& delivery, int number, bool retries);
  // One sequence overtook another, through no fault of its destination.
  void excuse_order() { order_excused_ = true; }

  void check_end() const;

  std::function<void(const Letter&)> tap_letters;
  // Finds the ledger for a delivery's endpoint, if that is another.
  std::function<Ledger*(const std::string& endpoint)> ledger_of;
  std::function<void(const store::MemoryDatabase&)> tap_commits;

 private:
  void leave_out_of_order(const Letter& letter);
  void watch_deliveries(const store::MemoryDatabase& database);
  void watch_sequences(const store::MemoryDatabase& database);
  bool keeps_order_of(const Letter& letter) const;
  bool may_repeat(const Letter& letter) const;
  bool met_an_outage(const Letter& letter) const;
  bool knows_which_operations_reply() const;

  World& world_;
  const Scenario& scenario_;
  std::deque<Letter> letters_;
  std::map<std::pair<std::string, rm::MessageNumber>, int> numbered_;
  std::map<std::string, std::string> sequence_users_;
  std::map<std::string, int> last_received_;
  std::set<store::SequenceId> with_gap_;
  bool order_excused_ = false;
};

}  // namespace rmproxy::simulation
