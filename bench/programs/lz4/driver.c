/* Compresses text into frames at three levels, and expands it again. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lz4frame.h"
#include "workload.h"

enum { SIZE = 4 << 20, ROOM = 2 * SIZE };

int main(void) {
  char *text = malloc(SIZE), *packed = malloc(ROOM), *unpacked = malloc(SIZE);
  fill_text(text, SIZE, 5);
  LZ4F_dctx *context;
  if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION))) return 1;
  for (int level = 0; level <= 10; level += 5) {
    LZ4F_preferences_t preferences = {.compressionLevel = level, .frameInfo.contentChecksumFlag = 1};
    size_t packed_size = 0;
    for (int round = 0; round < (level ? 1 : 12); round++)
      packed_size = LZ4F_compressFrame(packed, ROOM, text, SIZE, &preferences);
    for (int round = 0; round < 20; round++) {
      size_t size = SIZE, taken = packed_size;
      if (LZ4F_decompress(context, unpacked, &size, packed, &taken, NULL) || memcmp(text, unpacked, SIZE)) return 1;
    }
    printf("level %d: %zu bytes, %016lx\n", level, packed_size, checksum(0, packed, packed_size));
  }
}
