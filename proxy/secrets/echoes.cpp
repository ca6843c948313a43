#include "proxy/secrets/echoes.h"

#include <algorithm>
#include <utility>

#include "proxy/secrets/redaction.h"
#include "proxy/secrets/secret_finder.h"
#include "proxy/security/credentials.h"
#include "proxy/soap/escape.h"

namespace rmproxy::secrets {
namespace {

constexpr std::size_t max_searched_body = 256 << 10;
constexpr std::size_t max_learnt_values = 64;

class SecretLearner {
 public:
  explicit SecretLearner(Secrecy& secrecy)
      : secrecy_(secrecy), most_(secrecy.values.size() + max_learnt_values) {}

  void read_header(const http::Header& header) {
    if (!secrecy_.covers(header.name)) return;
    if (const auto basic = security::read_basic(header.value)) learn(basic->password);
    for_each_piece(header.value, ';', [&](std::string_view part) {
      // Less a scheme or a cookie's name, but not base64's padding.
      const std::string_view whole = trim(part);
      const std::string_view unpadded = whole.substr(0, whole.find_last_not_of('=') + 1);
      learn(whole.substr(unpadded.find_first_of(" =") + 1));
    });
  }

  // Of a secret with structure, such as a Security header, only the labelled parts are learnt: a
  // user's name or a date in it may well be what a fault has to tell.
  void read_text(std::string_view text, int levels = 4) {
    for (const std::string_view secret : find_secrets(text, secrecy_)) {
      const std::string_view bare = trim(secret);
      if (bare.starts_with("<![CDATA[") && bare.ends_with("]]>")) {
        learn(bare.substr(9, bare.size() - 12));
      } else if (!bare.starts_with('<') && !bare.starts_with("&lt;")) {
        learn(bare);
        learn(soap::unescaped(bare));
      } else if (levels > 1) {
        read_text(bare, levels - 1);
      }
    }
  }

 private:
  void learn(std::string_view value) {
    std::vector<std::string>& values = secrecy_.values;
    if (values.size() < most_ && std::ranges::count(values, value) == 0) values.emplace_back(value);
  }

  Secrecy& secrecy_;
  std::size_t most_;
};

}  // namespace

Secrecy with_secrets_of(const http::Headers& headers, const Chunks& body, Secrecy secrecy) {
  SecretLearner learner(secrecy);
  std::string start;
  for (const Bytes& chunk : body) start += chunk.view().substr(0, max_searched_body - start.size());
  learner.read_text(start);
  for (const http::Header& header : headers) learner.read_header(header);
  return secrecy;
}

bool repeats_a_secret(const Chunks& reply, const http::Headers& headers, const Chunks& body,
                      Secrecy secrecy) {
  secrecy.values.clear();  // Views know those anyway.
  const Secrecy learnt = with_secrets_of(headers, body, secrecy);
  if (learnt.values.empty()) return false;
  std::string text;
  for (const Bytes& chunk : reply) text += chunk.view().substr(0, max_searched_body);
  return redacted_text(text, learnt) != redacted_text(text, secrecy);
}

}  // namespace rmproxy::secrets
