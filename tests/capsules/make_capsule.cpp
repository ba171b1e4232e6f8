// make_capsule FOLDER FLAW TITLE ARCHITECTURE BYTES: writes a capsule for simulated GPUs, and prints its file.
#include <iostream>

#include "capsules/format/capsule_file.h"
#include "tests/capsules/simulated_capsule.h"

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  gpusoak::Recording recording = gpusoak::simulated_capsule(words.at(2), words.at(3), std::stoull(words.at(5)));
  recording.capsule.card.architecture = std::stoi(words.at(4));
  std::cout << gpusoak::write_capsule(words.at(1), recording).string();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
