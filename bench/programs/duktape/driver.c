/* Runs a script that sorts records, passes them through JSON, counts words and sieves primes. */
#include <stdio.h>

#include "duktape.h"

static const char script[] =
    "var seed = 1, records = [], counts = {}, primes = 0, sieve = [], i, j;"
    "function random(n) { return (seed = seed * 16807 % 2147483647) % n; }"
    "for (i = 0; i < 12000; i++) records.push({id: i, score: random(9999), tag: 'w' + random(700).toString(36)});"
    "records.sort(function (a, b) { return a.score - b.score || a.id - b.id; });"
    "for (i = 0; i < 4; i++) records = JSON.parse(JSON.stringify(records));"
    "records.map(function (r) { return r.tag; }).join(' ').replace(/\\w+/g, function (word) {"
    "  counts[word] = (counts[word] || 0) + 1; return word; });"
    "(function () { var i, j;"
    "  for (i = 0; i < 600000; i++) sieve.push(true);"
    "  for (i = 2; i < sieve.length; i++) if (sieve[i]) for (primes++, j = 2 * i; j < sieve.length; j += i) sieve[j] = false;"
    "})();"
    "[records[5000].id, Object.keys(counts).length, counts.w10, primes].join();";

int main(void) {
  duk_context *context = duk_create_heap_default();
  int failed = duk_peval_string(context, script);
  puts(duk_safe_to_string(context, -1));
  duk_destroy_heap(context);
  return failed;
}
