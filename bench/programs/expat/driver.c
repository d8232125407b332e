// Streams a generated feed through the parser, with namespaces and entities.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "expat.h"
#include "workload.h"

enum { ENTRIES = 20000, PIECE = 8192 };

static void start(void *sum, const char *name, const char **attributes) {
  for (*(uint64_t *)sum += strlen(name); *attributes; attributes++) *(uint64_t *)sum += **attributes;
}

static void text(void *sum, const char *bytes, int size) { *(uint64_t *)sum = *(uint64_t *)sum * 3 + size + bytes[0]; }

int main(void) {
  uint64_t seed = 8, sum = 0;
  char *feed = malloc(ENTRIES * 400), *end = feed, title[30] = {0}, body[160] = {0};
  end += sprintf(end, "<feed xmlns='urn:feed' xmlns:m='urn:meta'>\n");
  for (int i = 0; i < ENTRIES; i++) {
    fill_text(title, sizeof title - 1, next_random(&seed));
    fill_text(body, sizeof body - 1, next_random(&seed));
    end += sprintf(end, "<entry m:id='%d' title='%s'><m:tag/><body>%s &amp; &#955;</body></entry>\n", i, title, body);
  }
  end += sprintf(end, "</feed>");
  for (int round = 0; round < 16; round++) {
    XML_Parser parser = round % 2 ? XML_ParserCreate(0) : XML_ParserCreateNS(0, '|');
    XML_SetHashSalt(parser, 1);
    XML_SetUserData(parser, &sum);
    XML_SetStartElementHandler(parser, start);
    XML_SetCharacterDataHandler(parser, text);
    for (char *at = feed; at < end; at += PIECE)
      if (!XML_Parse(parser, at, end - at < PIECE ? end - at : PIECE, end - at <= PIECE)) return 1;
    XML_ParserFree(parser);
  }
  printf("%016lx\n", sum);
}
