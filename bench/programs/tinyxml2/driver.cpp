// Prints a catalogue, parses it, and prints it again.
#include <cstdio>
#include <string>

#include "tinyxml2.h"
#include "workload.h"

int main() {
  uint64_t seed = 6;
  tinyxml2::XMLPrinter source;
  source.OpenElement("catalogue");
  for (int i = 0; i < 20000; i++) {
    std::string title(20, ' '), summary(120, ' ');
    fill_text(title.data(), title.size(), next_random(&seed));
    fill_text(summary.data(), summary.size(), next_random(&seed));
    source.OpenElement("book");
    source.PushAttribute("title", (title + " & more").c_str());
    source.OpenElement("summary");
    source.PushText(summary.c_str());
    source.CloseElement();
    source.CloseElement();
  }
  source.CloseElement();
  for (int round = 0; round < 16; round++) {
    tinyxml2::XMLDocument document;
    if (document.Parse(source.CStr()) != tinyxml2::XML_SUCCESS) return 1;
    tinyxml2::XMLPrinter printer(nullptr, round % 2 == 0);
    document.Print(&printer);
    if (round < 2) std::printf("%016lx\n", checksum(0, printer.CStr(), printer.CStrSize()));
  }
}
