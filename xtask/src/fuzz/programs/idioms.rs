//! The shapes that rules and instruction selectors look for, and near misses of them.
//!
//! A shape is in prefix form, and each word takes the type that its parent wants.
//!
//! | Word | Meaning |
//! | --- | --- |
//! | `x`, `y`, `z`; `c`, `d` | Values; constants |
//! | `k`, `j`, `-k`, `top`, `half` | Constant shift amounts: any two, the width less `k`, less one, and halved |
//! | `s`, `-s` | A shift amount that is not constant, and its negation |
//! | `low`, `field`, `min`, `max` | `k` low bits; those moved up by `j`; the signed limits |
//! | `hmin`, `hmax`, `humax` | The limits of half the width |
//! | `trunc`, `zext`, `sext` | From twice or half the width |
//! | `cmp` | Any comparison |
//! | `bool`, `mask` | A condition as 0 and 1, or as 0 and -1 |

use super::body::Body;
use super::expressions::WIDEST;
use super::integers::CONDITIONS;
use super::values::{Role, Type, Value, number};

const SHAPES: &str = "\
or shl x k lshr x -k; or shl x k lshr y -k; or shl x s lshr x -s; or lshr x s shl x -s; or shl x half lshr x half
and lshr x k low; and ashr x j low; and shl x j field; lshr and x field j; ashr shl x k j; lshr shl x k j; shl lshr x k j
or and x xor field -1 and shl y j field; or and x c and y xor c -1; xor x and xor x y z; or and x z and y xor z -1
and x sub x 1; and x sub 0 x; xor x sub x 1; and x xor y -1; or x xor y -1; xor xor x y -1; and x sub shl 1 s 1
and x xor shl -1 s -1; or x shl 1 s; and x xor shl 1 s -1; xor x shl 1 s; and lshr x s 1; bool ne and x shl 1 s 0
select slt x 0 sub 0 x x; sub xor x ashr x top ashr x top; xor add x ashr x top ashr x top; select ugt x y sub x y sub y x
select cmp x y x y; select cmp x c x c; select cmp x c d x; select cmp x c c d; select cmp x y z add z 1; select cmp x 0 y xor y -1
select ult add x y x -1 add x y; select ugt x y sub x y 0; sub umax x y y; sub smax x y smin x y; add umin x xor y -1 y
trunc lshr mul zext x zext y half; trunc lshr mul sext x sext y half; trunc ashr mul sext x c half; mul zext x zext y
add z mul sext x sext y; sub z mul x y; add mul x c d; add x shl y k; sub x shl y k; add add x shl y 2 c; add x shl zext y 2
trunc lshr add add zext x zext y 1 1; trunc ashr add sext x sext y 1; add and x y lshr xor x y 1; trunc lshr add zext x zext y half
trunc smin smax x hmin hmax; trunc smin smax x 0 humax; trunc umin x humax; trunc smax smin add sext x sext y hmax hmin
add z bool ult add x y x; sub z bool ult x y; sub bool sgt x y bool slt x y; add x mask cmp y z; and x mask cmp y z
bool both cmp x c cmp x d; bool either cmp x c cmp x d; bool both cmp x y cmp x y; mask either cmp x 0 cmp y 0; bool both cmp x -1 cmp y -1
bool either eq x c eq x d; bool both eq and x c 0 eq and x d 0; bool cmp add x c d; bool cmp and x c d; bool cmp xor x c d
bool cmp sub x y 0; bool cmp and x y 0; bool cmp add x y 0; bool cmp shl x k c; bool cmp lshr x k c; bool cmp ashr x k c; bool cmp or x c d
bool cmp zext x zext y; bool cmp sext x c; bool cmp zext x c; bool cmp sext x sext y; bool cmp xor x min xor y min; bool cmp mul x c d
select eq and x shl 1 k 0 y or y shl 1 j; select slt x 0 c d; select both cmp x y cmp z c x z; select either cmp x c cmp y d y z
or shl zext x half zext y; sext trunc x; zext trunc x; trunc lshr x half; trunc ashr x k; sub x mul udiv x 7 7; sdiv x 4; srem x 8
bswap lshr bswap x k; lshr bswap x half; or shl and x 255 half lshr x half; sub top ctlz x; bool eq ctpop x 1; lshr ctlz x k; cttz or x min
add sub x y y; sub c add x d; mul add x c d; shl add x c k; xor or x y and x y; add or x y and x y; and or x c d; sub 0 bool cmp x y
smin smax x c d; umin umax x c d; umax zext x zext y; abs sub sext x sext y; sub x and x y; lshr mul x c k; xor lshr x top 1; and add x c low";

/// Words that may stand in for each other.
const KIN: [&str; 10] = [
    "add sub mul and or xor",
    "shl lshr ashr",
    "umin umax smin smax",
    "zext sext",
    "bool mask",
    "both either",
    "x y z c",
    "k j top half",
    "0 1 -1 min max low field hmin hmax humax",
    CONDITIONS,
];

