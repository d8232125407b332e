// Builds an inventory, saves and loads it, and answers XPath queries.
#include <cstdio>
#include <sstream>
#include <string>

#include "pugixml.hpp"
#include "workload.h"

int main() {
  uint64_t seed = 10;
  pugi::xml_document source;
  for (pugi::xml_node root = source.append_child("stock"); root.select_nodes("shelf").size() < 300;) {
    pugi::xml_node shelf = root.append_child("shelf");
    for (int i = 0; i < 60; i++) {
      std::string label(40, ' ');
      fill_text(label.data(), label.size(), next_random(&seed));
      pugi::xml_node item = shelf.append_child("item");
      item.append_attribute("count") = unsigned(next_random(&seed) % 100);
      item.append_child("label").text() = label.c_str();
    }
  }
  const char *queries[] = {"count(//item[contains(label, 'e t')])", "count(//shelf[item/@count = '7']/item[last()])",
                           "count(//label[string-length(normalize-space()) < 40] | //item[position() mod 9 = 0])"};
  double total = 0;
  for (int round = 0; round < 40; round++) {
    std::ostringstream text;
    source.save(text);
    pugi::xml_document loaded;
    if (!loaded.load_string(text.str().c_str())) return 1;
    for (const char *query : queries) total += pugi::xpath_query(query).evaluate_number(loaded);
  }
  std::printf("%.0f\n", total);
}
