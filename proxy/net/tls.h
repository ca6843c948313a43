// TLS 1.2 and 1.3 on a non-blocking socket, through OpenSSL.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/http.h"
#include "base/result.h"
#include "proxy/net/progress.h"
#include "proxy/net/server_options.h"

struct bio_st;
struct ssl_ctx_st;
struct ssl_session_st;
struct ssl_st;

namespace rmproxy::net {

using TlsContext = std::shared_ptr<ssl_ctx_st>;
using TlsSession = std::shared_ptr<const ssl_session_st>;

Result<TlsContext> make_server_context(const ServerTls& files);
Result<TlsContext> make_client_context(const http::Transport& transport);

class Tls {
 public:
  static constexpr std::size_t record_size = 16 << 10;

  Tls(const TlsContext& context, int descriptor);
  Tls(const Tls&) = delete;
  Tls& operator=(const Tls&) = delete;
  ~Tls();

  // Makes this the client's end, which accepts only a certificate for `host`.
  void act_as_client(const std::string& host, const TlsSession& earlier);

  Progress handshake();
  Transfer read(std::span<char> space);
  // A write that has to wait must be repeated with bytes that begin the same.
  Transfer write(std::string_view bytes);
  void say_goodbye();

  // Whether read() may yield something though the socket is not readable.
  bool has_input() const;
  std::string peer_subject() const;
  // The channel binding of RFC 5929, with its prefix. Empty if the peer has no certificate.
  std::string server_end_point() const;
  TlsSession session() const;
  const std::string& problem() const { return problem_; }
  bool certificate_was_refused() const { return certificate_was_refused_; }
  // Whether the bytes of a write that had to wait have since left, along with our certificate.
  bool has_sent_unreported() const;

 private:
  void buffer_output();
  Transfer write_through_buffer(std::string_view bytes);
  Progress flush_buffer();
  Progress progress_after(int result);

  ssl_st* ssl_;
  bio_st* buffer_ = nullptr;  // Owned by ssl_. Only a client that has a certificate has one.
  std::size_t buffered_ = 0;  // The size of the write that waits in it,
  std::uint64_t buffered_until_ = 0;  // and how many bytes the socket has taken once that is out.
  std::string problem_;
  bool starved_ = false;
  bool write_is_unfinished_ = false;
  bool certificate_was_refused_ = false;
};

}  // namespace rmproxy::net
