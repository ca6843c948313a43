// The reader, on Beast's parser, which fills our own structures directly.
#include "proxy/net/reader.h"

// Beast 1.81 fails an assertion of its own when an empty chunked body arrives in pieces.
#define BOOST_DISABLE_ASSERTS

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/rfc7230.hpp>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <utility>

#include "proxy/net/address_space.h"

namespace rmproxy::net {
namespace {

namespace beast = boost::beast;
using ParseError = beast::http::error;

// Enough for a head and a small body, and little to copy when the body is large.
constexpr std::size_t first_read_size = 16 << 10;
constexpr std::size_t first_body_capacity = 256 << 10;
// A field costs far more memory than its bytes, so the header limit also bounds their number.
constexpr std::size_t header_bytes_per_field = 256;
constexpr std::size_t fields_always_allowed = 100;

// Grows by realloc, which writes no zeros and can often do without a copy.
class BodyBuffer {
 public:
  std::size_t size() const { return size_; }
  std::string_view view() const { return {data_.get(), size_}; }
  std::span<char> spare() { return {data_.get() + size_, capacity_ - size_}; }

  // An announced size is believed only once the first block is full. Even then, the pages that
  // no byte has reached are not in memory.
  bool make_room(std::size_t extra, boost::optional<std::uint64_t> announced_size,
                 bool may_refuse) {
    if (size_ + extra <= capacity_) return true;
    std::size_t ample = std::max(2 * capacity_, first_body_capacity);
    if (announced_size && (capacity_ > 0 || *announced_size < ample)) ample = *announced_size;
    const std::size_t capacity = std::max(size_ + extra, ample);
    // With room to decode it and to map its file, or it would only be refused later.
    return (!may_refuse || has_address_space_for(4 * capacity - capacity_)) && reallocate(capacity);
  }

  // `bytes` may already lie in spare().
  void append(std::string_view bytes) {
    if (bytes.data() != spare().data()) std::memcpy(spare().data(), bytes.data(), bytes.size());
    size_ += bytes.size();
  }

  Bytes take() {
    if (size_ == 0) return {};
    if (size_ < capacity_) reallocate(size_);
    const std::string_view view(data_.get(), std::exchange(size_, 0));
    capacity_ = 0;
    return {std::move(data_), view};
  }

 private:
  struct Free {
    void operator()(char* block) const { std::free(block); }
  };

  bool reallocate(std::size_t capacity) {
    char* const old = data_.release();
    char* const moved = static_cast<char*>(std::realloc(old, capacity));
    data_.reset(moved != nullptr ? moved : old);
    if (moved != nullptr) capacity_ = capacity;
    return moved != nullptr;
  }

  std::unique_ptr<char, Free> data_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

Refusal over_limit(int status, const std::string& what, std::size_t limit, const char* setting) {
  return {status, what + " is larger than " + std::to_string(limit) + " bytes (" + setting + ")"};
}

Refusal header_too_large(SizeLimits limits) {
  return over_limit(431, "the HTTP header", limits.header, "limits.max_http_header_size");
}

Refusal ambiguous_framing() {
  return {400,
          "the HTTP framing is ambiguous: send either one Content-Length or, in HTTP/1.1, "
          "Transfer-Encoding: chunked"};
}

Refusal failed_overflow() { return {503, "the body could not be kept on the proxy's disk"}; }

Refusal refusal_for(beast::error_code error, SizeLimits limits) {
  if (error == ParseError::header_limit) return header_too_large(limits);
  if (error == ParseError::body_limit) {
    return over_limit(413, "the message", limits.body, "limits.max_message_size");
  }
  if (error == ParseError::bad_content_length || error == ParseError::multiple_content_length ||
      error == ParseError::bad_transfer_encoding) {
    return ambiguous_framing();
  }
  if (error == ParseError::bad_alloc) return {503, "there is no memory for the message now"};
  return {400, "the message is not valid HTTP/1.1: " + error.message()};
}

std::optional<Duration> timeout_in(std::string_view keep_alive) {
  constexpr std::string_view key = "timeout=";
  const std::size_t at = keep_alive.find(key);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view rest = keep_alive.substr(at + key.size());
  const auto seconds = parse_integer<unsigned>(trim(rest.substr(0, rest.find(','))));
  if (!seconds) return std::nullopt;
  return std::chrono::seconds(*seconds);
}

// One message.
template <bool is_request>
class Parser final : public beast::http::basic_parser<is_request> {
 public:
  Parser(SizeLimits limits, bool bodiless) : limits_(limits) {
    this->header_limit(std::numeric_limits<std::uint32_t>::max());  // Counted in parse().
    this->body_limit(limits.body);
    this->skip(bodiless);
  }

