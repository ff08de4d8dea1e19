// A program that no library can be preloaded into: static_parent COMMAND STATUS
// It runs the command in a shell, and exits with the status whatever has happened.
#include <cstdlib>

int main(int /*argc*/, char** argv) {
  [[maybe_unused]] const int ignored = std::system(argv[1]);
  return std::atoi(argv[2]);
}
