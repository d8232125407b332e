// flags: -function-sections -data-sections
// targets: x86_64
// clang: -fcf-protection
// link: -Wl,--gc-sections
// exit: 7
// elf: .text.unused
// elf: .text.main
// elf: .data.seven
// elf: x86 feature: IBT, SHSTK
int seven = 7;
void missing(void);
void unused(void) { missing(); }
int main(void) { return seven; }
