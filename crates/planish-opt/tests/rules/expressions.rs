//! Random chains of operations.

use std::fmt::Write;

use planish_random::Random;

use crate::edges;

const BINARY: &str = "add,add nsw,add nuw,sub,sub nsw,sub nuw,mul,mul nsw,mul nuw,and,and,or,or disjoint,xor,\
    shl,shl nuw,shl nsw,lshr,lshr exact,ashr,ashr exact,udiv,sdiv,sdiv exact,urem,srem";
/// What idioms are made of.
const BITWISE: &str = "and,and,or,or,xor,xor,add,sub,shl,lshr,ashr";
pub const CONDITIONS: &[&str] = &["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];
const INTRINSICS: &[&str] = &["umin", "umax", "smin", "smax", "uadd.sat", "usub.sat"];

/// A function of two parameters of the first width. It may return early, so that rules see branch conditions too.
pub fn expression(random: &Random, name: usize, widths: [u32; 2]) -> String {
    let mut values = vec![("%a".to_owned(), widths[0]), ("%b".to_owned(), widths[0])];
    let (mut body, is_bitwise) = (String::new(), name.is_multiple_of(3));
    for step in 0..2 + random.below(6) {
        let (x, bits) =
            values[values.len() - 1 - random.below(2).min(random.below(values.len() as u32)) as usize].clone();
        let operand = |bits: u32| {
            let known: Vec<_> = values.iter().filter(|value| value.1 == bits).collect();
            if is_bitwise && (known.is_empty() || random.below(3) == 0) {
                random.pick(&[-1, -1, 0, 1, i64::from(bits) - 1, i64::from(bits) / 2]).to_string()
            } else if known.is_empty() || !is_bitwise && random.below(2) == 0 {
                random.pick(&edges(bits)).to_string()
            } else {
                random.pick(&known).0.clone()
            }
        };
        let (y, other) = (operand(bits), random.pick(&[1, widths[0], widths[1]]));
        let (x, y) = if random.below(5) == 0 { (y, x) } else { (x, y) };
        let (text, result) = match random.below(if is_bitwise { 30 } else { 12 }) {
            0..=2 if bits > 1 => (format!("icmp {} i{bits} {x}, {y}", random.pick(CONDITIONS)), 1),
            0 | 1 if bits == 1 => {
                let _ =
                    writeln!(body, "br i1 {x}, label %on{step}, label %off{step}\noff{step}:\nret i64 1234\non{step}:");
                values.push(random.among(&values).unwrap().clone());
                continue;
            }
            3 | 4 if other < bits => {
                (format!("trunc {} i{bits} {x} to i{other}", random.pick(&["", "", "nuw", "nsw"])), other)
            }
            3 | 4 if other > bits => {
                (format!("{} i{bits} {x} to i{other}", random.pick(&["zext", "sext", "zext nneg"])), other)
            }
            2 | 5..=7 if bits == 1 => {
                (format!("select i1 {x}, i{other} {}, i{other} {}", operand(other), operand(other)), other)
            }
            5 => (format!("call i{bits} @llvm.{}.i{bits}(i{bits} {x}, i{bits} {y})", random.pick(INTRINSICS)), bits),
            _ => {
                let op = random.among(if is_bitwise { BITWISE } else { BINARY }.split(',')).unwrap();
                (format!("{op} i{bits} {x}, {y}"), bits)
            }
        };
        let _ = writeln!(body, "%v{step} = {text}");
        values.push((format!("%v{step}"), result));
    }
    let ((last, bits), width) = (&values[values.len() - 1], widths[0]);
    let result = if *bits == 64 { format!("add i64 {last}, 0") } else { format!("zext i{bits} {last} to i64") };
    format!("define i64 @f{name}(i{width} %a, i{width} %b) {{\n{body}%r = {result}\nret i64 %r\n}}\n")
}
