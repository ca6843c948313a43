#include "proxy/secrets/secrecy.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace rmproxy::secrets {
namespace {

// No harmless word ends in one of these, so "userpassword" counts too.
constexpr auto secret_endings = std::to_array<std::string_view>(
    {"accesskey", "apikey", "credential", "credentials", "passphrase", "passwd", "password",
     "passwords", "passwort", "passwordhash", "authorizationcode", "privatekey", "secret",
     "secretkey", "sessid", "sessionid", "token"});
constexpr auto secret_words = std::to_array<std::string_view>(
    {"assertion", "auth", "authenticate", "authentication", "authorisation", "authorization",
     "cookie", "cookies", "functionskey", "jwt", "oauth", "passcode", "pwd", "secrets",
     "sessionkey", "subscriptionkey", "tokens"});
// As part of a name they are mostly innocent: TrainingSession, BoardingPass.
constexpr auto secret_whole_names =
    std::to_array<std::string_view>({"pass", "rmproxysession", "security", "session", "xsession"});

// A name's letters in lower case, and where its words meet.
class SplitName {
 public:
  explicit SplitName(std::string_view name) {
    Kind before = Kind::separator;
    for (std::size_t i = 0; i < name.size(); ++i) {
      const Kind kind = kind_of(name[i]);
      const bool opens_word = i + 1 < name.size() && kind_of(name[i + 1]) == Kind::lower;
      const bool goes_on = kind == before ? kind != Kind::upper || !opens_word
                                          : kind == Kind::lower && before == Kind::upper;
      before = kind;
      if (kind == Kind::separator) continue;
      letters_ += to_lower(name[i]);
      is_edge_.push_back(!goes_on);
    }
    is_edge_.push_back(true);
  }

  const std::string& letters() const { return letters_; }

  // Whether `term` ends where a word does, and if it must be `whole` also starts so.
  bool has(std::string_view term, bool whole) const {
    if (term.empty()) return false;
    for (auto at = letters_.find(term); at != std::string::npos; at = letters_.find(term, at + 1)) {
      if (is_edge_[at + term.size()] && (!whole || is_edge_[at])) return true;
    }
    return false;
  }

 private:
  enum class Kind { separator, lower, upper, digit };

  static Kind kind_of(char c) {
    if (c >= 'A' && c <= 'Z') return Kind::upper;
    if (c >= '0' && c <= '9') return Kind::digit;
    const bool is_letter = (c >= 'a' && c <= 'z') || static_cast<unsigned char>(c) >= 0x80;
    return is_letter ? Kind::lower : Kind::separator;
  }

  std::string letters_;
  std::vector<bool> is_edge_;
};

}  // namespace

bool Secrecy::covers(std::string_view name) const {
  const SplitName split(name);
  using std::ranges::any_of;
  return std::ranges::count(secret_whole_names, split.letters()) != 0 ||
         any_of(secret_endings, [&](std::string_view term) { return split.has(term, false); }) ||
         any_of(secret_words, [&](std::string_view term) { return split.has(term, true); }) ||
         any_of(names, [&](const auto& own) { return split.has(SplitName(own).letters(), true); });
}

}  // namespace rmproxy::secrets
