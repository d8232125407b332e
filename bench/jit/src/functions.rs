//! The functions, written once for all three builders. Each takes an array of 64-bit words and its length.

pub type Compiled = extern "C" fn(*mut i64, i64) -> i64;
pub type Recipe = fn(&mut dyn Build, i64);

pub const FUNCTIONS: [(&str, Recipe); 3] = [("straight", straight), ("branches", branches), ("loop", scan)];

#[derive(Clone, Copy)]
pub enum Op {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Less,
    Equal,
}
use Op::*;

/// Values, blocks and variables are positions in the builder's own lists. The parameters are the values 0 and 1.
pub trait Build {
    fn int(&mut self, value: i64) -> usize;
    fn binary(&mut self, op: Op, a: usize, b: usize) -> usize;
    fn select(&mut self, condition: usize, a: usize, b: usize) -> usize;
    /// The address of a word of the array.
    fn element(&mut self, index: usize) -> usize;
    fn load(&mut self, address: usize) -> usize;
    fn store(&mut self, address: usize, value: usize);
    /// Only in the entry block.
    fn variable(&mut self, value: usize) -> usize;
    fn get(&mut self, variable: usize) -> usize;
    fn set(&mut self, variable: usize, value: usize);
    fn block(&mut self) -> usize;
    fn switch_to(&mut self, block: usize);
    fn jump(&mut self, block: usize);
    fn branch(&mut self, condition: usize, yes: usize, no: usize);
    fn ret(&mut self, value: usize);
}

pub fn push<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1
}

const LENGTH: usize = 1;

fn with(f: &mut dyn Build, op: Op, a: usize, constant: i64) -> usize {
    let constant = f.int(constant);
    f.binary(op, a, constant)
}

fn word(f: &mut dyn Build, index: i64) -> (usize, usize) {
    let index = f.int(index);
    let address = f.element(index);
    (address, f.load(address))
}

fn mix(f: &mut dyn Build, hash: usize, value: usize, salt: i64) -> usize {
    let joined = f.binary(Xor, hash, value);
    let product = with(f, Mul, joined, 0x1_0000_01b3 + 2 * salt);
    let high = with(f, Shr, product, 29);
    f.binary(Add, product, high)
}

fn clamp(f: &mut dyn Build, value: usize, low: i64, high: i64) -> usize {
    let (low, high) = (f.int(low), f.int(high));
    let is_low = f.binary(Less, value, low);
    let raised = f.select(is_low, low, value);
    let is_high = f.binary(Less, high, raised);
    f.select(is_high, high, raised)
}

/// An expression over the fields of a row, as a query compiler makes.
fn straight(f: &mut dyn Build, salt: i64) {
    let mut hash = LENGTH;
    for index in 0..4 {
        let (address, value) = word(f, index);
        let bounded = clamp(f, value, -salt - index, 1000 + index);
        hash = mix(f, hash, bounded, salt);
        let difference = f.binary(Sub, hash, value);
        f.store(address, difference);
    }
    f.ret(hash);
}

/// Guards and fast paths, as a dynamic language makes.
fn branches(f: &mut dyn Build, salt: i64) {
    let (total, bail) = (f.variable(LENGTH), f.block());
    for index in 0..3 {
        let (check, small, large, join) = (f.block(), f.block(), f.block(), f.block());
        let (address, value) = word(f, index);
        let tag = with(f, And, value, 7);
        let is_other = with(f, Equal, tag, 5);
        f.branch(is_other, bail, check);
        f.switch_to(check);
        let (number, so_far) = (with(f, Shr, value, 3), f.get(total));
        let is_small = with(f, Less, number, 40 + salt);
        f.branch(is_small, small, large);
        f.switch_to(small);
        let sum = f.binary(Add, so_far, number);
        f.set(total, sum);
        f.jump(join);
        f.switch_to(large);
        let product = f.binary(Mul, so_far, number);
        let tagged = with(f, Shl, product, 3);
        f.store(address, tagged);
        f.set(total, product);
        f.jump(join);
        f.switch_to(join);
    }
    let result = f.get(total);
    f.ret(result);
    f.switch_to(bail);
    let so_far = f.get(total);
    let code = with(f, Or, so_far, 1 << 40);
    f.ret(code);
}

