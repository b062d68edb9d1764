#include "reduce/reducer.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "reduce/safe_options.hpp"

namespace rollcage::reduce {
namespace {

using Kind = Failure::Kind;
using Strings = std::vector<std::string>;

Request request_for(const std::string& text, const std::function<Failure(const std::string&)>& run,
                    int jobs = 1) {
  return {{{Language::source, text}},
          [run](const Specimen& specimen, const Trial&) { return run(specimen[0].text); },
          {},
          jobs};
}

std::string numbered_words() {
  std::string text;
  for (int line = 0; line < 200; ++line) text += "w" + std::to_string(line) + "_\n";
  return text;
}

Failure crash_if(bool condition, const std::string& site = "a") {
  return condition ? Failure{Kind::crashed, "SIGSEGV", site} : Failure{};
}

bool holds(const std::string& text, std::string_view piece) {
  return text.find(piece) != text.npos;
}

TEST(Reducer, GivesOneResultOnAnyNumberOfCores) {
  // Any three of many lines will do, so the order of verdicts decides which are kept.
  const auto run = [](const std::string& text) {
    std::this_thread::sleep_for(std::chrono::microseconds(support::digest(text).low % 700));
    return crash_if(std::ranges::count(text, '7') >= 3);
  };
  const std::string alone = reduce(request_for(numbered_words(), run))->specimen[0].text;
  EXPECT_EQ(std::ranges::count(alone, '\n'), 3);
  for (const int jobs : {2, 7})
    EXPECT_EQ(reduce(request_for(numbered_words(), run, jobs))->specimen[0].text, alone);
}

TEST(Reducer, DoesNotSlideIntoACrashElsewhere) {
  const auto run = [](const std::string& text) { return crash_if(true, holds(text, "w42_") ? "a" : "b"); };
  Request request = request_for(numbered_words(), run);
  for (const int other_layouts : {0, 3}) {
    request.other_layouts = other_layouts;
    EXPECT_EQ(reduce(request)->specimen[0].text, "w42_\n");
  }
}

TEST(Reducer, IsNotHeldUpByAnUnluckyLayoutOfTheHeap) {
  // The usual layout moves the crash either while a needless line is there, or once it has gone.
  for (const bool original_is_unlucky : {true, false}) {
    Request request{
        {{Language::source, numbered_words()}}, [=](const Specimen& specimen, const Trial& trial) {
          const bool unlucky = trial.layout == 0 && holds(specimen[0].text, "w150_") == original_is_unlucky;
          return crash_if(holds(specimen[0].text, "w42_"), unlucky ? "b" : "a");
        }};
    EXPECT_EQ(reduce(request)->specimen[0].text, "w42_\nw150_\n");
    request.other_layouts = 3;
    EXPECT_EQ(reduce(request)->specimen[0].text, "w42_\n");
  }
}

TEST(Reducer, FollowsAnOverrunFromSiteToSiteButNotIntoAnotherCrash) {
  const auto run = [](const std::string& text) {
    if (!holds(text, "w42_")) return crash_if(true, "another");
    return crash_if(holds(text, std::string(2000, 'x')), std::to_string(text.size()));
  };
  const auto result = reduce(request_for(numbered_words() + std::string(5000, 'x') + "\n", run));
  EXPECT_TRUE(result->specimen[0].text.starts_with("w42_\nn1xxx"));
  EXPECT_EQ(result->depends_on, Strings{"a name over 2,001 characters"});
}

TEST(Reducer, EndsWithTheSignalThatAnOverrunBeganWith) {
  for (const bool length_decides : {true, false}) {
    const auto run = [=](const std::string& text) {
      if (!holds(text, std::string(2000, 'x'))) return Failure{};
      const bool faults = holds(text, "w42_") || (length_decides && text.size() < 2200);
      return Failure{Kind::crashed, faults ? "SIGSEGV" : "SIGABRT"};
    };
    const std::string result =
        reduce(request_for(numbered_words() + std::string(5000, 'x') + "\n", run))->specimen[0].text;
    EXPECT_EQ(run(result).cause, "SIGSEGV");
    EXPECT_EQ(std::ranges::count(result, '\n'), length_decides ? 1 : 2);
  }
}

TEST(Reducer, LetsAnOverrunThatTheAllocatorNoticedEndAsAFault) {
  const std::string original = numbered_words() + std::string(5000, 'x') + "\n";
  const auto run = [&](const std::string& text) {
    if (!holds(text, std::string(2000, 'x'))) return Failure{};
    return text == original ? Failure{Kind::crashed, "SIGABRT", std::string(kDamagedHeap)}
                            : Failure{Kind::crashed, "SIGSEGV"};
  };
  const auto result = reduce(request_for(original, run));
  EXPECT_EQ(std::ranges::count(result->specimen[0].text, '\n'), 1);
  EXPECT_EQ(result->checks_failed, result->checks);
}

TEST(Reducer, IgnoresASiteThatMoves) {
  std::atomic<int> runs = 0;
  const auto run = [&](const std::string& text) {
    return crash_if(holds(text, "w42_"), std::to_string(++runs));
  };
  EXPECT_EQ(reduce(request_for(numbered_words(), run))->specimen[0].text, "w42_\n");
}

TEST(Reducer, ReducesAFlakyFailureEvenIfItFirstSeemsSteady) {
  for (const int steady_runs : {0, 4}) {
    int runs = 0;
    const auto run = [&](const std::string& text) {
      return crash_if(holds(text, "w42_") && holds(text, "w150_") &&
                      (++runs <= steady_runs || runs % 4 == 0));
    };
    const auto result = reduce(request_for(numbered_words(), run));
    EXPECT_EQ(result->specimen[0].text, "w42_\nw150_\n");
    EXPECT_EQ(result->checks_failed, result->checks / 4);
  }
}

TEST(Reducer, NamesThresholdsAndStaysClearOfThem) {
  const auto run = [](const std::string& text) {
    const size_t open = text.find('"');
    const size_t number = text.find('[');
    return crash_if(open != text.npos && text.rfind('"') - open > 1001 && number != text.npos &&
                    std::atoi(&text[number + 1]) > 4096);
  };
  const auto result = reduce(request_for("f(\"" + std::string(9000, 'p') + "\");\nint a[100000];\n", run));
  EXPECT_EQ(result->depends_on, (Strings{"a string over 1,000 characters", "a number over 4,096"}));
  EXPECT_TRUE(holds(result->specimen[0].text, "[5121]")) << result->specimen[0].text;
}

TEST(Reducer, SaysWhenThereIsNothingToReduce) {
  const auto result = reduce(request_for("a\n", [](const std::string&) { return Failure{}; }));
  ASSERT_FALSE(result);
  EXPECT_TRUE(holds(result.error().message, "did not show in 40 runs"));
}

TEST(Failure, TellsMessagesApartButNotTheirPositions) {
  const auto saying = [](std::string_view output) {
    Failure failure{Kind::rejected, "exit status 1"};
    failure.read_output(output);
    return failure;
  };
  const Failure original = saying(
      "warning: unused\nptxas /tmp/a/k.ptx, line 90; error 17: Unknown symbol 'v1'\nptxas fatal: aborted\n");
  EXPECT_TRUE(original.matches(saying("ptxas /tmp/b/k.ptx, line 4; error 17: Unknown symbol 'v1'\n")));
  EXPECT_FALSE(original.matches(saying("ptxas /tmp/b/k.ptx, line 4; error 17: Unknown symbol 'v2'\n")));
  EXPECT_FALSE(original.matches(saying("ptxas /tmp/b/k.ptx, line 4; error 18: Unknown symbol 'v1'\n")));
  EXPECT_TRUE(saying("malloc(): corrupted top size\n").matches(saying("free(): invalid pointer\n")));
}

TEST(SafeOptions, KeepOnlyWhatIsKnownToBeHarmless) {
  const Strings harmful{"--time=/tmp/x",
                        "--create-pch=x",
                        "-fdevice-time-trace=x",
                        "-Xptxas=-o,/tmp/x",
                        "-Xptxas=--options-file x",
                        "-arch=sm_80 --time=x",
                        "--define-macro=A --time=x",
                        "-pch",
                        "@file",
                        "--new-option",
                        "-Xptxas=="};  // last, or it would take the next for its value
  compile::Job job{{compile::Family::nvrtc}};
  job.calls = {{compile::Step::compile, {"-arch=sm_80", "-I", "a b", "-I/c", "-DN=(1-2)", "-Xptxas=-O1,-v"}}};
  job.calls[0].options.insert(job.calls[0].options.end(), harmful.begin(), harmful.end());
  EXPECT_EQ(keep_harmless(job), harmful);
  EXPECT_EQ(job.calls[0].options,
            (Strings{"-arch=sm_80", "-I=a b", "-I=/c", "--define-macro=N=(1-2)", "-Xptxas=-O1,-v"}));
}

}  // namespace
}  // namespace rollcage::reduce
