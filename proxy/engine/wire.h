// Carries the core's messages through the channel and over the network. A small one passes its
// stages on the thread that has it, and a large one on a worker, within the memory budget.
//
// Threads: the main loop, unless noted.
#pragma once

#include <functional>
#include <memory>

#include "proxy/channel/receiving.h"
#include "proxy/channel/sending.h"
#include "proxy/engine/inquiries.h"
#include "proxy/negotiate/logins.h"
#include "proxy/net/client.h"
#include "proxy/net/clock.h"
#include "proxy/net/server.h"
#include "store/folder.h"

namespace rmproxy::engine {

// The way back to a request's sender.
struct Caller {
  void refuse(int status, std::string reason) const;

  std::shared_ptr<net::Responder> responder;
  channel::WayBack back;
};

using net::calendar_time;

// Whether unpacking it would hold up the other connections of a thread.
bool is_heavy(const http::Headers& headers, const Bytes& body);
// Moves a large payload to a synced file; a small one is left as it is.
Result<> spool(const store::Folder& folder, core::Decoded& decoded);

class Wire {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual bool has_lease() const = 0;
    // Runs `work` when what the channel remembers is durable, unless the store fails first.
    virtual void once_stored(std::function<void()> work) = 0;
    virtual void on_answer(core::TransmissionId id, core::Answer&& answer) = 0;
  };

  Wire(net::Loop& loop, std::shared_ptr<store::Folder> folder, std::shared_ptr<net::Budget> budget,
       const core::Limits& limits, Owner& owner);
  ~Wire();

  void respond(Caller&& caller, core::Outgoing&& response);
  // With what `make` gives, which has to go through `effort` bytes.
  void respond(std::shared_ptr<net::Responder> responder, std::size_t effort,
               std::function<http::Response()> make);
  void transmit(core::TransmissionId id, core::TransmissionPtr transmission,
                std::shared_ptr<const core::Settings> settings);
  // Of what it was given so far, nothing more is sent and no answer is reported.
  void abandon() { ++generation_; }

  channel::Channel& channel() { return *channel_; }  // Any thread.
  std::size_t room_to_read(const http::Headers& headers, const Bytes& body, bool is_secured) const;
  // Runs `work` on a worker, once the budget has `room` bytes for it. Any thread.
  void offload(std::size_t room, std::function<void()> work) const;
  net::Client& client() { return client_; }
  Inquiries& inquiries() { return inquiries_; }  // Any thread.

 private:
  struct Job;
  using JobPtr = std::shared_ptr<Job>;

  void prepare(const JobPtr& job);
  bool must_wait_for(const JobPtr& job, const Inquiries::InquiryPtr& source,
                     security::Inquiry::Need need);
  bool must_wait_to_secure(const JobPtr& job);
  void prepare_once_stored(const JobPtr& job);
  void send(const JobPtr& job, Result<http::Request, http::Failure>&& request);
  void send_logged_in(const JobPtr& job, http::Request&& request);
  void await_post(const JobPtr& job, const http::Headers& receipt);
  void on_exchanged(const JobPtr& job, http::Exchanged&& exchanged, net::Held held);
  void read(const JobPtr& job, http::Exchanged&& exchanged, net::Held held);

  net::Loop& loop_;
  std::shared_ptr<store::Folder> folder_;
  std::shared_ptr<net::Budget> budget_;
  std::size_t max_message_size_;
  Owner& owner_;
  std::shared_ptr<channel::Channel> channel_ = std::make_shared<channel::Channel>();
  std::uint64_t generation_ = 0;
  net::Client client_;
  Inquiries inquiries_{loop_, calendar_time};
  negotiate::Logins logins_{loop_, client_};
  std::map<JobPtr, net::Timer> awaiting_posts_;
};

}  // namespace rmproxy::engine
