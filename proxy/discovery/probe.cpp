// Tries one dialect after another, the most common first.
#include "proxy/discovery/probe.h"

#include <fmt/core.h>

#include <array>
#include <thread>
#include <utility>

#include "proxy/channel/unpacking.h"
#include "proxy/core/runtime/identifiers.h"
#include "proxy/negotiate/fetcher.h"
#include "proxy/net/clock.h"
#include "proxy/rm/codec.h"
#include "proxy/secrets/redaction.h"
#include "proxy/soap/filling.h"

namespace rmproxy::discovery {
namespace {

constexpr Duration probe_timeout{10'000};
constexpr int tries_while_busy = 4;
constexpr Duration pause_while_busy{500};

constexpr std::array<std::pair<rm::Version, AddressingVersion>, 4> protocols{{
    {rm::Version::v1_1, AddressingVersion::v2005_08},
    {rm::Version::v1_0, AddressingVersion::v2005_08},
    {rm::Version::v1_0, AddressingVersion::v2004_08},
    {rm::Version::v1_1, AddressingVersion::v2004_08},
}};

std::string new_identifier() { return "urn:uuid:" + core::as_uuid(to_hex(random_bytes(16))); }

class Prober {
 public:
  Prober(const core::EndpointSettings& endpoint, std::shared_ptr<const http::Transport> transport,
         const security::Login& login)
      : target_(endpoint.target),
        to_(endpoint.first_to()),
        other_to_(endpoint.other_to),
        transport_(std::move(transport)),
        login_(login) {}

  // Whether the partner took an Offer, if it made a sequence in this dialect.
  Result<bool, ProbeFailure> attempt(const rm::Dialect& dialect) {
    dialect_ = dialect;
    Result<bool, ProbeFailure> took_offer = create_either_way();
    for (int tries = 1; !took_offer && may_be_busy() && tries < tries_while_busy; ++tries) {
      std::this_thread::sleep_for(pause_while_busy);
      took_offer = create_either_way();
    }
    return took_offer;
  }

  // Whether the last answer leaves that open. In SOAP 1.1, WCF says it as it says any refusal.
  bool may_be_busy() const {
    return refusal_ == Refusal::busy ||
           (refusal_ == Refusal::sequence && dialect_.soap == soap::Version::v1_1);
  }

 private:
  enum class Refusal { other, sequence, busy, addressee };

  Result<bool, ProbeFailure> create_either_way() {
    Result<bool, ProbeFailure> offered = create(true);
    if (!offered && refusal_ == Refusal::addressee && !other_to_.empty()) {
      std::swap(to_, other_to_);
      offered = create(true);
    }
    if (offered || refusal_ != Refusal::sequence) return offered;
    // A one-way service of WCF's refuses an Offer in RM 1.0.
    Result<bool, ProbeFailure> bare = create(false);
    if (!bare || dialect_.soap != soap::Version::v1_1) return bare;
    // It may only have been busy the first time, and taking it for one-way would lose its replies.
    offered = create(true);
    return offered ? offered : bare;
  }

  Result<bool, ProbeFailure> create(bool offers) {
    const soap::EndpointReference anonymous{
        std::string(soap::anonymous_address(dialect_.addressing))};
    rm::CreateSequence request{.acks_to = anonymous};
    if (offers) request.offer = rm::Offer{new_identifier(), anonymous};
    const Result<rm::Content, ProbeFailure> answer = exchange({.body = request});
    if (!answer) return answer.error();
    const auto* created = std::get_if<rm::CreateSequenceResponse>(&answer->body);
    if (created == nullptr) return ProbeFailure{false, "no CreateSequenceResponse"};
    end_sequence(created->identifier);
    return offers && created->accept &&
           soap::kind_of(created->accept->address) != soap::AddressKind::none;
  }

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
    } else {
      // WCF faults a session that is terminated before it has been closed.
      static_cast<void>(exchange({.body = rm::CloseSequence{identifier}}));
    }
    static_cast<void>(exchange(terminate));
  }

  Result<rm::Content, ProbeFailure> exchange(const rm::Content& content) {
    refusal_ = Refusal::other;
    const http::Exchanged response = fetcher_.fetch(request_for(content));
    if (!response) {
      // Some servers hang up on a version that they do not know.
      return ProbeFailure{response.error().kind != http::Failure::Kind::unanswered,
                          response.error().cause};
    }
    const int status = response->status;
    const auto decoded =
        channel::unpack(response->headers, response->body, soap::Role::response, {});
    if (!decoded) {
      return ProbeFailure{status == 401 || status == 403 || status == 429 || status > 501,
                          fmt::format("HTTP {} with no SOAP envelope", status)};
    }
    const auto& [message, answer, file, evidence] = *decoded;
    if (!message.fault) return answer;
    const auto is = [&fault = answer.fault](rm::FaultKind kind) {
      return fault && fault->kind == kind;
    };
    const std::string reason =
        secrets::redacted_text(message.fault->reason, {.values = login_.secrets()});
    std::string cause = fmt::format("the fault \"{:.300}\"", reason);
    if (is(rm::FaultKind::create_sequence_refused)) refusal_ = Refusal::sequence;
    if (is(rm::FaultKind::connection_limit_reached)) refusal_ = Refusal::busy;
    if (soap::is_about_destination(*message.fault)) {
      refusal_ = Refusal::addressee;
      cause += " (if it knows itself by another address, give that with --to)";
    }
    const bool is_denied =
        status == 401 || status == 403 || security::is_about_security(*message.fault);
    return ProbeFailure{is_denied || refusal_ == Refusal::busy, std::move(cause)};
  }

  http::Request request_for(const rm::Content& content) const {
    const std::string action = rm::action_of(dialect_, content);
    const std::string message_id = new_identifier();
    std::string headers;
    soap::write_addressing(headers, dialect_.soap,
                           {.version = dialect_.addressing,
                            .action = action,
                            .to = to_,
                            .message_id = message_id,
                            .reply_to = soap::anonymous_address(dialect_.addressing),
                            .must_understand = true});
    rm::write_headers(headers, dialect_, content);
    http::Request request{.url = target_, .transport = transport_, .timeout = probe_timeout};
    soap::fill(request, rm::make_payload(dialect_, content.body), std::move(headers), action);
    login_.secure(request, net::calendar_time(), new_identifier());
    return request;
  }

  std::shared_ptr<const Url> target_;
  std::string to_;
  std::string other_to_;
  std::shared_ptr<const http::Transport> transport_;
  const security::Login& login_;
  negotiate::Fetcher fetcher_{login_};
  rm::Dialect dialect_;
  Refusal refusal_ = Refusal::other;  // What the last answer refused.
};

}  // namespace

Result<Probed, ProbeFailure> probe(const core::EndpointSettings& endpoint,
                                   std::shared_ptr<const http::Transport> transport,
                                   const security::Login& login,
                                   std::optional<soap::Version> soap) {
  Prober prober(endpoint, std::move(transport), login);
  std::string causes;
  bool may_be_busy = false;
  for (const auto& [rm, addressing] : protocols) {
    std::optional<Probed> found;
    for (const soap::Version version : {soap::Version::v1_2, soap::Version::v1_1}) {
      if (soap && soap != version) continue;
      const rm::Dialect dialect{rm, version, addressing};
      const Result<bool, ProbeFailure> took_offer = prober.attempt(dialect);
      may_be_busy = may_be_busy || (!took_offer && prober.may_be_busy());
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
  return ProbeFailure{may_be_busy, causes};
}

}  // namespace rmproxy::discovery
