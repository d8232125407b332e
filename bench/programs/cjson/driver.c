// Builds a document, and then prints, minifies, parses, copies, sorts and compares it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cJSON_Utils.h"
#include "workload.h"

int main(void) {
  uint64_t seed = 9, sum = 0;
  cJSON *document = cJSON_CreateArray();
  for (int i = 0; i < 3000; i++) {
    cJSON *record = cJSON_CreateObject();
    for (int field = 0; field < 12; field++) {
      char key[16] = {'a' + field}, value[80] = {0};
      fill_text(key + 1, 10, next_random(&seed));
      fill_text(value, 10 + next_random(&seed) % 69, next_random(&seed));
      cJSON_AddItemToObject(record, key, field % 4 ? cJSON_CreateString(value) : cJSON_CreateBool(i % 3));
    }
    cJSON_AddItemToArray(document, record);
  }
  for (int round = 0; round < 24; round++) {
    char *text = cJSON_Print(document);
    cJSON_Minify(text);
    cJSON *parsed = cJSON_Parse(text), *copy = cJSON_Duplicate(parsed, 1), *record;
    cJSON_ArrayForEach(record, copy) cJSONUtils_SortObject(record);
    sum += strlen(text) + cJSON_Compare(copy, document, round % 2);
    cJSON_Delete(parsed), cJSON_Delete(copy), free(text);
  }
  printf("%016lx\n", sum);
}