struct Shape<'b, 'a> {
    body: &'b Body<'a>,
    words: std::vec::IntoIter<&'static str>,
    /// What each name has stood for, at each type.
    bound: Vec<(&'static str, Value)>,
    amounts: [u32; 2],
    depth: u32,
}

impl Body<'_> {
    pub fn idiom(&self, ty: Type, depth: u32) -> Option<Value> {
        if ty.bits < 4 || ty.bits > 128 || ty.bits % 2 == 1 || ty.total_bits() > WIDEST / 2 {
            return None;
        }
        let mut words: Vec<_> = self.random.among(SHAPES.split([';', '\n']))?.split_whitespace().collect();
        for _ in 0..self.random.pick(&[0, 0, 1, 1, 2]) {
            let at = self.random.below(words.len() as u32) as usize;
            if let Some(kin) = KIN.iter().find(|kin| kin.split(' ').any(|word| word == words[at])) {
                words[at] = self.random.word_of(kin);
            }
        }
        let amounts = [(); 2].map(|()| number(self.random, ty, Role::ShiftAmount) as u32);
        Some(Shape { body: self, words: words.into_iter(), bound: Vec::new(), amounts, depth }.next(ty))
    }
}

impl Shape<'_, '_> {
    fn next(&mut self, ty: Type) -> Value {
        let (body, word) = (self.body, self.words.next().expect("each operation has its operands"));
        let ([k, j], half) = (self.amounts.map(|amount| amount % ty.bits), ty.ints(ty.bits.div_ceil(2)));
        let low = !(-1i128).unbounded_shl(k);
        match word {
            "x" | "y" | "z" | "c" | "d" | "s" => self.named(word, ty),
            "k" => ty.splat(k),
            "j" => ty.splat(j),
            "-k" => ty.splat((ty.bits - k) % ty.bits),
            "-s" => body.with("and", body.binary("sub", ty.splat(0), self.named("s", ty)), ty.bits - 1),
            "top" => ty.splat(ty.bits - 1),
            "half" => ty.splat(ty.bits / 2),
            "low" => ty.splat(low),
            "field" => ty.splat(low.unbounded_shl(j)),
            "min" => ty.splat(ty.least()),
            "max" => ty.splat(!ty.least()),
            "hmin" => ty.splat(half.least()),
            "hmax" => ty.splat(!half.least()),
            "humax" => ty.splat(!half.least() << 1 | 1),
            "trunc" => body.cast(word, self.next(ty.ints(ty.bits * 2)), ty),
            "zext" | "sext" => body.cast(word, self.next(half), ty),
            "bool" => body.cast("zext", self.next(ty), ty),
            "mask" => body.cast("sext", self.next(ty), ty),
            "both" => body.binary("and", self.next(ty), self.next(ty)),
            "either" => body.binary("or", self.next(ty), self.next(ty)),
            "select" => body.select(self.next(ty), self.next(ty), self.next(ty)),
            "bswap" if !ty.bits.is_multiple_of(16) => self.next(ty),
            "bswap" | "ctpop" => body.intrinsic(word, &[self.next(ty)]),
            "ctlz" | "cttz" | "abs" => body.without_poison(word, self.next(ty)),
            "umin" | "umax" | "smin" | "smax" => body.intrinsic(word, &[self.next(ty), self.next(ty)]),
            "shl" | "lshr" | "ashr" => {
                let shifted = self.next(ty);
                let is_in_range = ["k", "j", "-k", "s", "-s", "top", "half"].contains(&self.words.as_slice()[0]);
                let amount = self.next(ty);
                body.binary(word, shifted, if is_in_range { amount } else { body.with("and", amount, ty.bits - 1) })
            }
            _ if word == "cmp" || CONDITIONS.split(' ').any(|condition| condition == word) => {
                let condition = if word == "cmp" { body.random.word_of(CONDITIONS) } else { word };
                body.compare(&format!("icmp {condition}"), self.next(ty), self.next(ty))
            }
            _ => match word.parse::<i32>() {
                Ok(number) => ty.splat(number),
                Err(_) => {
                    let (left, right) = (self.next(ty), self.next(ty));
                    let swaps = ["add", "mul", "and", "or", "xor"].contains(&word) && body.random.chance(25);
                    if swaps { body.binary(word, right, left) } else { body.binary(word, left, right) }
                }
            },
        }
    }

    fn named(&mut self, name: &'static str, ty: Type) -> Value {
        if let Some(known) = self.bound.iter().find(|known| known.0 == name && known.1.ty == ty) {
            return known.1;
        }
        let value = match name {
            "c" | "d" => self.body.constant(ty, Role::Any),
            "s" => self.body.shift_amount(ty, 0),
            _ => self.body.value(ty, self.body.random.below(self.depth + 1)),
        };
        self.bound.push((name, value));
        value
    }
}
