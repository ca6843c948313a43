// Records for the store's tests.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <memory>
#include <string>

#include "store/database.h"

namespace rmproxy::store::testing {

inline std::shared_ptr<const Message> message_of(std::int64_t id, std::string tail = "</body>") {
  return std::make_shared<const Message>(Message{
      .id = MessageId{id}, .format = 12, .head = Bytes("<body>"), .tail = Bytes(std::move(tail))});
}

// At position `id` of that queue, for the message with the same id.
inline Delivery delivery_of(std::int64_t id, std::int64_t queue = 1, State state = State::queued) {
  return {{.id = DeliveryId{id}, .state = state, .queue = QueueId{queue}, .position = id},
          {.message = MessageId{id}, .endpoint = "orders", .size = 10}};
}

template <typename Record>
Write shared(Record record) {
  return std::make_shared<const Record>(std::move(record));
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = ::testing::TempDir() + "rmproxy-store-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) throw Failure("cannot create " + name);
    path_ = name;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace rmproxy::store::testing
