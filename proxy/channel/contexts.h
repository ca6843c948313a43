// The security contexts that we hold and those that we have issued, each under a name.
//
// Promise: every change goes to the store, in the order in which it was made.
// Threads: any.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "proxy/channel/unsaved.h"
#include "proxy/wss/context.h"

namespace rmproxy::channel {

class Contexts {
 public:
  static constexpr std::size_t max_per_caller = 10'000;  // Those longest unused give way.

  struct Setback {
    std::string cause;
    bool was_answered = false;
    bool is_refusal = false;  // And no passing trouble.
  };
  // One exchange asks for a context, and the others that need it wait.
  struct Negotiation {
    std::vector<std::function<void()>> waiting;
    Setback failure;
  };

  explicit Contexts(Unsaved& unsaved) : unsaved_(unsaved) {}

  static std::string name_of_issued(const std::string& identifier) {
    return "issued " + identifier;
  }

  // Each is null if there is none.
  wss::ContextPtr named(const std::string& endpoint, const std::string& name);
  wss::ContextPtr held_with(const std::string& endpoint, const std::string& identifier);
  wss::ContextPtr last_used_by(const std::string& endpoint, std::string_view caller);

  void keep(const std::string& endpoint, const std::string& name, const wss::ContextPtr& context,
            Instant until);
  void drop(const std::string& endpoint, const std::string& name);
  void drop_held(const std::string& endpoint, const std::string& identifier);

  // Null if there is none under way, and then the caller's own is, until it calls
  // end_negotiation().
  std::shared_ptr<const Negotiation> join_negotiation(const std::string& endpoint,
                                                      const std::string& name,
                                                      std::function<void()> resume);
  void end_negotiation(const std::string& endpoint, const std::string& name, Setback failure);
  void forget_waiting();

  // These heed only the records that are contexts. `is_all` says that the store has no others.
  void restore(const std::vector<store::SecurityRecord>& records, bool is_all);
  void expire(Instant now, const Owns& owns);

 private:
  struct Entry {
    wss::ContextPtr context;
    Instant until;
    std::uint64_t last_use = 0;
  };
  struct Book {
    std::unordered_map<std::string, Entry> by_name;
    std::unordered_map<std::string, std::string> held_names;  // By identifier.
    std::unordered_map<std::string, std::size_t> issued;      // By caller.
    Instant first_expiry = never;
  };

  void enter(Book& book, const std::string& name, wss::ContextPtr context, Instant until);
  static void strike(Book& book, const std::string& name);
  void drop_where(const std::string& endpoint, const std::function<bool(const Entry&)>& test);
  void make_room(const std::string& endpoint, const std::string& caller);

  Unsaved& unsaved_;
  std::mutex mutex_;
  std::map<std::string, Book> books_;  // By endpoint.
  std::uint64_t uses_ = 0;
  std::map<std::string, std::shared_ptr<Negotiation>> negotiations_;
};

}  // namespace rmproxy::channel
