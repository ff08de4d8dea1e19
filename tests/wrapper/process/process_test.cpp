#include "wrapper/process/process.hpp"

#include <gtest/gtest.h>

#include "rewriter/support/file.hpp"
#include "wrapper/process/temporary_directory.hpp"

namespace ffmafix::process {
namespace {

TEST(Process, CapturesBothStreamsAndTheExitCode) {
  const Finished finished = run(shell("echo out; echo err >&2; exit 7")).value();
  EXPECT_EQ(finished.code, 7);
  EXPECT_EQ(finished.out, "out\n");
  EXPECT_EQ(finished.err, "err\n");
}

TEST(Process, CapturesMoreThanAPipeHolds) {
  EXPECT_EQ(run({.words = {"head", "-c", "3000000", "/dev/zero"}}).value().out.size(), 3000000U);
}

TEST(Process, ReportsAFatalSignalAsAShellDoes) {
  EXPECT_EQ(run(shell("kill -TERM $$")).value().code, 143);
}

TEST(Process, WordsStayTextDirectlyAndThroughQuote) {
  for (const std::string word : {"", "a b", "\"q\"", "it's", "$HOME `id` \\", "größe\n*"}) {
    EXPECT_EQ(run({.words = {"printf", "[%s]", word}}).value().out, "[" + word + "]");
    EXPECT_EQ(run(shell("printf '[%s]' " + quote(word))).value().out, "[" + word + "]");
  }
}

TEST(Process, SetsAndRemovesVariables) {
  Command command = shell(R"(printf '%s|%s' "$ADDED" "${HOME-unset}")");
  command.environment = {{"ADDED", " \"a\":b=c "}, {"HOME", std::nullopt}};
  EXPECT_EQ(run(command).value().out, " \"a\":b=c |unset");
}

TEST(Process, RunsInAFolderWithAFileAsInput) {
  const TemporaryDirectory folder = TemporaryDirectory::create().value();
  ASSERT_TRUE(write_file(folder.path() / "in", as_bytes("text")));
  const Command command{
      .words = {"cat", "-", "in"}, .directory = folder.path(), .input = folder.path() / "in"};
  EXPECT_EQ(run(command).value().out, "texttext");
}

TEST(Process, WhatCannotStartIsAnError) {
  EXPECT_EQ(run({.words = {"no-such-program"}}).error().cause,
            "cannot run no-such-program: it is not on PATH");
  EXPECT_FALSE(run({.words = {"/no/such/program"}}));
  EXPECT_FALSE(run({.words = {"true"}, .directory = "/no/such/folder"}));
  EXPECT_FALSE(run({.words = {"true"}, .input = "/no/such/file"}));
}

TEST(TemporaryDirectory, GoesAwayWithItsContents) {
  std::filesystem::path path;
  {
    const TemporaryDirectory folder = TemporaryDirectory::create().value();
    path = folder.path();
    ASSERT_TRUE(write_file(path / "file", as_bytes("text")));
  }
  EXPECT_FALSE(std::filesystem::exists(path));
}

}  // namespace
}  // namespace ffmafix::process
