/* Compresses text at four qualities, and expands it again. */
#include <brotli/decode.h>
#include <brotli/encode.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "workload.h"

enum { SIZE = 6 << 20 };

int main(void) {
  uint8_t *text = malloc(SIZE), *packed = malloc(SIZE), *unpacked = malloc(SIZE);
  fill_text((char *)text, SIZE, 3);
  for (int quality = 1; quality <= 10; quality += 3) {
    size_t length = quality == 10 ? SIZE / 16 : SIZE, packed_size = SIZE;
    if (!BrotliEncoderCompress(quality, 18, BROTLI_MODE_TEXT, length, text, &packed_size, packed)) return 1;
    for (int round = 0; round < 5; round++) {
      size_t size = SIZE;
      if (!BrotliDecoderDecompress(packed_size, packed, &size, unpacked) || memcmp(text, unpacked, length)) return 1;
    }
    printf("quality %d: %zu bytes, %016lx\n", quality, packed_size, checksum(0, packed, packed_size));
  }
}