/// A loop that filters, hashes and counts.
fn scan(f: &mut dyn Build, salt: i64) {
    let zero = f.int(0);
    let [index, hash, peak, kept] = [zero, LENGTH, zero, zero].map(|value| f.variable(value));
    let [test, body, keep, skip, next, done] = [(); 6].map(|()| f.block());
    f.jump(test);
    f.switch_to(test);
    let position = f.get(index);
    let goes_on = f.binary(Less, position, LENGTH);
    f.branch(goes_on, body, done);

    f.switch_to(body);
    let address = f.element(position);
    let (value, old) = (f.load(address), f.get(hash));
    let low = with(f, And, value, 3);
    let is_skipped = with(f, Equal, low, salt & 3);
    f.branch(is_skipped, skip, keep);

    f.switch_to(keep);
    let bounded = clamp(f, value, 10, 5000 + salt);
    let mixed = mix(f, old, bounded, salt);
    let bucket = with(f, And, mixed, 7);
    let counter = f.element(bucket);
    let before = f.load(counter);
    let after = with(f, Add, before, 1);
    f.store(counter, after);
    let (highest, count) = (f.get(peak), f.get(kept));
    let is_higher = f.binary(Less, highest, after);
    let (highest, count) = (f.select(is_higher, after, highest), with(f, Add, count, 1));
    [(hash, mixed), (peak, highest), (kept, count)].into_iter().for_each(|(variable, value)| f.set(variable, value));
    f.jump(next);

    f.switch_to(skip);
    let (left, right) = (with(f, Shl, old, 5), with(f, Shr, old, 59));
    let rotated = f.binary(Or, left, right);
    let changed = f.binary(Sub, rotated, position);
    f.store(address, changed);
    f.set(hash, changed);
    f.jump(next);

    f.switch_to(next);
    let following = with(f, Add, position, 1);
    f.set(index, following);
    f.jump(test);

    f.switch_to(done);
    let [hash, peak, kept] = [hash, peak, kept].map(|variable| f.get(variable));
    let result = mix(f, hash, peak, salt);
    let result = mix(f, result, kept, salt);
    let result = clamp(f, result, -1 << 62, 1 << 62);
    f.ret(result);
}

/// The result of a call, and the array afterwards.
pub fn exercise(function: Compiled) -> (i64, [i64; 16]) {
    let mut words = std::array::from_fn(|index| (index as i64 * 296) ^ (index as i64 >> 1));
    (function(words.as_mut_ptr(), 16), words)
}

/// How many instructions a function has, without constants and the uses of variables.
pub fn count(recipe: Recipe) -> usize {
    struct Counter(usize);
    macro_rules! counting {
        ($($name:ident($($ty:ty),*) $(-> $result:ty)?: $count:literal;)*) => {$(
            fn $name(&mut self, $(_: $ty),*) $(-> $result)? {
                self.0 += $count;
                Default::default()
            }
        )*};
    }
    impl Build for Counter {
        counting! {
            int(i64) -> usize: 0; variable(usize) -> usize: 0; get(usize) -> usize: 0; set(usize, usize): 0;
            block() -> usize: 0; switch_to(usize): 0;
            binary(Op, usize, usize) -> usize: 1; select(usize, usize, usize) -> usize: 1;
            element(usize) -> usize: 1; load(usize) -> usize: 1; store(usize, usize): 1;
            jump(usize): 1; branch(usize, usize, usize): 1; ret(usize): 1;
        }
    }
    let mut counter = Counter(0);
    recipe(&mut counter, 0);
    counter.0
}
