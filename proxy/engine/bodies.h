// Between HTTP bodies and the core: decoding, inlining, compressing, and putting large bodies on
// disk. Small bodies are handled on the thread that has them, large ones on a worker, and
// within the memory budget.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "proxy/core/runtime/shell.h"
#include "proxy/net/client.h"
#include "proxy/net/loop.h"
#include "proxy/net/server.h"
#include "store/folder.h"

namespace rmproxy::engine {

// The way back to a request's sender.
struct Caller {
  std::shared_ptr<net::Responder> responder;
  soap::Version version = soap::Version::v1_1;
  bool wants_gzip = false;
  bool takes_mtom = true;  // Else the parts of an MTOM response are inlined.
  // Set where a Timestamp from the target would be meant for the proxy, or the caller's was.
  bool hides_timestamp = false;
  bool wants_timestamp = false;

  void respond(net::Loop& loop, net::Budget& budget, http::Response response) const;
  void refuse(int status, std::string reason) const;
};

// The wall clock, steps and all, for what other machines compare with theirs.
Instant calendar_time();

// A fault for a request that was never decoded.
http::Response fault_response(int status, std::string reason, soap::Version version);
soap::Version soap_version_in(const http::Headers& headers);

// Whether decoding it would hold up the other connections of a thread.
bool is_heavy(const http::Headers& headers, const Bytes& body);
// Moves a large payload to a synced file; a small one is left as it is.
Result<> spool(const store::Folder& folder, core::Decoded& decoded);

// Each calls `use` on the main loop.
void inline_parts(net::Loop& loop, net::Budget& budget, http::Headers headers, Chunks body,
                  std::function<void(http::Headers, Chunks)> use);
void read_answer(net::Loop& loop, net::Budget& budget, const store::Folder& folder,
                 net::Exchanged exchanged, net::Held held, const soap::Limits& limits,
                 std::function<void(core::Answer&&)> use);
void compress(net::Loop& loop, net::Budget& budget, Chunks body, std::function<void(Chunks)> use);

}  // namespace rmproxy::engine
