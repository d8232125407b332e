// Builds a document, writes it, and reads it back.
#include <cstdio>
#include <string>

#include "workload.h"
#include "yaml-cpp/yaml.h"

int main() {
  uint64_t seed = 4;
  for (int round = 0; round < 20; round++) {
    YAML::Node services;
    for (int i = 0; i < 1000; i++) {
      YAML::Node service;
      std::string notes(60, ' ');
      fill_text(notes.data(), notes.size(), next_random(&seed));
      service["name"] = "service-" + std::to_string(i);
      service["notes"] = notes;
      for (int port = 0; port < 4; port++) service["ports"].push_back(next_random(&seed) % 65536);
      services.push_back(service);
    }
    std::string text = YAML::Dump(services);
    long total = 0;
    for (const auto &service : YAML::Load(text))
      for (const auto &port : service["ports"]) total += port.as<long>();
    std::printf("%ld %016lx\n", total, checksum(0, text.data(), text.size()));
  }
}
