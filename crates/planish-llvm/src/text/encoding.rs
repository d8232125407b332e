//! Turns a file as it was saved into the text that the lexer reads, or says what else it is.

use std::borrow::Cow;

use planish_ir::{Error, Result};

/// Positions in text are 32 bits wide, and an escape takes three bytes for one.
const MAX_BYTES: usize = 1 << 30;

pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    if let Some(cause) = other_kind(bytes) {
        return Err(Error::new(cause));
    } else if bytes.len() >= MAX_BYTES {
        return Err(Error::unsupported("text of 1 GiB or more, unlike bitcode,"));
    }
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    // Bytes that are not UTF-8 become the escapes that mean them in a string, and do no harm in a comment.
    let text = str::from_utf8(bytes).map(Cow::from).unwrap_or_else(|_| {
        let escaped = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\{byte:02X}")).collect::<String>();
        bytes.utf8_chunks().map(|chunk| chunk.valid().to_owned() + &escaped(chunk.invalid())).collect()
    });
    // The first line end shows the file's kind. A string may span lines, so the lexer alone could not hide it.
    Ok(match text.bytes().find(|byte| b"\r\n".contains(byte)) {
        Some(b'\r') => text.replace("\r\n", "\n").replace('\r', "\n").into(),
        _ => text,
    })
}

fn other_kind(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        // Otherwise a front end that failed would give a module without functions.
        [] => "the file is empty",
        b"B" | b"BC" | b"BC\xc0" => "the bitcode is damaged: the file ends too soon",
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => "the text is UTF-32; save it as UTF-8",
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=127, 0, _, 0, _, 0, ..] | [0, 1..=127, 0, _, 0, ..] => {
            "the text is UTF-16; save it as UTF-8"
        }
        [0x7f, b'E', b'L', b'F', ..]
        | [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..]
        | [b'M', b'Z', ..]
        | [0, b'a', b's', b'm', ..] => {
            "this is an object file or a program, not LLVM IR; have the front end write IR, with `-emit-llvm`"
        }
        [0x1f, 0x8b, ..]
        | [0x28, 0xb5, 0x2f, 0xfd, ..]
        | [0xfd, b'7', b'z', ..]
        | [b'B', b'Z', b'h', ..]
        | [b'P', b'K', 3, 4, ..] => "this is a compressed file; unpack it first",
        _ if bytes.starts_with(b"!<arch>\n") || bytes.starts_with(b"!<thin>\n") => {
            "this is an archive; give its members instead"
        }
        _ if bytes.starts_with(b"version https://git-lfs") => "this only points to a file in Git LFS; fetch that",
        _ if bytes.iter().take(64).any(|&byte| byte == 0) => "this is neither LLVM bitcode nor LLVM text",
        _ => return None,
    })
}
