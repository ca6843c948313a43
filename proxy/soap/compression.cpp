#include "proxy/soap/compression.h"

#include <fmt/core.h>

#define ZLIB_CONST
#include <Poco/DeflatingStream.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <sstream>

#include "base/text.h"
#include "proxy/soap/escape.h"
#include "proxy/soap/limits.h"

namespace rmproxy::soap {
namespace {

constexpr int gzip_format = MAX_WBITS + 16;
constexpr int zlib_format = MAX_WBITS;
constexpr int raw_format = -MAX_WBITS;

// HTTP's "deflate" is the zlib format, but .NET leaves out its two-byte header.
int deflate_format_of(std::string_view data) {
  if (data.size() < 2) return raw_format;
  const int header =
      static_cast<unsigned char>(data[0]) * 256 + static_cast<unsigned char>(data[1]);
  return (data[0] & 0x0F) == Z_DEFLATED && header % 31 == 0 ? zlib_format : raw_format;
}

// Returns the whole size, and appends to `out` only for as long as that stays within `room`.
Result<std::size_t, Fault> inflate_into(std::string& out, std::size_t room, std::string_view input,
                                        int format, std::size_t max_size) {
  z_stream stream{};
  if (inflateInit2(&stream, format) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> guard(&stream, inflateEnd);
  std::array<char, 32 << 10> block;
  for (std::size_t size = 0;;) {
    const auto offered = static_cast<uInt>(std::min<std::size_t>(input.size(), 1U << 30));
    stream.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    input.remove_prefix(offered - stream.avail_in);
    const std::string_view produced(block.data(), block.size() - stream.avail_out);
    if (status != Z_OK && status != Z_STREAM_END) {
      return Fault{.reason = fmt::format("The message does not match its Content-Encoding: {}.",
                                         stream.msg != nullptr ? stream.msg : "it is cut short")};
    }
    size += produced.size();
    if (size > max_size) return too_large("Decompressed, the message", max_size);
    if (size <= room) out += produced;
    if (status == Z_STREAM_END) {
      if (input.empty()) return size;
      inflateReset(&stream);  // A gzip file may have several members.
    }
  }
}

// A large body is measured first, so that one past the limit takes no memory.
Result<Bytes, Fault> inflate_all(std::string_view input, int format, std::size_t max_size) {
  std::string out;
  for (std::size_t room = 1 << 20;;) {
    const Result<std::size_t, Fault> size = inflate_into(out, room, input, format, max_size);
    if (!size) return size.error();
    if (*size <= room) return Bytes(std::move(out));
    room = *size;
    out.clear();
    out.reserve(room);
  }
}

}  // namespace

Bytes gzip(const Chunks& body) {
  std::ostringstream out;
  Poco::DeflatingOutputStream packer(out, gzip_format, Z_BEST_SPEED);
  for (const Bytes& chunk : body) packer << chunk.view();
  packer.close();
  return Bytes(std::move(out).str());
}

Result<Bytes, Fault> decompress(const Bytes& body, std::string_view coding, std::size_t max_size) {
  if (body.size() > max_size) return too_large("The message", max_size);
  coding = trim(coding);
  if (coding.empty() || body.empty() || equal_ignoring_case(coding, "identity")) return body;
  if (equal_ignoring_case(coding, "gzip") || equal_ignoring_case(coding, "x-gzip")) {
    return inflate_all(body.view(), gzip_format, max_size);
  }
  if (equal_ignoring_case(coding, "deflate")) {
    return inflate_all(body.view(), deflate_format_of(body.view()), max_size);
  }
  return Fault{
      .reason = fmt::format("The Content-Encoding {} is not supported. Use gzip, deflate or none.",
                            excerpt(coding)),
      .http_status = 415};
}

}  // namespace rmproxy::soap