  // Returns how many of the bytes it used.
  std::size_t parse(std::string_view bytes) {
    std::string_view rest = bytes;
    // Some callers send a line break after a body.
    if (!this->got_some())
      rest.remove_prefix(std::min(rest.find_first_not_of("\r\n"), rest.size()));
    beast::error_code error;
    while (!rest.empty() && !error && !this->is_done()) {
      const bool in_head = !this->is_header_done();
      const std::size_t room = in_head ? limits_.header - head_size_ : rest.size();
      const bool is_cut = rest.size() > room;
      const std::size_t used =
          this->put(boost::asio::buffer(rest.data(), std::min(room, rest.size())), error);
      rest.remove_prefix(used);
      if (in_head) head_size_ += used;
      // The second case is a chunk's header or trailer.
      if (error == ParseError::need_more && (is_cut || rest.size() > limits_.header)) {
        error = ParseError::header_limit;
      }
    }
    if (error && error != ParseError::need_more && !refusal) refusal = refusal_for(error, limits_);
    return bytes.size() - rest.size();
  }

  // Empty unless the coming bytes are known to be all body.
  std::span<char> room_in_body() {
    const auto remaining = this->content_length_remaining();
    if (!remaining || file_ || !make_room(1)) return {};
    return body_.spare().first(std::min<std::size_t>(*remaining, body_.spare().size()));
  }

  bool overflow(const Overflow::Place& place) {
    auto file = Overflow::open(place, this->content_length().value_or(limits_.body));
    if (!file || !file->append(body_.view())) return false;
    file_ = std::move(file);
    body_ = {};
    return true;
  }

  bool has_overflowed() const { return file_ != nullptr; }
  std::size_t bytes_held() const { return head_size_ + body_.size(); }

  Incoming message;
  std::optional<Refusal> refusal;

 private:
  using Text = beast::string_view;
  using Error = beast::error_code;

  void on_request_impl(beast::http::verb /*verb*/, Text method, Text target, int version,
                       Error& /*error*/) override {
    message.method = method;
    message.target = target;
    message.http_1_0 = version == 10;
  }

  void on_response_impl(int status, Text /*reason*/, int version, Error& /*error*/) override {
    message.status = status;
    message.http_1_0 = version == 10;
  }

  void on_field_impl(beast::http::field field, Text name, Text value, Error& error) override {
    if (this->is_header_done()) return;  // A trailer.
    if (field == beast::http::field::host && std::exchange(has_host_, true)) {
      return refuse({400, "the message has more than one Host header"}, error);
    }
    if (http::is_hop_by_hop(name)) return on_hop_by_hop_field(field, value, error);

    const std::size_t most =
        std::max(limits_.header / header_bytes_per_field, fields_always_allowed);
    if (message.headers.size() == most) {
      return refuse({431, "the HTTP header has more than " + std::to_string(most) +
                              " fields (limits.max_http_header_size)"},
                    error);
    }
    if (message.headers.empty()) message.headers.reserve(8);
    message.headers.push_back({std::string(name), std::string(value)});
  }

  void on_hop_by_hop_field(beast::http::field field, std::string_view value, Error& error) {
    using Field = beast::http::field;
    if (field == Field::transfer_encoding) {
      // Beast would read any other coding as a message without a body.
      if (!equal_ignoring_case(value, "chunked") || (is_request && message.http_1_0)) {
        refuse(ambiguous_framing(), error);
      }
    } else if (field == Field::connection && !equal_ignoring_case(value, "keep-alive")) {
      connection_options_.append(value).append(",");
    } else if (field == Field::expect) {
      message.expects_continue = !message.http_1_0 && equal_ignoring_case(value, "100-continue");
    } else if (field == Field::keep_alive) {
      message.keep_alive_timeout = timeout_in(value);
    }
  }

  void on_header_impl(Error& error) override {
    message.keep_alive = this->keep_alive();
    for (const Text option : beast::http::opt_token_list(connection_options_)) {
      if (!equal_ignoring_case(option, "Host")) http::erase(message.headers, option);
    }
    if (is_request && !message.target.starts_with('/')) use_absolute_target(error);
  }

