// `preserve_none` passes arguments in nearly every register, as clang does.
// targets: aarch64 x86_64
// peer: many_arguments.c
// oracle: clang
#include <stdio.h>

#include "peers/many_arguments.h"

#define ARGUMENT(n) , n + 1
#define PASSED(n) , a##n

static typeof(their_hash) *volatile hash = their_hash;

__attribute__((preserve_none, noinline)) long forward(PARAMETERS) { return hash(first EACH(PASSED)); }

int main(void) { printf("%ld %ld\n", their_hash(0 EACH(ARGUMENT)), forward(0 EACH(ARGUMENT))); }
