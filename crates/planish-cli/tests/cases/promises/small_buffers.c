// The stack protector guards buffers as small as it is asked to.
// clang: -fstack-protector --param ssp-buffer-size=4
// asm: __stack_chk_fail
void fill(char *);

void small(void) {
    char buffer[4];
    fill(buffer);
}
