// The store in memory, for the simulation. The contract tests hold it to what SQLite does.
#pragma once

#include <map>
#include <tuple>

#include "store/database.h"

namespace rmproxy::store {

class MemoryDatabase final : public Database {
 public:
  template <typename Record>
  using Table = std::map<decltype(Record::id), Record>;

  Snapshot load() override;
  Commit commit(Epoch epoch, const std::vector<Write>& writes) override;
  void shrink() override {}

  std::optional<Delivery> delivery(DeliveryId id) override;
  std::shared_ptr<const Message> message(MessageId id) override;
  bool claims_body(const std::string& /*file*/) override { return false; }
  std::optional<DeliveryId> with_key(const std::string& key) override;
  std::optional<DeliveryId> with_twin_key(const std::string& key) override;
  std::optional<DeliveryId> with_correlation(const std::string& correlation) override;
  std::vector<Delivery> deliveries(const Span& span) override;
  std::vector<RetentionRow> retention_rows(const Span& span) override;
  std::vector<Delivery> sharing(MessageId message) override;

  const std::map<DeliveryId, Delivery>& all_deliveries() const { return deliveries_; }
  const std::map<MessageId, std::shared_ptr<const Message>>& all_messages() const {
    return messages_;
  }
  std::size_t message_count() const { return messages_.size(); }
  template <typename Record>
  const Table<Record>& all() const {
    return std::get<Table<Record>>(tables_);
  }

 private:
  struct Applier;

  template <typename Record>
  Table<Record>& table() {
    return std::get<Table<Record>>(tables_);
  }
  template <typename Record, typename RecordProgress>
  std::vector<std::pair<Record, RecordProgress>> with_progress() const;
  std::vector<const Delivery*> in_span(const Span& span) const;
  std::optional<DeliveryId> newest_with(std::string Origin::*field, const std::string& value) const;

  Epoch epoch_{};
  std::map<MessageId, std::shared_ptr<const Message>> messages_;
  std::map<DeliveryId, Delivery> deliveries_;
  std::tuple<Table<Lane>, Table<Inbound>, Table<InboundProgress>, Table<Outbound>,
             Table<OutboundProgress>, Table<Poll>, Table<Conversation>, Table<SecurityRecord>,
             Table<AuditBlock>, Table<Fact>>
      tables_;
};

}  // namespace rmproxy::store
