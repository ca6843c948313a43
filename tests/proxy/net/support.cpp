#include "tests/proxy/net/support.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>

#include "base/log.h"
#include "proxy/net/socket.h"

namespace rmproxy::net::test {

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

std::string patterned(std::size_t size) {
  std::string bytes;
  for (int i = 0; i < 1000; ++i) bytes += std::to_string(i) + " ";
  while (bytes.size() < size) bytes += bytes;
  bytes.resize(size);
  return bytes;
}

Wire::Wire(int descriptor) : descriptor_(descriptor) {
  const timeval timeout{.tv_sec = patience / 1s};
  ::fcntl(descriptor_, F_SETFL, 0);
  ::setsockopt(descriptor_, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  ::setsockopt(descriptor_, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
}

Wire::Wire(Wire&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), buffer_(std::move(other.buffer_)) {}

Wire Wire::to(std::uint16_t port, const std::string& host) {
  const Address address = resolve(host, port)->front();
  Wire wire(Socket::open(address)->release());
  if (::connect(wire.descriptor_, address.raw(), address.size) != 0) wire.close();
  return wire;
}

bool Wire::send(std::string_view bytes) const {
  return ::send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

bool Wire::fill() {
  std::array<char, 1 << 16> bytes;
  const ssize_t size = ::recv(descriptor_, bytes.data(), bytes.size(), 0);
  if (size > 0) buffer_.append(bytes.data(), static_cast<std::size_t>(size));
  return size > 0;
}

std::string Wire::take(std::size_t size) {
  while (buffer_.size() < size && fill()) {
  }
  std::string taken = buffer_.substr(0, size);
  buffer_.erase(0, size);
  return taken;
}

std::string Wire::read_some() {
  if (buffer_.empty()) fill();
  return take(buffer_.size());
}

std::string Wire::read_head() {
  while (buffer_.find("\r\n\r\n") == std::string::npos) {
    if (!fill()) return take(buffer_.size());
  }
  return take(buffer_.find("\r\n\r\n") + 4);
}

std::string Wire::read_message() {
  const std::string head = read_head();
  const std::string key = "Content-Length: ";
  const std::size_t at = head.find(key);
  return at == std::string::npos ? head : head + take(std::stoul(head.substr(at + key.size())));
}

std::string Wire::read_to_end() { return take(std::string::npos); }

bool Wire::is_quiet_for(Duration time) const {
  pollfd wanted{.fd = descriptor_, .events = POLLIN};
  return buffer_.empty() && ::poll(&wanted, 1, static_cast<int>(time.count())) == 0;
}

bool Wire::is_closed_by_peer() { return !is_quiet_for(patience) && read_some().empty(); }

void Wire::close() {
  if (descriptor_ >= 0) ::close(std::exchange(descriptor_, -1));
}

void Wire::reset() {
  const linger abruptly{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(descriptor_, SOL_SOCKET, SO_LINGER, &abruptly, sizeof abruptly);
  close();
}

Listener::Listener() : socket_(Socket::listen("127.0.0.1:0")->release()) {}

std::uint16_t Listener::port() const { return local_address(socket_.descriptor()).port(); }

Wire Listener::accept() const { return Wire(::accept(socket_.descriptor(), nullptr, nullptr)); }

Rig::Rig(unsigned threads, ClientOptions options)
    : loop_(threads), client_(loop_, std::move(options)), thread_([this] { loop_.run([] {}); }) {
  log::configure(log::Level::off, log::Format::text);
}

Rig::~Rig() {
  loop_.stop();
  thread_.join();
}

Server& Rig::serve(ServerOptions options, Server::Handler handler) {
  if (options.listen.empty()) options.listen = "127.0.0.1:0";
  auto server = Server::listen(loop_, std::move(options), std::move(handler));
  if (!server) throw std::runtime_error(server.error().message);
  return *servers_.emplace_back(std::move(*server));
}

std::future<http::Exchanged> Rig::send(http::Request request) {
  const auto outcome = std::make_shared<std::promise<http::Exchanged>>();
  std::future<http::Exchanged> future = outcome->get_future();
  loop_.post([this, outcome, request = std::move(request)] {
    client_.send(request,
                 [outcome](http::Exchanged result) { outcome->set_value(std::move(result)); });
  });
  return future;
}

void Rig::on_loop(const std::function<void()>& work) {
  const auto task = std::make_shared<std::packaged_task<void()>>(work);
  const std::future<void> finished = task->get_future();
  loop_.post([task] { (*task)(); });
  finished.wait();
}

Server::Handler Desk::handler() {
  return [this](http::ReceivedRequest request, std::shared_ptr<Responder> responder) {
    const std::lock_guard lock(mutex_);
    calls_.push_back({std::move(request), std::move(responder)});
  };
}

Desk::Call Desk::next() {
  const bool has_come = eventually([this] {
    const std::lock_guard lock(mutex_);
    return !calls_.empty();
  });
  if (!has_come) throw std::runtime_error("no request reached the handler");
  const std::lock_guard lock(mutex_);
  Call call = std::move(calls_.front());
  calls_.erase(calls_.begin());
  return call;
}

void echo(http::ReceivedRequest request, const std::shared_ptr<Responder>& responder) {
  responder->respond({.body = {std::move(request.body)}});
}

http::Response text_response(std::string body) { return {.body = {Bytes(std::move(body))}}; }

std::string raw_post(const std::string& body, const std::string& more_headers) {
  return "POST /in HTTP/1.1\r\nHost: a\r\n" + more_headers +
         "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
}

http::Request post(const std::string& url, std::string body) {
  return {.url = std::make_shared<Url>(*Url::parse(url)),
          .body = {Bytes(std::move(body))},
          .timeout = patience};
}

std::string url_of(const Server& server, const std::string& origin) {
  return origin + ":" + std::to_string(server.port()) + "/in";
}

std::string body_of(const http::Exchanged& exchanged) {
  return exchanged ? std::string(exchanged->body.view()) : "failed: " + exchanged.error().cause;
}

}  // namespace rmproxy::net::test
