// Sets OpenSSL up with safe defaults, and puts its errors into words.
#include "proxy/net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <new>
#include <utility>

#include "proxy/net/socket.h"

namespace rmproxy::net {
namespace {

// The first error in this thread's queue, which is the root cause.
std::string take_openssl_error() {
  const unsigned long code = ERR_peek_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "unknown TLS error";
}

Error unusable(const std::string& role, const std::string& file, const std::string& requirement) {
  return {"cannot use '" + file + "' as the " + role + ": " + take_openssl_error() +
          "; it must be " + requirement};
}

Error unusable_authorities(const std::string& file) {
  return unusable("CA file", file, "a readable PEM file of certificates");
}

bool is_certificate_alert(unsigned long code) {
  if (ERR_GET_LIB(code) != ERR_LIB_SSL) return false;
  switch (ERR_GET_REASON(code)) {
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_REVOKED:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN:
    case SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE:
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED:
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
      return true;
    default:
      return false;
  }
}

TlsContext new_context(const SSL_METHOD* method) {
  ERR_clear_error();
  TlsContext context(SSL_CTX_new(method), SSL_CTX_free);
  if (!context) throw std::bad_alloc();
  SSL_CTX* raw = context.get();
  SSL_CTX_set_min_proto_version(raw, TLS1_2_VERSION);
  // Many peers close without notice, and HTTP's framing shows whether a message is whole.
  SSL_CTX_set_options(raw, SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(raw, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_ENABLE_PARTIAL_WRITE |
                            SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_read_ahead(raw, 1);
  SSL_CTX_set_session_cache_mode(raw, SSL_SESS_CACHE_OFF);  // Tickets need no cache.
  // Any certificate in a CA file is trusted, whether or not it is a root.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(raw), X509_V_FLAG_PARTIAL_CHAIN);
  // The default would ask for a key's password on the terminal.
  SSL_CTX_set_default_passwd_cb(raw, [](char*, int, int, void*) { return -1; });
  return context;
}

Result<> load_identity(SSL_CTX* context, const std::string& certificate_file,
                       const std::string& key_file) {
  if (SSL_CTX_use_certificate_chain_file(context, certificate_file.c_str()) != 1) {
    return unusable("certificate", certificate_file, "a readable PEM file");
  }
  const std::string& key = key_file.empty() ? certificate_file : key_file;
  if (SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return unusable("private key", key,
                    "a readable PEM file, without a password, that matches the certificate");
  }
  return {};
}

// Where a context keeps its shared key, which so lasts as long as any of its connections.
int key_slot() {
  static const int slot = SSL_CTX_get_ex_new_index(
      0, nullptr, nullptr, nullptr, [](void*, void* key, CRYPTO_EX_DATA*, int, long, void*) {
        delete static_cast<std::string*>(key);
      });
  return slot;
}

// A size of 0 tells OpenSSL that there is no key.
unsigned copy_key(SSL* ssl, const char* /*identity*/, unsigned char* out, unsigned room) {
  const auto& key =
      *static_cast<const std::string*>(SSL_CTX_get_ex_data(SSL_get_SSL_CTX(ssl), key_slot()));
  if (key.size() > room) return 0;
  return static_cast<unsigned>(key.copy(reinterpret_cast<char*>(out), room));
}

unsigned offer_key(SSL* ssl, const char* /*hint*/, char* identity, unsigned identity_room,
                   unsigned char* out, unsigned room) {
  OPENSSL_strlcpy(identity, "rmproxy", identity_room);
  return copy_key(ssl, identity, out, room);
}

// TLS 1.3 with an external pre-shared key and a fresh key exchange. There is nothing to fall back
// on, as it has no certificate, trusts none, and gives no ticket. Such a key allows no early data.
TlsContext shared_key_context(const SSL_METHOD* method, const std::string& key) {
  TlsContext context = new_context(method);
  SSL_CTX* raw = context.get();
  if (SSL_CTX_set_ex_data(raw, key_slot(), new std::string(key)) != 1) throw std::bad_alloc();
  SSL_CTX_set_min_proto_version(raw, TLS1_3_VERSION);
  SSL_CTX_set_ciphersuites(raw, "TLS_AES_128_GCM_SHA256");  // The key is bound to SHA-256.
  SSL_CTX_clear_options(raw, SSL_OP_ALLOW_NO_DHE_KEX);
  SSL_CTX_set_num_tickets(raw, 0);
  if (method == TLS_client_method()) SSL_CTX_set_verify(raw, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_psk_server_callback(raw, copy_key);
  SSL_CTX_set_psk_client_callback(raw, offer_key);
  return context;
}

}  // namespace

Result<TlsContext> make_server_context(const ServerTls& files) {
  if (files.shared_key) return shared_key_context(TLS_server_method(), *files.shared_key);
  TlsContext context = new_context(TLS_server_method());
  SSL_CTX* raw = context.get();
  SSL_CTX_set_options(raw, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
  SSL_CTX_set_cipher_list(raw, "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:!SHA1");
  SSL_CTX_set_num_tickets(raw, 1);
  // Without this, a session that showed a client certificate cannot be resumed.
  constexpr unsigned char session_context[] = "rmproxy";
  SSL_CTX_set_session_id_context(raw, session_context, sizeof session_context);

  const Result<> identity = load_identity(raw, files.certificate_file, files.key_file);
  if (!identity) return identity.error();
  if (!files.client_ca_file.empty()) {
    const char* file = files.client_ca_file.c_str();
    if (SSL_CTX_load_verify_file(raw, file) != 1) return unusable_authorities(file);
    SSL_CTX_set_client_CA_list(raw, SSL_load_client_CA_file(file));
    SSL_CTX_set_verify(raw, SSL_VERIFY_PEER, nullptr);
  }
  return context;
}

Result<TlsContext> make_client_context(const http::Transport& transport) {
  if (transport.shared_key) return shared_key_context(TLS_client_method(), *transport.shared_key);
  TlsContext context = new_context(TLS_client_method());
  SSL_CTX* raw = context.get();
  SSL_CTX_set_verify(raw, SSL_VERIFY_PEER, nullptr);
  if (transport.ca_file.empty()) {
    SSL_CTX_set_default_verify_paths(raw);
  } else if (SSL_CTX_load_verify_file(raw, transport.ca_file.c_str()) != 1) {
    return unusable_authorities(transport.ca_file);
  }
  if (!transport.certificate_file.empty()) {
    const Result<> identity = load_identity(raw, transport.certificate_file, transport.key_file);
    if (!identity) return identity.error();
    // IIS and Apache ask for it only once they have seen the request's path.
    SSL_CTX_set_post_handshake_auth(raw, 1);
  } else if (!transport.key_file.empty()) {
    return Error{"the private key '" + transport.key_file + "' needs a certificate to go with it"};
  }
  return context;
}

Tls::Tls(const TlsContext& context, int descriptor) : ssl_(SSL_new(context.get())) {
  if (ssl_ == nullptr) throw std::bad_alloc();
  SSL_set_fd(ssl_, descriptor);
  SSL_set_accept_state(ssl_);
}

Tls::~Tls() {
  say_goodbye();
  SSL_free(ssl_);
}

void Tls::act_as_client(const std::string& host, const TlsSession& earlier) {
  SSL_set_connect_state(ssl_);
  if (SSL_get_certificate(ssl_) != nullptr) buffer_output();
  // A fully qualified name's last dot is in no certificate.
  const std::string name = host.ends_with('.') ? host.substr(0, host.size() - 1) : host;
  SSL_set_hostflags(ssl_, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (name.empty() || SSL_set1_host(ssl_, name.c_str()) != 1) {
    problem_ = "no certificate can be checked against the host '" + host + "'";
  }
  if (!is_ip_address(name)) SSL_set_tlsext_host_name(ssl_, name.c_str());
  if (earlier) {
    // OpenSSL changes the session that it is given, and other threads share this one.
    SSL_SESSION* copy = SSL_SESSION_dup(earlier.get());
    SSL_set_session(ssl_, copy);
    SSL_SESSION_free(copy);
  }
}

// OpenSSL fails if it is asked for our certificate while a record is half written. This buffer
// takes each record whole, so that none ever is.
void Tls::buffer_output() {
  constexpr long room = record_size + SSL3_RT_MAX_ENCRYPTED_OVERHEAD + 1024;
  buffer_ = BIO_new(BIO_f_buffer());
  if (buffer_ == nullptr || BIO_set_write_buffer_size(buffer_, room) != 1) {
    BIO_free(buffer_);
    throw std::bad_alloc();
  }
  BIO* socket = SSL_get_wbio(ssl_);
  BIO_up_ref(socket);
  SSL_set0_wbio(ssl_, BIO_push(buffer_, socket));
}

Progress Tls::handshake() {
  if (!problem_.empty()) return Progress::failed;
  ERR_clear_error();
  return progress_after(SSL_do_handshake(ssl_));
}

Transfer Tls::read(std::span<char> space) {
  ERR_clear_error();
  Transfer total;
  bool more_is_likely = true;
  while (more_is_likely && total.progress == Progress::done && total.size < space.size()) {
    const std::span<char> rest = space.subspan(total.size);
    std::size_t size = 0;
    total.progress = progress_after(SSL_read_ex(ssl_, rest.data(), rest.size(), &size));
    total.size += size;
    more_is_likely = size == record_size || SSL_has_pending(ssl_) == 1;
  }
  starved_ = total.progress != Progress::done;
  return total;
}

Transfer Tls::write(std::string_view bytes) {
  ERR_clear_error();
  Transfer transfer;
  if (buffer_ != nullptr) {
    transfer = write_through_buffer(bytes.substr(0, record_size));
  } else {
    transfer.progress =
        progress_after(SSL_write_ex(ssl_, bytes.data(), bytes.size(), &transfer.size));
  }
  write_is_unfinished_ = transfer.progress != Progress::done;
  return transfer;
}

Transfer Tls::write_through_buffer(std::string_view bytes) {
  if (buffered_ == 0) {
    // Our certificate may be on its way out.
    Progress progress = SSL_in_init(ssl_) == 1 ? handshake() : Progress::done;
    if (progress == Progress::done) progress = flush_buffer();
    if (progress == Progress::done) {
      progress = progress_after(SSL_write_ex(ssl_, bytes.data(), bytes.size(), &buffered_));
    }
    if (progress != Progress::done) return {0, progress};
    buffered_until_ = BIO_number_written(BIO_next(buffer_)) + BIO_ctrl_wpending(buffer_);
  }
  const Progress progress = flush_buffer();
  return {progress == Progress::done ? std::exchange(buffered_, 0) : 0, progress};
}

Progress Tls::flush_buffer() {
  if (BIO_flush(buffer_) == 1) return Progress::done;
  if (BIO_should_retry(buffer_) != 0) return Progress::wants_writable;
  problem_ = last_system_error().message();
  return Progress::failed;
}

bool Tls::has_sent_unreported() const {
  return buffered_ > 0 && BIO_number_written(BIO_next(buffer_)) >= buffered_until_;
}

void Tls::say_goodbye() {
  const bool said = (SSL_get_shutdown(ssl_) & SSL_SENT_SHUTDOWN) != 0;
  // After a write that had to wait, the notice could carry the end of that message out with it.
  if (said || !problem_.empty() || SSL_is_init_finished(ssl_) != 1 || write_is_unfinished_) return;
  SSL_shutdown(ssl_);
  ERR_clear_error();
}

bool Tls::has_input() const { return !starved_ && SSL_has_pending(ssl_) == 1; }

std::string Tls::peer_subject() const {
  const X509* certificate = SSL_get0_peer_certificate(ssl_);
  if (certificate == nullptr || SSL_get_verify_result(ssl_) != X509_V_OK) return {};
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new(BIO_s_mem()), BIO_free);
  X509_NAME_print_ex(text.get(), X509_get_subject_name(certificate), 0, XN_FLAG_RFC2253);
  char* data = nullptr;
  const long size = BIO_get_mem_data(text.get(), &data);
  return size > 0 ? std::string(data, static_cast<std::size_t>(size)) : std::string();
}

std::string Tls::server_end_point() const {
  X509* certificate = SSL_get0_peer_certificate(ssl_);
  if (certificate == nullptr) return {};
  int hash = NID_undef;
  X509_get_signature_info(certificate, &hash, nullptr, nullptr, nullptr);
  if (hash == NID_undef || hash == NID_md5 || hash == NID_sha1) hash = NID_sha256;
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  if (X509_digest(certificate, EVP_get_digestbynid(hash), digest.data(), &size) != 1) return {};
  return "tls-server-end-point:" + std::string(digest.begin(), digest.begin() + size);
}

TlsSession Tls::session() const {
  const SSL_SESSION* session = SSL_get0_session(ssl_);
  if (session == nullptr || SSL_SESSION_is_resumable(session) != 1) return nullptr;
  return {SSL_SESSION_dup(session), SSL_SESSION_free};
}

Progress Tls::progress_after(int result) {
  const std::error_code system_error = last_system_error();
  switch (SSL_get_error(ssl_, result)) {
    case SSL_ERROR_NONE:
      return Progress::done;
    case SSL_ERROR_WANT_READ:
      return Progress::wants_readable;
    case SSL_ERROR_WANT_WRITE:
      return Progress::wants_writable;
    case SSL_ERROR_ZERO_RETURN:
      return Progress::closed;
    case SSL_ERROR_SYSCALL:
      // OpenSSL 3.0 sends our certificate through a buffer of its own, whose flush does not say
      // that ours has only to wait.
      if (buffer_ != nullptr && SSL_want_write(ssl_) && BIO_should_retry(buffer_) != 0) {
        return Progress::wants_writable;
      }
      problem_ = system_error ? system_error.message() : "the connection was closed";
      return Progress::failed;
    default:
      break;
  }
  certificate_was_refused_ = is_certificate_alert(ERR_peek_error());
  problem_ = take_openssl_error();
  if (const long verdict = SSL_get_verify_result(ssl_); verdict != X509_V_OK) {
    problem_ =
        std::string("its certificate is not trusted: ") + X509_verify_cert_error_string(verdict);
  } else if (certificate_was_refused_) {
    problem_ = "it wants another certificate from us: " + problem_;
  }
  return Progress::failed;
}

}  // namespace rmproxy::net
