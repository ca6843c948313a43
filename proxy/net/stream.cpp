#include "proxy/net/stream.h"

#include <array>
#include <cstring>

namespace rmproxy::net {
namespace {

constexpr std::size_t max_pieces_per_write = 64;
// After this much, other connections get their turn.
constexpr std::size_t max_written_per_turn = 4 << 20;

// As much as a TLS record holds, in one piece. It lasts until this thread's next call.
std::string_view joined(std::span<const iovec> pieces) {
  const std::string_view first(static_cast<const char*>(pieces[0].iov_base), pieces[0].iov_len);
  if (pieces.size() == 1 || first.size() >= Tls::record_size) {
    return first.substr(0, Tls::record_size);
  }
  thread_local std::array<char, Tls::record_size> record;
  std::size_t size = 0;
  for (const iovec& piece : pieces) {
    const std::size_t part = std::min(piece.iov_len, record.size() - size);
    std::memcpy(record.data() + size, piece.iov_base, part);
    size += part;
  }
  return {record.data(), size};
}

}  // namespace

std::span<iovec> Outbox::gather(std::span<iovec> pieces) const {
  std::size_t count = 0;
  const auto add = [&](std::string_view bytes) {
    if (!bytes.empty()) pieces[count++] = {const_cast<char*>(bytes.data()), bytes.size()};
  };
  add(text_);
  for (std::size_t i = next_chunk_; i < body_.size() && count < pieces.size(); ++i) {
    add(body_[i].view());
  }
  return pieces.first(count);
}

void Outbox::drop(std::size_t size) {
  const std::size_t of_text = std::min(size, text_.size());
  text_.erase(0, of_text);
  size -= of_text;
  while (next_chunk_ < body_.size() && body_[next_chunk_].size() <= size) {
    size -= body_[next_chunk_++].size();
  }
  if (next_chunk_ == body_.size()) {
    body_.clear();
    next_chunk_ = 0;
  } else if (size > 0) {
    body_[next_chunk_] = body_[next_chunk_].slice(size);
  }
}

Progress Stream::handshake() { return await(tls_->handshake()); }

Transfer Stream::flush() {
  Transfer total;
  std::array<iovec, max_pieces_per_write> room;
  while (total.progress == Progress::done) {
    const std::span<iovec> pieces = outbox_.gather(room);
    if (pieces.empty()) break;
    if (total.size >= max_written_per_turn) return {total.size, await(Progress::wants_writable)};
    const Transfer step = tls_ ? tls_->write(joined(pieces)) : write_plain(pieces);
    outbox_.drop(step.size);
    total = {total.size + step.size, await(step.progress)};
  }
  return total;
}

Transfer Stream::read(std::span<char> space) {
  if (has_ended(last_read_)) return {0, last_read_};
  const Transfer transfer =
      tls_ ? tls_->read(space)
           : outcome(::recv(watch_.descriptor(), space.data(), space.size(), 0),
                     Progress::wants_readable);
  last_read_ = transfer.progress;
  return transfer;
}

void Stream::await_input() {
  if (has_ended(last_read_) || (tls_ && tls_->has_input())) return watch_.await_next_turn();
  await(last_read_ == Progress::wants_writable ? last_read_ : Progress::wants_readable);
}

void Stream::end_output() {
  tls_.reset();
  last_read_ = Progress::done;
  ::shutdown(watch_.descriptor(), SHUT_WR);
}

std::string Stream::problem() const {
  if (tls_ && !tls_->problem().empty()) return tls_->problem();
  return error_ ? error_.message() : "the connection was closed";
}

Progress Stream::await(Progress progress) {
  if (progress == Progress::wants_readable) watch_.await_readable();
  if (progress == Progress::wants_writable) watch_.await_writable();
  return progress;
}

Transfer Stream::write_plain(std::span<iovec> pieces) {
  std::size_t size = 0;
  for (const iovec& piece : pieces) size += piece.iov_len;
  if (size <= 4 << 10) {  // The system takes one small piece faster than it gathers several.
    const ssize_t sent = ::send(watch_.descriptor(), joined(pieces).data(), size, MSG_NOSIGNAL);
    return outcome(sent, Progress::wants_writable);
  }
  const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  return outcome(::sendmsg(watch_.descriptor(), &message, MSG_NOSIGNAL), Progress::wants_writable);
}

Transfer Stream::outcome(ssize_t result, Progress if_blocked) {
  if (result > 0) return {static_cast<std::size_t>(result), Progress::done};
  if (result == 0) return {0, Progress::closed};
  if (errno == EAGAIN || errno == EINTR) return {0, if_blocked};
  error_ = last_system_error();
  return {0, Progress::failed};
}

}  // namespace rmproxy::net
