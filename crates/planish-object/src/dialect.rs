//! Respells a user's assembly, which was written for LLVM's assembler, where GNU's would read it differently.

/// Drops `//` comments, which GNU's assembler knows only on some targets, and lets a bare `.intel_syntax` mean that
/// registers have no `%`. Each line stays one line.
pub fn for_gnu_assembler(text: &str) -> String {
    let mut in_block_comment = false;
    let respell = |line| match without_comment(line, &mut in_block_comment) {
        code if code.trim() == ".intel_syntax" => ".intel_syntax noprefix",
        code => code,
    };
    text.split('\n').map(respell).collect::<Vec<_>>().join("\n")
}

fn without_comment<'a>(line: &'a str, in_block_comment: &mut bool) -> &'a str {
    let (mut position, mut in_string) = (0, false);
    while position < line.len() {
        let mut length = 1;
        match (&line.as_bytes()[position..], *in_block_comment, in_string) {
            ([b'*', b'/', ..], true, _) | ([b'/', b'*', ..], false, false) => {
                (*in_block_comment, length) = (!*in_block_comment, 2);
            }
            ([b'\\', ..], false, true) | ([b'\'', b'"', ..], false, false) => length = 2,
            ([b'"', ..], false, _) => in_string = !in_string,
            ([b'/', b'/', ..], false, false) => return &line[..position],
            _ => {}
        }
        position += length;
    }
    line
}
