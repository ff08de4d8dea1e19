// A program that no library can be preloaded into: static_parent COMMAND STATUS
// It runs the command in a shell, and exits with the status whatever has happened. Without
// arguments, it closes its output and exits when its input ends.
#include <cstdio>
#include <cstdlib>

int main(int argc, char** argv) {
  if (argc == 1) return std::fclose(stdout) == 0 && std::getchar() == EOF ? 0 : 1;
  [[maybe_unused]] const int ignored = std::system(argv[1]);
  return std::atoi(argv[2]);
}
