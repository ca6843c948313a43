// What the benchmark's callers and its sink say: SOAP 1.2 and WS-RM 1.1, with no socket.
//
// They fill in templates and search for substrings, so that the cores are left to the subject.
// Whether its XML is right is for the tests to say.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace bench {

struct Workload {
  std::string url;
  bool reliable = false;  // Whether the callers speak WS-RM.
  bool echo = false;      // Request-reply, not one-way.
  std::size_t size = 1024;
};

// An envelope in three pieces, so that its padding is never copied. All empty: no envelope.
struct Envelope {
  std::string head;
  std::string_view padding;
  std::string tail;

  std::size_t size() const { return head.size() + padding.size() + tail.size(); }
};

// The message numbers that have arrived.
class Arrivals {
 public:
  bool add(std::uint64_t number);  // False for a repeat.
  std::string ranges() const;

 private:
  std::uint64_t gapless_ = 0;
  std::set<std::uint64_t> early_;
};

class Caller {
 public:
  Caller(const Workload& workload, std::size_t index);

  Envelope create_sequence() const;
  void on_created(std::string_view response);  // Throws if the sequence was refused.

  Envelope message() const;
  // True, and message() moves on, if the response accepts or answers the message.
  bool on_response(unsigned status, std::string_view response);

 private:
  std::string marker() const;
  std::string addressing(std::string_view action, std::uint64_t serial) const;

  Workload workload_;
  std::size_t index_;
  std::string padding_;
  std::string sequence_;
  std::uint64_t number_ = 1;
  std::uint64_t last_reply_ = 0;
};

// The service. It speaks WS-RM to whoever does.
class Sink {
 public:
  Sink(std::size_t callers, std::size_t size) : by_caller_(callers), padding_(size, 'x') {}

  Envelope answer(std::string_view request);
  // Distinct messages that arrived whole.
  std::uint64_t delivered() const { return delivered_; }

 private:
  struct Sequence {
    std::string offered;
    Arrivals arrivals;
  };

  Envelope create_sequence(std::string_view request);
  std::string_view take(std::string_view request);

  std::vector<Arrivals> by_caller_;
  std::vector<Sequence> sequences_;
  std::string padding_;
  std::uint64_t delivered_ = 0;
};

}  // namespace bench
