#include <csignal>
#include <set>

#include "tests/proxy/net/support.h"

namespace rmproxy::net::test {
namespace {

TEST(Loop, IsIdleOnlyAfterAllThatIsReadyAndAgainAfterLaterWork) {
  Loop loop;
  std::string events;
  Timer timer(loop);
  loop.post([&] {
    events += 'a';
    loop.post([&] { events += 'b'; });
  });
  loop.run([&] {
    if (events == "ab") {
      events += '.';
      timer.set(20ms, [&] { events += 'c'; });
    }
    if (events.ends_with('c')) loop.stop();
  });
  EXPECT_EQ(events, "ab.c");
}

TEST(Loop, SleepsWhenThereIsNothingToDo) {
  Loop loop;
  Timer timer(loop);
  timer.set(100ms, [&] { loop.stop(); });
  int idles = 0;
  loop.run([&] { ++idles; });
  EXPECT_LE(idles, 2);
}

TEST(Loop, EndlessWorkDoesNotStarveTheIdleHandler) {
  Loop loop;
  int turns = 0;
  std::function<void()> spin = [&] { ++turns < 50'000'000 ? loop.post(spin) : loop.stop(); };
  loop.post(spin);
  loop.run([&] { loop.stop(); });
  EXPECT_LT(turns, 50'000'000);
}

TEST(Loop, DispatchRunsAtOnceOnlyOnTheMainLoop) {
  Loop loop;
  std::string events;
  loop.dispatch([&] {
    loop.dispatch([&] { events += 'b'; });
    events += 'c';
    loop.stop();
  });
  events += 'a';
  loop.run();
  EXPECT_EQ(events, "abc");
}

TEST(Loop, OffloadedWorkRunsElsewhereAndEndsBeforeRunDoes) {
  Loop loop;
  std::thread::id worker = std::this_thread::get_id();
  loop.offload([&] {
    loop.stop();
    std::this_thread::sleep_for(30ms);
    worker = std::this_thread::get_id();
  });
  loop.run();
  EXPECT_NE(worker, std::this_thread::get_id());
}

TEST(Loop, BriefJobsOfOneTurnShareAWorkerAndWhatTheyPostKeepsItsOrder) {
  Loop loop;
  std::set<std::thread::id> workers;
  std::string events;
  loop.post([&] {
    for (const char job : {'a', 'b', 'c'}) {
      loop.offload_brief([&, job] {
        workers.insert(std::this_thread::get_id());
        loop.post([&, job] { (events += job).size() < 3 ? void() : loop.stop(); });
      });
    }
  });
  loop.run();
  EXPECT_EQ(events, "abc");
  EXPECT_THAT(workers, testing::ElementsAre(testing::Ne(std::this_thread::get_id())));
}

TEST(Loop, RunsEveryBriefJobOfABacklogThatComesFromAnyThread) {
  Loop loop;
  int left = 2'000;
  const auto add_half = [&] {
    for (int job = 0; job < 1'000; ++job) {
      loop.offload_brief([&] { loop.post([&] { --left > 0 ? void() : loop.stop(); }); });
    }
  };
  loop.post(add_half);
  loop.offload(add_half);
  loop.run();
  EXPECT_EQ(left, 0);
}

TEST(Loop, HandlesASignalEachTimeItComes) {
  Loop loop;
  int count = 0;
  loop.on_signal(SIGUSR1, [&] { ++count < 2 ? void(std::raise(SIGUSR1)) : loop.stop(); });
  std::raise(SIGUSR1);
  loop.run();
  EXPECT_EQ(count, 2);
}

TEST(Timer, OnlyItsLastSettingCounts) {
  Loop loop;
  std::string events;
  Timer put_off(loop);
  Timer brought_forward(loop);
  Timer for_ever(loop);
  put_off.set(1ms, [&] { events += 'x'; });
  brought_forward.set(1h, [&] { events += 'x'; });
  brought_forward.set(20ms, [&] { events += 'a'; });
  put_off.set(40ms, [&] {
    events += 'b';
    loop.stop();
  });
  for_ever.set(Duration::max(), [&] { events += 'x'; });
  Timer(loop).set(0ms, [&] { events += 'x'; });
  loop.run();
  EXPECT_EQ(events, "ab");
}

TEST(Loop, SpreadsConnectionsOverItsThreads) {
  std::mutex mutex;
  std::set<std::thread::id> threads;
  Rig rig(3);
  const Server& server = rig.serve({}, [&](http::ReceivedRequest request, auto responder) {
    const std::lock_guard lock(mutex);
    threads.insert(std::this_thread::get_id());
    echo(std::move(request), responder);
  });
  for (int round = 0; round < 20; ++round) {
    std::vector<std::future<http::Exchanged>> outcomes;
    outcomes.reserve(24);
    for (int i = 0; i < 24; ++i)
      outcomes.push_back(rig.send(post(url_of(server), std::to_string(i))));
    for (int i = 0; i < 24; ++i) ASSERT_EQ(body_of(outcomes[i].get()), std::to_string(i));
  }
  const std::lock_guard lock(mutex);
  EXPECT_THAT(threads, testing::SizeIs(testing::Ge(2)));
  EXPECT_LE(server.connections(), 24U);
}

TEST(Loop, ItsPartsMayBeDestroyedInAnyOrderWithAnExchangeUnderWay) {
  std::string order = "CLRS";
  do {
    auto loop = std::make_unique<Loop>(2);
    auto client = std::make_unique<Client>(*loop, ClientOptions{});
    Timer timer(*loop);
    std::shared_ptr<Responder> responder;
    const auto witness = std::make_shared<int>();
    auto server =
        std::move(*Server::listen(*loop, {.listen = "127.0.0.1:0"}, [&](auto, auto given) {
          responder = given;
          responder->on_hangup([given, witness] { ADD_FAILURE(); });
          loop->stop();
        }));
    timer.set(1h, [] { ADD_FAILURE(); });
    client->send(post(url_of(*server)), [witness](const http::Exchanged&) { ADD_FAILURE(); });
    loop->run();
    for (const char part : order) {
      if (part == 'C') client.reset();
      if (part == 'L') loop.reset();
      if (part == 'R') responder.reset();
      if (part == 'S') server.reset();
    }
    EXPECT_EQ(witness.use_count(), 1) << order;
  } while (std::ranges::next_permutation(order).found);
}

TEST(Loop, NoHandlerRunsOnceItsServerAndClientAreGone) {
  Loop loop(3);
  std::atomic<bool> gone = false;
  std::atomic<int> served = 0;
  auto server =
      std::move(*Server::listen(loop, {.listen = "127.0.0.1:0"}, [&](auto request, auto responder) {
        std::this_thread::sleep_for(1ms);
        EXPECT_FALSE(gone);
        ++served;
        echo(request, responder);
      }));
  auto client = std::make_unique<Client>(loop, ClientOptions{});
  Timer timer(loop);
  for (int i = 0; i < 100; ++i) {
    client->send(post(url_of(*server)), [&](const http::Exchanged&) {
      EXPECT_FALSE(gone);
      loop.post([&] {
        server.reset();
        client.reset();
        gone = true;
        timer.set(50ms, [&] { loop.stop(); });
      });
    });
  }
  loop.run();
  EXPECT_GT(served, 0);
}

}  // namespace
}  // namespace rmproxy::net::test
