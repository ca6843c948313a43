// Tries one dialect after another, the most common first.
#include "proxy/config/probe.h"

#include <fmt/core.h>

#include <array>
#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <utility>

#include "proxy/net/client.h"
#include "proxy/rm/codec.h"

namespace rmproxy::config {
namespace {

constexpr Duration probe_timeout{10'000};

constexpr std::array<std::pair<rm::Version, soap::AddressingVersion>, 4> protocols{{
    {rm::Version::v1_1, soap::AddressingVersion::v2005_08},
    {rm::Version::v1_0, soap::AddressingVersion::v2005_08},
    {rm::Version::v1_0, soap::AddressingVersion::v2004_08},
    {rm::Version::v1_1, soap::AddressingVersion::v2004_08},
}};

std::string new_identifier() {
  return "urn:uuid:" + boost::uuids::to_string(boost::uuids::random_generator()());
}

class Prober {
 public:
  Prober(std::shared_ptr<const Url> target, std::shared_ptr<const http::Transport> transport,
         const security::Login& login)
      : target_(std::move(target)), transport_(std::move(transport)), login_(login) {}

  // Whether the partner took an Offer, if it made a sequence in this dialect.
  Result<bool, ProbeFailure> attempt(const rm::Dialect& dialect) {
    dialect_ = dialect;
    const soap::EndpointReference anonymous{std::string(anonymous_address(dialect.addressing))};
    rm::CreateSequence create{.acks_to = anonymous,
                              .offer = rm::Offer{new_identifier(), anonymous}};

    Result<rm::Content, ProbeFailure> answer = exchange({.body = create});
    if (!answer && refused_) {  // As a one-way service of WCF's does with an Offer in RM 1.0.
      create.offer.reset();
      answer = exchange({.body = create});
    }
    if (!answer) return answer.error();
    const auto* created = std::get_if<rm::CreateSequenceResponse>(&answer->body);
    if (created == nullptr) return ProbeFailure{false, "no CreateSequenceResponse"};
    end_sequence(created->identifier);
    return create.offer && created->accept &&
           soap::kind_of(created->accept->address) != soap::AddressKind::none;
  }

 private:
  // The answers do not matter: a partner that is not satisfied lets the sequence expire.
  void end_sequence(const std::string& identifier) {
    rm::Content terminate{.body = rm::TerminateSequence{identifier}};
    if (dialect_.rm == rm::Version::v1_0) {
      const auto answer = exchange(
          {.sequence = rm::SequenceHeader{identifier, 1, true}, .body = rm::LastMessage{}});
      if (answer && answer->sequence) {
        rm::Acknowledgement& ack = terminate.acknowledgements.emplace_back();
        ack.identifier = answer->sequence->identifier;
        ack.ranges.add(answer->sequence->number);
      }
    }
    static_cast<void>(exchange(terminate));
  }

  Result<rm::Content, ProbeFailure> exchange(const rm::Content& content) {
    refused_ = false;
    const net::Exchanged response = net::fetch(request_for(content));
    if (!response) {
      // Some servers hang up on a version that they do not know.
      return ProbeFailure{response.error().kind != http::Failure::Kind::unanswered,
                          response.error().cause};
    }
    const int status = response->status;
    const auto message =
        soap::read_message(response->headers, response->body, soap::Role::response, {});
    if (!message) {
      return ProbeFailure{status == 401 || status == 403 || status == 429 || status > 501,
                          fmt::format("HTTP {} with no SOAP envelope", status)};
    }
    const auto answer = rm::read_content(*message);
    if (!answer) return ProbeFailure{false, answer.error().reason};
    if (!message->fault) return *answer;
    const auto is = [&](rm::FaultKind kind) {
      return answer->fault && answer->fault->kind == kind;
    };
    refused_ = is(rm::FaultKind::create_sequence_refused);
    const bool is_denied =
        status == 401 || status == 403 || security::is_about_security(*message->fault);
    return ProbeFailure{is_denied || is(rm::FaultKind::connection_limit_reached),
                        fmt::format("the fault \"{:.300}\"", message->fault->reason)};
  }

  http::Request request_for(const rm::Content& content) const {
    const std::string action = rm::action_of(dialect_, content);
    const std::string message_id = new_identifier();
    std::string headers;
    soap::write_addressing(headers, dialect_.soap,
                           {.version = dialect_.addressing,
                            .action = action,
                            .to = target_->text,
                            .message_id = message_id,
                            .reply_to = soap::anonymous_address(dialect_.addressing),
                            .must_understand = true});
    rm::write_headers(headers, dialect_, content);
    http::Request request{.url = target_, .transport = transport_, .timeout = probe_timeout};
    soap::fill(request, rm::make_payload(dialect_, content.body), std::move(headers), action);
    login_.secure(request, std::chrono::floor<Duration>(std::chrono::system_clock::now()),
                  new_identifier());
    return request;
  }

  std::shared_ptr<const Url> target_;
  std::shared_ptr<const http::Transport> transport_;
  const security::Login& login_;
  rm::Dialect dialect_;
  bool refused_ = false;  // Whether the last answer was CreateSequenceRefused.
};

}  // namespace

Result<Probed, ProbeFailure> probe(std::shared_ptr<const Url> target,
                                   std::shared_ptr<const http::Transport> transport,
                                   const security::Login& login,
                                   std::optional<soap::Version> soap) {
  Prober prober(std::move(target), std::move(transport), login);
  std::string causes;
  for (const auto& [rm, addressing] : protocols) {
    std::optional<Probed> found;
    for (const soap::Version version : {soap::Version::v1_2, soap::Version::v1_1}) {
      if (soap && soap != version) continue;
      const rm::Dialect dialect{rm, version, addressing};
      const Result<bool, ProbeFailure> took_offer = prober.attempt(dialect);
      if (took_offer) {
        found = Probed{dialect, found.has_value(), *took_offer};
      } else if (took_offer.error().inconclusive && !found) {
        return took_offer.error();
      } else if (causes.find(took_offer.error().cause) == std::string::npos) {
        causes += (causes.empty() ? "" : "; ") + took_offer.error().cause;
      }
    }
    if (found) return *found;
  }
  return ProbeFailure{false, causes};
}

}  // namespace rmproxy::config
