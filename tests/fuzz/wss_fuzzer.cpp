// libFuzzer entry point: reads a secured envelope, a message of WS-Trust or a stored context. The
// first byte chooses the policy and the side. The input is also protected and then verified,
// which reaches the checks behind a valid signature.
//
// Its RSA key is made once, and kept beside the program. With --seeds=FOLDER it writes valid
// inputs.
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/proxy/config/keys.h"
#include "tests/proxy/wss/parties.h"

namespace rmproxy::wss {
namespace {

// What each side knows before the request, and the initiator once it has sent one.
struct Scene {
  Ends before;
  Ends after;
  std::string request;
};

std::vector<Scene> scenes;

const std::string sample = envelope_with(
    "<o:Order xmlns:o='urn:o'>x</o:Order>",
    "<r:Sequence><r:Identifier>urn:s</r:Identifier></r:Sequence><Pin xmlns='urn:h'>1</Pin>");

Identity identity_in(const std::string& path) {
  if (!std::filesystem::exists(path)) {
    const config::KeyFiles files("fuzzer");
    std::ofstream(path) << files.certificate << files.key;
  }
  std::ostringstream pem;
  pem << std::ifstream(path).rdbuf();
  return *Identity::read(pem.str(), {}, {});
}

void add_scene(const Party& party, const Identity& identity) {
  Scene scene{{party, identity, identity}, {party, identity, identity}};
  scene.request = scene.after.send(scene.after.initiator, sample);
  if (!scene.after.receive(scene.after.recipient, scene.request)) std::abort();
  scenes.push_back(std::move(scene));
}

void add_scenes(const Identity& identity) {
  for (const std::string_view preset : policy::preset_names) {
    for (const bool conversation : {true, false}) {
      Party party = party_of(preset, conversation);
      add_scene(party, identity);
      // A mutation of ciphertext gets nowhere, so this one leaves the signature in the clear.
      party.protection.encrypt_signature = false;
      party.protection.suite.gcm = true;
      party.protection.initiator = {policy::KeyReference::issuer_serial};
      party.protection.encrypt_before_signing = !conversation && !preset.ends_with("username");
      if (conversation) party.other_operations.request.encrypted_parts.headers = {{"urn:h", {}}};
      add_scene(party, identity);
    }
  }
}

void write_seeds(const std::filesystem::path& folder) {
  int count = 0;
  const auto write = [&](std::size_t choice, const std::string& text) {
    std::ofstream(folder / fmt::format("seed-{}", ++count)) << static_cast<char>(choice) << text;
  };
  for (std::size_t index = 0; index < scenes.size(); ++index) {
    Ends ends = scenes[index].after;
    write(2 * index, scenes[index].request);
    write(2 * index, sample);
    write(2 * index + 1, ends.send(ends.recipient, sample));
  }
  const Ends& ends = scenes.front().before;
  const policy::Protection& protection = ends.initiator.party->protection;
  Context context;
  for (const Ask ask : {Ask::issue, Ask::renew}) {
    const std::string request = envelope_with(TokenRequest(ask, protection, ends.issued).body());
    write(0, request);
    write(1, envelope_with(
                 *issue(Bytes(request), protection.generation, context, Ends::lifetime, ends.now)));
    write(0, to_text(context));
  }
}

void read_as_trust(const Ends& ends, const Bytes& envelope) {
  const policy::Protection& protection = ends.initiator.party->protection;
  Context context;
  static_cast<void>(issue(envelope, protection.generation, context, Ends::lifetime, ends.now));
  confirm_cancellation(envelope, protection.generation);
  const auto issued =
      TokenRequest(Ask::renew, protection, ends.issued).context_issued_in(envelope, ends.now);
  if (issued && !context_in(to_text(*issued))) std::abort();
}

void read_input(std::size_t choice, std::string_view text) try {
  context_in(text);
  const Scene& scene = scenes[choice / 2 % scenes.size()];
  const bool is_request = choice % 2 == 0;
  Ends ends = is_request ? scene.before : scene.after;
  read_as_trust(ends, Bytes(std::string(text)));
  static_cast<void>(ends.receive(is_request ? ends.recipient : ends.initiator, text));

  ends = scene.before;
  static_cast<void>(ends.receive(ends.recipient, ends.send(ends.initiator, text)));
} catch (const Refusal&) {
  return;
}

}  // namespace
}  // namespace rmproxy::wss

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  using namespace rmproxy::wss;
  add_scenes(identity_in(std::string((*arguments)[0]) + ".pem"));
  constexpr std::string_view option = "--seeds=";
  const std::string_view last = (*arguments)[*count - 1];
  if (!last.starts_with(option)) return 0;
  write_seeds(last.substr(option.size()));
  std::exit(0);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size > 0) rmproxy::wss::read_input(data[0], std::string(data + 1, data + size));
  return 0;
}
