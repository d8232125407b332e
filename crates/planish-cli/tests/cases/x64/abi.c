// Calls between our code and clang's, in both directions and in each convention.
// targets: x86_64
// oracle: clang
// peer: abi_peer.c
#define OWN(name) our_##name
#define OTHER(name) their_##name
#include "peers/abi.h"

void their_calls(void);

int main(void) {
    our_calls();
    their_calls();
}