  void use_absolute_target(Error& error) {
    Result<Url> url = Url::parse(message.target);
    if (!url) return refuse({400, "the request's target is neither a path nor a URL"}, error);
    message.target = std::move(url->target);
    http::erase(message.headers, "Host");
    message.headers.push_back({"Host", std::move(url->authority)});
  }

  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/,
                         Error& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/,
                            Error& /*error*/) override {}

  std::size_t on_body_impl(Text bytes, Error& error) override {
    if (file_) {
      if (!file_->append(bytes)) refuse(failed_overflow(), error);
      return bytes.size();
    }
    if (!make_room(bytes.size())) {
      error = ParseError::bad_alloc;
      return 0;
    }
    body_.append(bytes);
    return bytes.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*remaining*/, Text bytes, Error& error) override {
    return on_body_impl(bytes, error);
  }

  void on_finish_impl(Error& error) override {
    std::optional<Bytes> body = file_ ? std::exchange(file_, nullptr)->take() : body_.take();
    if (!body) return refuse(failed_overflow(), error);
    message.body = std::move(*body);
  }

  bool make_room(std::size_t extra) {
    return body_.make_room(extra, this->content_length(), is_request);
  }

  void refuse(Refusal reason, Error& error) {
    refusal = std::move(reason);
    error = ParseError::bad_value;
  }

  SizeLimits limits_;
  BodyBuffer body_;
  std::unique_ptr<Overflow> file_;  // In place of body_.
  std::string connection_options_;
  std::size_t head_size_ = 0;
  bool has_host_ = false;
};

template <bool is_request>
class BeastReader final : public Reader {
 public:
  explicit BeastReader(SizeLimits limits) : limits_(limits) { parser_.emplace(limits, false); }

  void restart(bool bodiless) override {
    bodiless_ = bodiless;
    parser_.emplace(limits_, bodiless_);
    consume(std::exchange(unparsed_, {}));
  }

  std::span<char> space(std::span<char> scratch) override {
    if (state() != State::body) return scratch.first(std::min(scratch.size(), first_read_size));
    const std::span<char> in_body = parser_->room_in_body();
    return in_body.empty() ? scratch : in_body;
  }

  void consume(std::string_view bytes) override {
    if (unparsed_.empty()) {
      unparsed_ = bytes.substr(parse(bytes));
    } else {
      unparsed_ += bytes;
      unparsed_.erase(0, parse(unparsed_));
    }
  }

  void consume_end() override {
    beast::error_code ignored;  // The state then stays short of complete.
    if (state() == State::body) parser_->put_eof(ignored);
  }

  bool overflow(const Overflow::Place& place) override {
    return state() == State::body && parser_->overflow(place);
  }

  bool has_overflowed() const override { return parser_->has_overflowed(); }

  void discard() override {
    unparsed_.clear();
    restart(false);
  }

  State state() const override {
    if (parser_->refusal) return State::refused;
    if (parser_->is_done()) return State::complete;
    if (parser_->is_header_done()) return State::body;
    return parser_->got_some() ? State::head : State::nothing;
  }

  Incoming& message() override { return parser_->message; }
  const Refusal& refusal() const override { return *parser_->refusal; }
  std::size_t bytes_held() const override { return parser_->bytes_held() + unparsed_.size(); }
  std::size_t bytes_unparsed() const override { return unparsed_.size(); }

 private:
  std::size_t parse(std::string_view bytes) {
    std::size_t used = 0;
    while (wants_more()) {
      used += parser_->parse(bytes.substr(used));
      const bool is_interim = state() == State::complete && parser_->message.status / 100 == 1;
      if (!is_interim) break;
      parser_.emplace(limits_, bodiless_);
    }
    return used;
  }

  SizeLimits limits_;
  bool bodiless_ = false;
  std::optional<Parser<is_request>> parser_;
  std::string unparsed_;
};

}  // namespace

std::unique_ptr<Reader> Reader::for_requests(SizeLimits limits) {
  return std::make_unique<BeastReader<true>>(limits);
}

std::unique_ptr<Reader> Reader::for_responses(SizeLimits limits) {
  return std::make_unique<BeastReader<false>>(limits);
}

}  // namespace rmproxy::net
