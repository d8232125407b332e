//! The formats of `printf`.

use super::{Machine, Step, defined, unsupported};
use crate::{Op, Type};

/// The greatest width or precision.
const MAX_FIELD: usize = 10_000;

/// `value` is not negative.
fn float(value: f64, conversion: u8, precision: usize, keeps_zeros: bool) -> String {
    let scientific = |precision: usize| {
        let text = format!("{value:.precision$e}");
        let (digits, exponent) = text.split_once('e').unwrap_or_default();
        (digits.to_owned(), exponent.parse::<i32>().unwrap_or(0))
    };
    let trim = |digits: String| match conversion == b'g' && !keeps_zeros && digits.contains('.') {
        true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => digits,
    };
    let precision = if conversion == b'g' { precision.max(1) - 1 } else { precision };
    let (digits, exponent) = scientific(precision);
    match conversion {
        _ if value.is_nan() => "nan".to_owned(),
        _ if value.is_infinite() => "inf".to_owned(),
        b'f' => format!("{value:.precision$}"),
        b'g' if (-4..=precision as i32).contains(&exponent) => {
            trim(format!("{value:.*}", (precision as i32 - exponent) as usize))
        }
        _ => format!("{}e{exponent:+03}", trim(digits)),
    }
}

/// Takes the bytes that pass `test` off the front of `rest`.
fn take_while<'a>(rest: &mut &'a [u8], test: impl Fn(&u8) -> bool) -> &'a [u8] {
    rest.split_off(..rest.iter().take_while(|byte| test(byte)).count()).unwrap_or_default()
}

impl Machine<'_> {
    pub(super) fn format(&mut self, format: u64, mut area: u64) -> Step<Vec<u8>> {
        let format = self.memory.string(format, u64::MAX)?;
        let (mut rest, mut text) = (&format[..], Vec::new());
        loop {
            text.extend(take_while(&mut rest, |&byte| byte != b'%'));
            if rest.split_off_first().is_none() {
                return Ok(text);
            }
            text.extend(self.field(&mut rest, &mut area)?);
        }
    }

    fn argument(&mut self, area: &mut u64, ty: Type) -> Step<u64> {
        defined(&self.variadic_at(area, ty)?, "an argument")
    }

    /// A width or a precision.
    fn amount(&mut self, rest: &mut &[u8], area: &mut u64) -> Step<i32> {
        if !take_while(rest, |&byte| byte == b'*').is_empty() {
            return Ok(self.argument(area, Type::I32)? as i32);
        }
        Ok(String::from_utf8_lossy(take_while(rest, u8::is_ascii_digit)).parse().unwrap_or(0))
    }

    fn field(&mut self, rest: &mut &[u8], area: &mut u64) -> Step<Vec<u8>> {
        let flags = take_while(rest, |byte| b"-+ #0".contains(byte));
        let has = |flag: u8| flags.contains(&flag);
        let width = self.amount(rest, area)?;
        let has_precision = !take_while(rest, |&byte| byte == b'.').is_empty();
        let precision = usize::try_from(if has_precision { self.amount(rest, area)? } else { -1 }).ok();
        let length = take_while(rest, |byte| b"hlLjzt".contains(byte));
        let conversion = rest.split_off_first().copied().unwrap_or(b'%');
        if width.unsigned_abs() as usize > MAX_FIELD || precision > Some(MAX_FIELD) {
            return Err(unsupported(format_args!("a field of more than {MAX_FIELD} characters")));
        }
        let sign = |is_negative| {
            [(is_negative, "-"), (has(b'+'), "+"), (has(b' '), " ")].iter().find(|it| it.0).map_or("", |it| it.1)
        };
        let mut may_pad_with_zeros = has(b'0');
        let (prefix, mut body) = match conversion.to_ascii_lowercase() {
            b'%' => ("", vec![b'%']),
            b'c' => ("", vec![self.argument(area, Type::I32)? as u8]),
            b's' => {
                let string = self.argument(area, Type::I64)?;
                ("", self.memory.string(string, precision.map_or(u64::MAX, |most| most as u64))?)
            }
            b'p' => ("0x", format!("{:x}", self.argument(area, Type::I64)?).into()),
            kind @ (b'd' | b'i' | b'u' | b'x' | b'o') => {
                let ty = [Type::I32, Type::I16, Type::I8][length.len().min(2)];
                let ty = if length.iter().all(|&letter| letter == b'h') { ty } else { Type::I64 };
                let number = self.argument(area, ty)?;
                let (prefix, digits) = match kind {
                    b'u' => ("", number.to_string()),
                    b'x' => (if has(b'#') && number != 0 { "0x" } else { "" }, format!("{number:x}")),
                    b'o' => (if has(b'#') && number != 0 { "0" } else { "" }, format!("{number:o}")),
                    _ => (sign(ty.sign_extend(number) < 0), ty.sign_extend(number).unsigned_abs().to_string()),
                };
                may_pad_with_zeros &= precision.is_none();
                (prefix, format!("{:0>1$}", digits.trim_start_matches('0'), precision.unwrap_or(1)).into())
            }
            kind @ (b'e' | b'f' | b'g') => {
                let datum = self.variadic_at(area, if length == b"L" { Type::F80 } else { Type::F64 })?;
                let value = f64::from_bits(defined(&self.convert(Op::FpTrunc, Type::F64, datum)?, "an argument")?);
                may_pad_with_zeros &= value.is_finite();
                (sign(value.is_sign_negative()), float(value.abs(), kind, precision.unwrap_or(6), has(b'#')).into())
            }
            _ => return Err(unsupported(format_args!("the format `%{}`", char::from(conversion)))),
        };
        let mut prefix = prefix.as_bytes().to_vec();
        if conversion.is_ascii_uppercase() {
            [&mut prefix, &mut body].into_iter().for_each(|part| part.make_ascii_uppercase());
        }
        let padding = |byte| vec![byte; (width.unsigned_abs() as usize).saturating_sub(prefix.len() + body.len())];
        Ok(match () {
            () if has(b'-') || width < 0 => [&prefix[..], &body, &padding(b' ')].concat(),
            () if may_pad_with_zeros => [&prefix[..], &padding(b'0'), &body].concat(),
            () => [&padding(b' ')[..], &prefix, &body].concat(),
        })
    }
}
