; error: section `.bss` cannot hold `one`
@one = global i32 1, section ".bss"
