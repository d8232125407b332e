; error: module_assembly.ll: the assembler rejects `frobnicate %eax`: no such instruction
module asm "frobnicate %eax"
