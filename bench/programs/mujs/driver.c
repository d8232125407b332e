/* Runs a script of calls, objects, strings and regular expressions. */
#include <stdio.h>

#include "mujs.h"

static const char script[] =
    "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }"
    "function tree(depth) { return depth ? {left: tree(depth - 1), right: tree(depth - 1)} : {}; }"
    "function count(node) { return node.left ? 1 + count(node.left) + count(node.right) : 1; }"
    "function words() {"
    "  var seen = {}, state = 1, total = 0;"
    "  for (var i = 0; i < 150000; i++) {"
    "    state = state * 16807 % 2147483647;"
    "    var word = (state % 5000).toString(36).replace(/[aeiou]+/g, '_');"
    "    total += seen[word] = (seen[word] || 0) + word.length;"
    "  }"
    "  return total + JSON.stringify(seen).length;"
    "}"
    "[fib(29), count(tree(16)), words()].join(' ')";

int main(void) {
  js_State *state = js_newstate(NULL, NULL, 0);
  js_loadstring(state, "script", script);
  js_pushundefined(state);
  js_call(state, 0);
  puts(js_tostring(state, -1));
  js_freestate(state);
}
