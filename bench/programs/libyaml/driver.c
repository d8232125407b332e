/* Parses a document into events, and emits those again. */
#include <stdio.h>
#include <stdlib.h>

#include "workload.h"
#include "yaml.h"

enum { RECORDS = 20000, ROOM = 8 << 20 };

int main(void) {
  unsigned char *text = malloc(ROOM), *copy = malloc(ROOM);
  size_t size = 0, copied = 0;
  uint64_t seed = 7;
  for (int i = 0; i < RECORDS; i++) {
    char notes[61] = {0};
    fill_text(notes, 60, next_random(&seed));
    for (char *letter = notes; *letter; letter++) *letter = *letter == '\n' ? ',' : *letter;
    size += sprintf((char *)text + size, "- name: job-%d\n  notes: \"%s\"\n  after: [%u, {retry: yes}]\n", i, notes,
                    next_random(&seed) % RECORDS);
  }
  for (int round = 0; round < 6; round++) {
    yaml_parser_t parser;
    yaml_emitter_t emitter;
    if (!yaml_parser_initialize(&parser) || !yaml_emitter_initialize(&emitter)) return 1;
    yaml_parser_set_input_string(&parser, text, size);
    yaml_emitter_set_output_string(&emitter, copy, ROOM, &copied);
    yaml_emitter_set_width(&emitter, 40 + 10 * round);
    for (int is_last = 0; !is_last;) {
      yaml_event_t event;
      if (!yaml_parser_parse(&parser, &event)) return 1;
      is_last = event.type == YAML_STREAM_END_EVENT;
      if (!yaml_emitter_emit(&emitter, &event)) return 1;
    }
    yaml_parser_delete(&parser);
    yaml_emitter_delete(&emitter);
    printf("%zu %016lx\n", copied, checksum(0, copy, copied));
  }
}
