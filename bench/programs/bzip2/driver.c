/* Compresses text with two block sizes, and expands it again. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bzlib.h"
#include "workload.h"

enum { SIZE = 5 << 20 };

int main(void) {
  char *text = malloc(SIZE), *packed = malloc(SIZE), *unpacked = malloc(SIZE);
  fill_text(text, SIZE, 2);
  for (int block = 1; block <= 5; block += 4) {
    unsigned packed_size = SIZE, size = SIZE;
    if (BZ2_bzBuffToBuffCompress(packed, &packed_size, text, SIZE, block, 0, 0) != BZ_OK) return 1;
    if (BZ2_bzBuffToBuffDecompress(unpacked, &size, packed, packed_size, 0, 0) != BZ_OK) return 1;
    if (memcmp(text, unpacked, SIZE)) return 1;
    printf("block %d: %u bytes, %016lx\n", block, packed_size, checksum(0, packed, packed_size));
  }
}
