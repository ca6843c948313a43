// Both ends of one benchmark run, on one thread: callers that each keep one message in flight to
// the subject, and the sink that the subject delivers to. Prints the figures as JSON.
//
// The clocks run from the first message until the sink has the last, so a backlog is paid for.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <boost/asio.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <chrono>
#include <ctime>
#include <filesystem>
#include <fstream>

#include "messages.h"

namespace bench {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using namespace std::chrono_literals;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr auto patience = 120s;

struct Options {
  Workload workload;
  std::uint16_t port = 0;
  std::uint16_t sink_port = 0;
  pid_t pid = 0;
  std::size_t callers = 64;
  std::size_t sequences = 64;
  std::size_t endpoints = 1;
  double warm_up = 1;
  double seconds = 3;
  std::string sync_log;
  int pause_ms = 0;
  bool keys = false;
};

// Over all the process's threads, living or not.
double cpu_seconds(pid_t pid) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) {
    throw std::runtime_error("the subject has gone");
  }
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

std::int64_t resident_bytes(pid_t pid) {
  std::int64_t size = 0;
  std::int64_t resident = 0;
  std::ifstream(fmt::format("/proc/{}/statm", pid)) >> size >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

awaitable<void> sleep_for(Clock::duration time) {
  asio::steady_timer timer(co_await asio::this_coro::executor, time);
  co_await timer.async_wait(use_awaitable);
}

class Connection {
 public:
  explicit Connection(tcp::socket socket) : socket_(std::move(socket)) {
    socket_.set_option(tcp::no_delay(true));
    buffer_.reserve(64 << 10);
  }

  awaitable<void> write(std::string_view start, const Envelope& envelope) {
    const std::string header =
        fmt::format("{}\r\n{}Content-Length: {}\r\n\r\n", start,
                    envelope.size() ? "Content-Type: application/soap+xml; charset=utf-8\r\n" : "",
                    envelope.size());
    const std::array<asio::const_buffer, 4> pieces{
        asio::buffer(header), asio::buffer(envelope.head), asio::buffer(envelope.padding),
        asio::buffer(envelope.tail)};
    co_await asio::async_write(socket_, pieces, use_awaitable);
  }

  template <bool is_request>
  awaitable<http::message<is_request, http::string_body>> read() {
    http::parser<is_request, http::string_body> parser;
    parser.body_limit(1 << 30);
    co_await http::async_read(socket_, buffer_, parser, use_awaitable);
    co_return parser.release();
  }

 private:
  tcp::socket socket_;
  boost::beast::flat_buffer buffer_;
};

class Run {
 public:
  explicit Run(const Options& options)
      : options_(options), sink_(options.sequences, options.workload.size) {}

  void to_the_end() {
    spawn(accept());
    spawn(measure());
    io_.run_for(std::chrono::ceil<Clock::duration>(Seconds(options_.warm_up + options_.seconds) +
                                                   patience));
    if (!finished_) {
      throw std::runtime_error(
          fmt::format("only {} of {} messages arrived in time", sink_.delivered(), sent_));
    }
  }

 private:
  struct Conversation {
    Caller caller;
    std::string request_start;
  };
  // A connection, whose conversations take turns.
  struct Line {
    Connection connection;
    std::vector<Conversation> conversations;
    std::size_t turn = 0;
  };

  void spawn(awaitable<void> task) {
    asio::co_spawn(io_, std::move(task), [](const std::exception_ptr& failure) {
      if (failure) std::rethrow_exception(failure);
    });
  }

  awaitable<void> accept() {
    tcp::acceptor acceptor(io_, {asio::ip::address_v4::loopback(), options_.sink_port});
    for (;;) {
      tcp::socket socket = co_await acceptor.async_accept(use_awaitable);
      spawn(serve(Connection(std::move(socket))));
    }
  }

  awaitable<void> serve(Connection connection) {
    try {
      for (;;) {
        const auto request = co_await connection.read<true>();
        const Envelope answer = sink_.answer(request.body());
        const std::string_view start = answer.size() ? "HTTP/1.1 200 OK" : "HTTP/1.1 202 Accepted";
        co_await connection.write(start, answer);
      }
    } catch (const boost::system::system_error&) {
      // The subject may close a connection whenever it likes.
    }
  }

  // Each caller has a loopback address of its own, since a proxy tells callers apart by that.
  awaitable<void> open_line(std::size_t index) {
    const auto loopback = asio::ip::address_v4::loopback();
    const asio::ip::address_v4 address(loopback.to_uint() + static_cast<std::uint32_t>(index));
    tcp::socket socket(io_, tcp::endpoint(address, 0));
    const tcp::endpoint subject(loopback, options_.port);
    co_await socket.async_connect(subject, use_awaitable);
    lines_.push_back({Connection(std::move(socket))});
    Line& line = lines_.back();
    for (std::size_t own = index; own < options_.sequences; own += options_.callers) {
      const std::size_t endpoint = own % options_.endpoints;
      line.conversations.push_back(
          {Caller(options_.workload, own),
           fmt::format("POST /orders{} HTTP/1.1\r\nHost: 127.0.0.1:{}",
                       endpoint == 0 ? "" : std::to_string(endpoint), options_.port)});
      if (!options_.workload.reliable) continue;
      Conversation& conversation = line.conversations.back();
      const Envelope request = conversation.caller.create_sequence();
      co_await line.connection.write(conversation.request_start, request);
      const auto response = co_await line.connection.read<false>();
      conversation.caller.on_created(response.body());
    }
  }

  awaitable<void> call_until(Line& line, Clock::time_point end) {
    for (auto start = Clock::now(); start < end; start = Clock::now()) {
      Conversation& conversation = line.conversations[line.turn++ % line.conversations.size()];
      const Envelope message = conversation.caller.message();
      ++sent_;
      std::string head = conversation.request_start;
      if (options_.keys) head += fmt::format("\r\nIdempotency-Key: order-{}", sent_);
      for (;;) {
        co_await line.connection.write(head, message);
        const auto response = co_await line.connection.read<false>();
        if (conversation.caller.on_response(response.result_int(), response.body())) break;
        ++resent_;
        co_await sleep_for(1ms);
      }
      latencies_.push_back(Clock::now() - start);
      if (options_.pause_ms) co_await sleep_for(std::chrono::milliseconds(options_.pause_ms));
    }
    --calling_;
  }

  awaitable<void> load_for(Seconds time) {
    latencies_.clear();
    resent_ = 0;
    calling_ = lines_.size();
    const auto duration = std::chrono::ceil<Clock::duration>(time);
    for (Line& line : lines_) spawn(call_until(line, Clock::now() + duration));
    co_await sleep_for(duration);
    while (calling_ > 0 || sink_.delivered() < sent_) co_await sleep_for(1ms);
  }

  awaitable<void> measure() {
    const std::int64_t memory_before = resident_bytes(options_.pid);
    for (std::size_t index = 0; index < options_.callers; ++index) co_await open_line(index);
    const std::int64_t memory_of_sequences = resident_bytes(options_.pid) - memory_before;
    co_await load_for(Seconds(options_.warm_up));

    const auto delivered_before = sink_.delivered();
    const double cpu_before = cpu_seconds(options_.pid);
    const std::uintmax_t syncs_before = syncs();
    const auto start = Clock::now();
    co_await load_for(Seconds(options_.seconds));
    const Seconds elapsed = Clock::now() - start;
    const double cpu = cpu_seconds(options_.pid) - cpu_before;

    std::sort(latencies_.begin(), latencies_.end());
    const auto percentile = [&](std::size_t percent) {
      return Seconds(latencies_.at(latencies_.size() * percent / 100)).count();
    };
    fmt::print(R"({{"messages": {}, "resent": {}, "seconds": {}, "cpu": {}, "p50": {}, "p99": {}, )"
               R"("syncs": {}, "memory_of_sequences": {}}})",
               sink_.delivered() - delivered_before, resent_, elapsed.count(), cpu, percentile(50),
               percentile(99), syncs() - syncs_before, memory_of_sequences);
    finished_ = true;
    io_.stop();
  }

  std::uintmax_t syncs() const {
    return options_.sync_log.empty() ? 0 : std::filesystem::file_size(options_.sync_log);
  }

  Options options_;
  asio::io_context io_{1};
  Sink sink_;
  std::vector<Line> lines_;
  std::vector<Clock::duration> latencies_;
  std::uint64_t sent_ = 0;
  std::uint64_t resent_ = 0;
  std::size_t calling_ = 0;
  bool finished_ = false;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  bench::Options options;
  CLI::App app("Sends orders to a subject on loopback, and plays the service behind it");
  app.add_option("--port", options.port, "Where the subject listens")->required();
  app.add_option("--sink-port", options.sink_port, "Where the subject delivers")->required();
  app.add_option("--pid", options.pid, "The subject's process")->required();
  app.add_option("--callers", options.callers, "Connections, each from its own address");
  app.add_option("--sequences", options.sequences, "Conversations, shared out among the callers");
  app.add_option("--endpoints", options.endpoints, "Paths: /orders, /orders1, /orders2 and so on");
  app.add_option("--warm-up", options.warm_up, "Seconds of sending that are not measured");
  app.add_option("--sync-log", options.sync_log, "A file that grows by a byte with each sync");
  app.add_option("--size", options.workload.size, "Bytes of text in a message");
  app.add_option("--seconds", options.seconds, "How long to send");
  app.add_option("--pause-ms", options.pause_ms, "A caller's rest between messages");
  app.add_option("--reliable", options.workload.reliable, "Whether callers speak WS-RM");
  app.add_option("--echo", options.workload.echo, "Whether calls are request-reply");
  app.add_option("--keys", options.keys, "Whether each message has an Idempotency-Key");
  CLI11_PARSE(app, argc, argv);
  options.workload.url = fmt::format("http://127.0.0.1:{}/orders", options.port);
  bench::Run(options).to_the_end();
  return 0;
} catch (const std::exception& failure) {
  fmt::print(stderr, "{}\n", failure.what());
  return 1;
}
