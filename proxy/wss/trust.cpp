#include "proxy/wss/trust.h"

#include <boost/uuid/uuid.hpp>
#include <boost/uuid/uuid_io.hpp>

#include "base/base64.h"
#include "base/digests.h"
#include "proxy/security/credentials.h"
#include "proxy/soap/escape.h"
#include "proxy/wss/ciphers.h"
#include "proxy/wss/markup.h"
#include "proxy/wss/names.h"
#include "proxy/wss/trust_parts.h"

namespace rmproxy::wss {
namespace {

using policy::Generation;
using soap::Element;

constexpr Duration longest_use_of_a_key = std::chrono::hours(10);

std::string_view ending_of(Ask ask) {
  if (ask == Ask::issue) return "";
  return ask == Ask::renew ? "/Renew" : "/Cancel";
}

std::string response_to(Element request, Generation generation, std::string_view content) {
  std::string attributes;
  if (const auto label = request.attribute("", "Context"))
    soap::append_attribute(attributes, "Context", *label);
  std::string one = fmt::format(
      R"(<t:RequestSecurityTokenResponse xmlns:t="{}"{}>{}</t:RequestSecurityTokenResponse>)",
      uri::trust(generation), attributes, content);
  if (generation == Generation::v2005) return one;
  return fmt::format(R"(<t:RequestSecurityTokenResponseCollection xmlns:t="{}">{})"
                     "</t:RequestSecurityTokenResponseCollection>",
                     uri::trust(generation), one);
}

}  // namespace

std::string random_urn() {
  boost::uuids::uuid uuid{};
  std::ranges::copy(random_bytes(uuid.size()), uuid.begin());
  return "urn:uuid:" + to_string(uuid);
}

std::string request_action(Ask ask, Generation generation) {
  return fmt::format("{}/RST/SCT{}", uri::trust(generation), ending_of(ask));
}

std::string response_action(Ask ask, Generation generation) {
  return fmt::format("{}/RSTR/SCT{}", uri::trust(generation), ending_of(ask));
}

std::optional<Ask> ask_named_by(std::string_view action, Generation generation) {
  if (!action.starts_with(uri::trust(generation))) return std::nullopt;
  for (const Ask ask : {Ask::issue, Ask::renew, Ask::cancel}) {
    if (action == request_action(ask, generation)) return ask;
  }
  return std::nullopt;
}

TokenRequest::TokenRequest(Ask ask, const policy::Protection& session, ContextPtr context)
    : ask_(ask),
      generation_(session.generation),
      key_size_(session.suite.key_size),
      context_(std::move(context)),
      entropy_(random_bytes(entropy_size)) {}

std::string TokenRequest::body() const {
  const std::string_view ns = uri::trust(generation_);
  const std::string_view verb = ask_ == Ask::issue ? "Issue" : ending_of(ask_).substr(1);
  std::string content = fmt::format("<t:RequestType>{}/{}</t:RequestType>", ns, verb);
  if (ask_ != Ask::cancel) {
    content = fmt::format("<t:TokenType>{}/sct</t:TokenType>{}{}<t:KeySize>{}</t:KeySize>",
                          uri::conversation(generation_), content,
                          entropy_element(entropy_, generation_), key_size_ * 8);
  }
  if (context_) {
    content += fmt::format(
        "<t:{0}Target>{1}</t:{0}Target>", verb,
        reference_to(context_->identifier, context_->keys.front().instance, generation_));
  }
  return fmt::format(R"(<t:RequestSecurityToken xmlns:t="{}">{}</t:RequestSecurityToken>)", ns,
                     content);
}

Result<Context> TokenRequest::context_issued_in(const Bytes& response, Instant now) const {
  const soap::Envelope envelope = outline_of(response);
  const Element answer = answer_in(envelope);
  Result<Context> context =
      context_issued_by(answer, proof_key_in(answer, entropy_, key_size_), now);
  if (!context) return context;
  if (context_) std::ranges::move(earlier_keys(*context_), std::back_inserter(context->keys));
  context->renew_at = now + std::min(lifetime_in(answer, now) * 3 / 5, longest_use_of_a_key);
  return context;
}

Result<std::string> issue(const Bytes& request, Generation generation, Context& context,
                          Duration lifetime, Instant now) {
  const soap::Envelope envelope = outline_of(request);
  const Element asked = envelope.body().first_child();
  const std::optional<std::size_t> size = key_size_in(asked, entropy_size);
  if (!asked.is(uri::trust(generation), "RequestSecurityToken") || !size) {
    return Error{"it is no RequestSecurityToken for a key of 128 to 1024 bits"};
  }
  const std::string theirs = secret_in(asked.child_named("Entropy"));
  const std::string ours = random_bytes(theirs.empty() ? *size : entropy_size);
  const std::string instance = context.identifier.empty() ? "" : random_urn();
  if (context.identifier.empty()) context.identifier = random_urn();
  context.keys.insert(
      context.keys.begin(),
      {instance, theirs.empty() ? ours : p_sha1(theirs, ours, *size), now + lifetime});

  const std::string type = fmt::format("{}/sct", uri::conversation(generation));
  const std::string id = "context-" + to_hex(random_bytes(8));
  const std::string proof =
      theirs.empty()
          ? fmt::format("<t:BinarySecret>{}</t:BinarySecret>", to_base64(ours))
          : fmt::format("<t:ComputedKey>{}/CK/PSHA1</t:ComputedKey>", uri::trust(generation));
  return response_to(
      asked, generation,
      fmt::format(
          "<t:TokenType>{0}</t:TokenType><t:RequestedSecurityToken>"
          R"(<c:SecurityContextToken xmlns:c="{1}" xmlns:u="{2}" u:Id="{3}">)"
          "<c:Identifier>{4}</c:Identifier>{5}</c:SecurityContextToken></t:RequestedSecurityToken>"
          "<t:RequestedAttachedReference>{6}</t:RequestedAttachedReference>"
          "<t:RequestedUnattachedReference>{7}</t:RequestedUnattachedReference>"
          "<t:RequestedProofToken>{8}</t:RequestedProofToken>{9}"
          R"(<t:Lifetime xmlns:u="{2}"><u:Created>{10}</u:Created><u:Expires>{11}</u:Expires>)"
          "</t:Lifetime><t:KeySize>{12}</t:KeySize>",
          type, uri::conversation(generation), uri::wsu, id, context.identifier,
          instance.empty() ? "" : "<c:Instance>" + instance + "</c:Instance>",
          markup::reference_by_id(id, type), reference_to(context.identifier, instance, generation),
          proof, theirs.empty() ? "" : entropy_element(ours, generation),
          security::format_date_time(now), security::format_date_time(now + lifetime), *size * 8));
}

std::string confirm_cancellation(const Bytes& request, Generation generation) {
  return response_to(outline_of(request).body().first_child(), generation,
                     "<t:RequestedTokenCancelled/>");
}

}  // namespace rmproxy::wss
