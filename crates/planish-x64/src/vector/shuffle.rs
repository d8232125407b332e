//! Finds instructions for a shuffle.
//!
//! Every mask is taken byte by byte, so that one search serves all lane types. It tries single instructions first,
//! then short sequences, and ends with a way that always works.

use planish_ir::{Flags, POISON_LANE};
use smallvec::SmallVec;

use super::emit::{Input, Vectors};
use super::forms::*;
use crate::Features;

/// An element that may hold anything.
const ANY: u8 = u8::MAX;
/// The byte of a `pshufb` control that gives zero.
const CLEAR: u8 = 0x80;

/// For each element of the result, its position in the two joined inputs.
pub type Mask = SmallVec<u8, 32>;

/// The mask for the bytes of lanes that have `size` bytes.
pub fn byte_mask(lanes: &[u32], size: u32) -> Mask {
    let bytes =
        |&lane: &u32| (0..size).map(move |byte| if lane == POISON_LANE { ANY } else { (lane * size + byte) as u8 });
    lanes.iter().flat_map(bytes).collect()
}

/// The same mask for elements `size` times as large, if it moves them whole.
fn coarsen(mask: &[u8], size: u8) -> Option<Mask> {
    let element = |parts: &[u8]| {
        let mut known = parts.iter().zip(0..).filter(|&(&part, _)| part != ANY);
        let element = known.clone().next().map_or(ANY, |(part, _)| part / size);
        known.all(|(&part, offset)| part == element * size + offset).then_some(element)
    };
    mask.chunks(size.into()).map(element).collect()
}

/// The mask for 16 bytes that both halves of a mask for 32 follow, each within its own half of the inputs.
fn repeated(mask: &[u8]) -> Option<Mask> {
    let byte = |position: usize| {
        let known = [0, 1].map(|half| (half, mask[position + 16 * usize::from(half)]));
        known.into_iter().filter(|&(_, from)| from != ANY).try_fold(ANY, |agreed, (half, from)| {
            let within = from % 16 + from / 32 * 16;
            (from / 16 % 2 == half && (agreed == ANY || agreed == within)).then_some(within)
        })
    };
    (0..16).map(byte).collect()
}

/// Whether AVX without AVX2 has instructions for a shuffle of 32 bytes.
pub fn suits_avx(mask: &[u8]) -> bool {
    coarsen(mask, 16).is_some() || repeated(mask).is_some_and(|mask| coarsen(&mask, 4).is_some())
}

/// The immediate that picks four elements, each among four.
fn selector(elements: &[u8]) -> u8 {
    elements.iter().zip(0..).fold(0, |bits, (&from, to)| bits | (if from == ANY { to } else { from % 4 }) << (2 * to))
}

/// `mask` with only the elements that `keep` accepts.
fn only(mask: &[u8], keep: impl Fn(u8) -> bool) -> Mask {
    mask.iter().map(|&from| if from != ANY && keep(from) { from } else { ANY }).collect()
}

fn is_in_place(mask: &[u8]) -> bool {
    mask.iter().zip(0..).all(|(&from, to)| from == ANY || from % mask.len() as u8 == to)
}

#[derive(Clone)]
pub struct Shuffle {
    /// Equal if only one is used. If one is zero, it is the second.
    inputs: [Input; 2],
    bytes: Mask,
    has_zero: bool,
    /// What the legalizer knows of a shuffle that picks the even lanes, and the size of those lanes.
    pub packing: (Flags, u8),
}

impl Shuffle {
    fn is_single(&self) -> bool {
        self.inputs[0] == self.inputs[1]
    }

    /// Whether each byte that matters is the one at `position(index)`.
    fn is(&self, position: impl Fn(u8) -> u8) -> bool {
        let len = self.bytes.len() as u8;
        self.bytes.iter().zip(0..).all(|(&from, to)| {
            let wanted = position(to);
            from == ANY
                || from == wanted
                || (wanted >= len && if self.is_single() { from == wanted - len } else { self.has_zero && from >= len })
        })
    }

    /// The inputs in the order, if any, for which this is the shuffle `position` of 16 bytes.
    fn ordered_for(&self, position: impl Fn(u8) -> u8) -> Option<[Input; 2]> {
        let [first, second] = self.inputs;
        self.is(&position)
            .then_some([first, second])
            .or_else(|| self.is(|to| position(to) ^ 16).then_some([second, first]))
    }
}

impl Vectors<'_, '_> {
    pub fn describe(&self, mut inputs: [Input; 2], mut bytes: Mask) -> Shuffle {
        let len = bytes.len() as u8;
        let uses = |which| bytes.iter().any(|&from| from != ANY && from / len == which);
        match (uses(0), uses(1)) {
            (_, false) => inputs[1] = inputs[0],
            (false, _) => inputs[0] = inputs[1],
            _ => {}
        }
        let (is_single, swaps) = (inputs[0] == inputs[1], self.is_zero(inputs[0]));
        if swaps {
            inputs.swap(0, 1);
        }
        let has_zero = !is_single && self.is_zero(inputs[1]);
        for (from, to) in bytes.iter_mut().zip(0..).filter(|(from, _)| **from != ANY) {
            *from = if is_single { *from % len } else { *from ^ (len * u8::from(swaps)) };
            if has_zero && *from >= len {
                *from = len + to;
            }
        }
        Shuffle { inputs, bytes, has_zero, packing: (Flags::empty(), 0) }
    }

    /// A mask of 16 bytes applies to each half of a wide vector.
    pub fn shuffle_bytes(&mut self, inputs: [Input; 2], bytes: Mask) -> Input {
        self.shuffle(&self.describe(inputs, bytes))
    }

    /// Shuffles elements of `size` bytes.
    pub fn shuffle_elements(&mut self, inputs: [Input; 2], size: u8, elements: &[u8]) -> Input {
        let bytes = |&from: &u8| (0..size).map(move |byte| if from == ANY { ANY } else { from * size + byte });
        self.shuffle_bytes(inputs, elements.iter().flat_map(bytes).collect())
    }

    pub fn shuffle(&mut self, shuffle: &Shuffle) -> Input {
        if shuffle.is_single() && is_in_place(&shuffle.bytes) {
            return shuffle.inputs[0];
        }
        if shuffle.bytes.len() == 32 {
            return self.shuffle_wide(shuffle);
        }
        if let Some(result) = self.by_one_instruction(shuffle) {
            return result;
        }
        if is_in_place(&shuffle.bytes) {
            return self.blend_by_mask(shuffle);
        }
        if let Some(dwords) = coarsen(&shuffle.bytes, 4) {
            return self.by_shufps(shuffle.inputs, &dwords);
        }
        let ssse3 = self.has(Features::SSSE3);
        let short = if ssse3 && shuffle.is_single() { None } else { self.by_short_sequence(shuffle) };
        short.unwrap_or_else(|| match coarsen(&shuffle.bytes, 2) {
            _ if ssse3 => self.by_pshufb(shuffle),
            Some(words) => self.by_words(shuffle.inputs, &words),
            None => self.by_bytes_of_words(shuffle),
        })
    }

    fn by_one_instruction(&mut self, shuffle: &Shuffle) -> Option<Input> {
        let ([first, second], bytes) = (shuffle.inputs, &shuffle.bytes);
        let (dwords, words) = (coarsen(bytes, 4), coarsen(bytes, 2));
        if let (true, Some(dwords)) = (shuffle.is_single(), &dwords) {
            let is_float = self.is_float && self.has(Features::AVX);
            return Some(self.unary_with(if is_float { &VPERMILPS } else { &PSHUFD }, first, selector(dwords)));
        }
        if let Some(shifted) = self.by_shift(shuffle) {
            return Some(shifted);
        }
        if let (true, Some(words)) = (shuffle.is_single(), &words) {
            for (half, opcode) in [(0, &PSHUFLW), (1, &PSHUFHW)] {
                let stays =
                    |(&from, to): (&u8, u8)| from == ANY || if to / 4 == half { from / 4 == half } else { from == to };
                if words.iter().zip(0..).all(stays) {
                    return Some(self.unary_with(opcode, first, selector(&words[4 * usize::from(half)..][..4])));
                }
            }
        }
        for (size, high) in [8, 4, 2, 1].into_iter().flat_map(|size| [(size, 0), (size, 8)]) {
            let position = |to: u8| high + to / (2 * size) * size + to % size + to / size % 2 * 16;
            if let Some([first, second]) =
                shuffle.ordered_for(position).filter(|_| size >= 4 || self.has_integer_operations())
            {
                return Some(self.interleave(size.into(), high != 0, first, second));
            }
        }
        if self.has_integer_operations()
            && let Some(packed) = self.by_pack(shuffle, true)
        {
            return Some(packed);
        }
        let bits = |mask: &Mask| {
            mask.iter()
                .rev()
                .fold(0, |bits, &from| bits << 1 | u8::from(from != ANY && usize::from(from) >= mask.len()))
        };
        match (&dwords, &words) {
            _ if !(is_in_place(bytes) && self.has(Features::SSE41)) => {}
            (Some(dwords), _) => {
                return Some(self.binary_with(
                    &BLENDPS,
                    first,
                    second,
                    bits(dwords) * if self.is_wide { 0x11 } else { 1 },
                ));
            }
            (_, Some(words)) => return Some(self.binary_with(&PBLENDW, first, second, bits(words))),
            _ => {}
        }
        if dwords.is_some() && !self.has(Features::SSE41) {
            for (size, opcode) in [(4, &MERGE[0]), (8, &MERGE[1])] {
                if let Some([first, second]) = shuffle.ordered_for(|to| if to < size { to + 16 } else { to }) {
                    return Some(self.binary(opcode, first, second));
                }
            }
        }
        if dwords.is_none() && self.has(Features::SSSE3) {
            let (distance, [low, high]) = rotation(shuffle)?;
            return Some(self.binary_with(&PALIGNR, high, low, distance));
        }
        None
    }

    pub fn interleave(&mut self, size: u32, high: bool, first: Input, second: Input) -> Input {
        let pair = match (size, self.is_float) {
            (1, _) => [&PUNPCKLBW, &PUNPCKHBW],
            (2, _) => [&PUNPCKLWD, &PUNPCKHWD],
            (4, false) => [&PUNPCKLDQ, &PUNPCKHDQ],
            (4, true) => [&UNPCKLPS, &UNPCKHPS],
            (_, false) => [&PUNPCKLQDQ, &PUNPCKHQDQ],
            (_, true) => [&UNPCKLPD, &UNPCKHPD],
        };
        self.binary(pair[usize::from(high)], first, second)
    }

    /// A shift of the bytes within each element, which brings in zeroes.
    fn by_shift(&mut self, shuffle: &Shuffle) -> Option<Input> {
        if !(shuffle.is_single() || shuffle.has_zero) || !self.has_integer_operations() {
            return None;
        }
        let (from, to) = shuffle.bytes.iter().copied().zip(0u8..).find(|&(from, _)| from < 16)?;
        let opcodes = [
            (2, &PSRL[0].constant, &PSLL[0].constant),
            (4, &PSRL[1].constant, &PSLL[1].constant),
            (8, &PSRL[2].constant, &PSLL[2].constant),
            (16, &PSRLDQ, &PSLLDQ),
        ];
        let (size, down, up) = opcodes.into_iter().find(|&(size, ..)| {
            shuffle.bytes.iter().zip(0u8..).all(|(&actual, position)| {
                let source = (position + from).checked_sub(to).filter(|source| source / size == position / size);
                actual == ANY || source.map_or(actual >= 16, |source| actual == source)
            })
        })?;
        let distance = from.abs_diff(to) * if size == 16 { 1 } else { 8 };
        Some(self.shift_by(if from > to { down } else { up }, shuffle.inputs[0], distance))
    }

    /// Picks the even or the odd bytes or words. With `as_they_are`, only if the inputs need no preparing.
    fn by_pack(&mut self, shuffle: &Shuffle, as_they_are: bool) -> Option<Input> {
        let candidates = [(1, 0), (2, 0), (1, 1), (2, 2)].into_iter();
        let (size, start, inputs) = candidates
            .filter_map(|(size, start)| {
                Some((size, start, shuffle.ordered_for(|to| to / size * 2 * size + to % size + start)?))
            })
            .next()?;
        let known = if start == 0 && shuffle.packing.1 == size { shuffle.packing.0 } else { Flags::empty() };
        let [signed, unsigned] = if size == 1 { [&PACKSSWB, &PACKUSWB] } else { [&PACKSSDW, &PACKUSDW] };
        if known.contains(Flags::NSW) {
            return Some(self.binary(signed, inputs[0], inputs[1]));
        }
        if known.contains(Flags::NUW) && (size == 1 || self.has(Features::SSE41)) {
            return Some(self.binary(unsigned, inputs[0], inputs[1]));
        }
        if as_they_are {
            return None;
        }
        let mut prepare = |input| match (size, start) {
            (1, 0) => {
                let low_bytes = self.repeat(0xff, 2);
                self.binary(&PAND, input, low_bytes)
            }
            (1, _) => self.shift_by(&PSRL[0].constant, input, 8),
            _ => {
                let raised = if start == 0 { self.shift_by(&PSLL[1].constant, input, 16) } else { input };
                self.shift_by(&PSRA[1].constant, raised, 16)
            }
        };
        let first = prepare(inputs[0]);
        let second = if shuffle.is_single() { first } else { prepare(inputs[1]) };
        Some(self.binary(if size == 1 { unsigned } else { signed }, first, second))
    }

    fn by_short_sequence(&mut self, shuffle: &Shuffle) -> Option<Input> {
        if let Some(packed) = self.by_pack(shuffle, false) {
            return Some(packed);
        }
        if let Some((distance, [low, high])) = rotation(shuffle) {
            let (low, high) = (self.shift_by(&PSRLDQ, low, distance), self.shift_by(&PSLLDQ, high, 16 - distance));
            return Some(self.binary(&POR, low, high));
        }
        // Bytes that come in equal pairs from one half are words, once that half is interleaved with itself.
        if !shuffle.is_single() || coarsen(&shuffle.bytes, 2).is_some() {
            return None;
        }
        let half = shuffle.bytes.iter().find(|&&from| from != ANY)? / 8;
        let word = |pair: &[u8]| {
            let from = pair[0].min(pair[1]);
            let is_pair = pair.iter().all(|&byte| byte == ANY || (byte == from && from / 8 == half));
            is_pair.then_some(if from == ANY { ANY } else { from % 8 })
        };
        let words: Mask = shuffle.bytes.chunks(2).map(word).collect::<Option<_>>()?;
        let doubled = self.interleave(1, half == 1, shuffle.inputs[0], shuffle.inputs[0]);
        Some(self.shuffle_elements([doubled; 2], 2, &words))
    }

    /// `shufps` takes the low half of its result from one input and the high half from another.
    fn by_shufps(&mut self, inputs: [Input; 2], dwords: &[u8]) -> Input {
        let from = |which: u8| -> Mask { dwords.iter().copied().filter(|&from| from / 4 == which).collect() };
        let side =
            |pair: &[u8]| [0, 1].into_iter().find(|&which| pair.iter().all(|&from| from == ANY || from / 4 == which));
        let (mut picks, mut halves) = (Mask::from(dwords), inputs);
        if dwords.chunks(2).all(|pair| side(pair).is_none()) {
            // Each input gives two elements, which one step gathers and another puts in order.
            let gathered: Mask = from(0).into_iter().chain(from(1)).collect();
            let both = self.binary_with(&SHUFPS, inputs[0], inputs[1], selector(&gathered));
            let position = |wanted: &u8| gathered.iter().position(|from| from == wanted).unwrap_or(0) as u8;
            return self.shuffle_elements([both; 2], 4, &dwords.iter().map(position).collect::<Mask>());
        }
        for (pair, half) in picks.chunks_mut(2).zip(&mut halves) {
            *half = side(pair).map(|which| inputs[usize::from(which)]).unwrap_or_else(|| {
                let [first, second] = [pair[0], pair[1]].map(|from| inputs[usize::from(from / 4)]);
                let mixed = self.binary_with(&SHUFPS, first, second, selector(&[pair[0], ANY, pair[1], ANY]));
                pair.copy_from_slice(&[0, 2]);
                mixed
            });
        }
        self.binary_with(&SHUFPS, halves[0], halves[1], selector(&picks))
    }

    /// Takes each byte from the same place in one input or the other.
    fn blend_by_mask(&mut self, shuffle: &Shuffle) -> Input {
        let len = shuffle.bytes.len() as u8;
        let is_first: Mask = shuffle.bytes.iter().map(|&from| if from < len { 0xff } else { 0 }).collect();
        let mask = self.pattern(&is_first);
        self.blend(mask, shuffle.inputs[0], shuffle.inputs[1])
    }

    /// Gathers the bytes that each source gives, where `None` stands for zero, and joins them.
    fn gather_bytes(&mut self, sources: &[Input], bytes: &[Option<(usize, u8)>]) -> Input {
        let mut result = None;
        for (index, &source) in sources.iter().enumerate() {
            let control: Mask =
                bytes.iter().map(|from| from.filter(|from| from.0 == index).map_or(CLEAR, |from| from.1)).collect();
            if control.iter().any(|&from| from != CLEAR) {
                let control = self.pattern(&control);
                let own = self.binary(&PSHUFB, source, control);
                result = Some(result.map_or(own, |others| self.binary(&POR, others, own)));
            }
        }
        result.unwrap_or_else(|| self.repeat(0, 1))
    }

    fn by_pshufb(&mut self, shuffle: &Shuffle) -> Input {
        let end = if shuffle.has_zero { 16 } else { 32 };
        let bytes: SmallVec<_, 16> =
            shuffle.bytes.iter().map(|&from| (from < end).then_some(((from / 16).into(), from % 16))).collect();
        self.gather_bytes(&shuffle.inputs, &bytes)
    }

    /// Any shuffle of words, with SSE2.
    fn by_words(&mut self, inputs: [Input; 2], words: &[u8]) -> Input {
        // If each half of the result draws on only two doublewords of one input, those can be brought there first.
        let mut dwords: Mask = SmallVec::from_elem(ANY, 4);
        let mut place = |(&from, to): (&u8, u8)| {
            let slots = [to / 2, (to / 2) ^ 1];
            let holds = |wanted| slots.into_iter().find(|&slot| dwords[usize::from(slot)] == wanted);
            let Some(slot) = (from != ANY).then(|| holds(from / 2).or(holds(ANY))) else { return Some(ANY) };
            dwords[usize::from(slot?)] = from / 2;
            Some(slot? * 2 + from % 2)
        };
        if let Some(within) = words.iter().zip(0..).map(&mut place).collect::<Option<Mask>>() {
            let mut result = self.shuffle_elements(inputs, 4, &dwords);
            for (half, opcode) in within.chunks(4).zip([&PSHUFLW, &PSHUFHW]).filter(|(half, _)| !is_in_place(half)) {
                result = self.unary_with(opcode, result, selector(half));
            }
            return result;
        }
        // Otherwise the words come in two groups: by their input, or else by their half of it.
        let group = if inputs[0] == inputs[1] { 4 } else { 8 };
        let parts = [0, 1].map(|which| self.shuffle_elements(inputs, 2, &only(words, |from| from / group == which)));
        let blend: Mask =
            words.iter().zip(0..).map(|(&from, to)| if from == ANY { ANY } else { to + from / group * 8 }).collect();
        self.shuffle_elements(parts, 2, &blend)
    }

    /// Any shuffle, with SSE2. Bytes move with their words, and a shift then takes them from low to high or back.
    fn by_bytes_of_words(&mut self, shuffle: &Shuffle) -> Input {
        let end = if shuffle.has_zero { 16 } else { 32 };
        let (mut result, mut last): (_, Option<(Mask, Input)>) = (None, None);
        for (from_high, to_high) in [(0, 0), (1, 1), (0, 1), (1, 0)] {
            let word = |pair: &[u8]| {
                Some(pair[to_high]).filter(|&from| from < end && from % 2 == from_high).map_or(ANY, |from| from / 2)
            };
            let words: Mask = shuffle.bytes.chunks(2).map(word).collect();
            if words.iter().all(|&from| from == ANY) {
                continue;
            }
            let known = last.filter(|(known, _)| *known == words).map(|(_, moved)| moved);
            let moved = known.unwrap_or_else(|| self.shuffle_elements(shuffle.inputs, 2, &words));
            let is_shifted = usize::from(from_high) != to_high;
            let mut own = if is_shifted {
                self.shift_by([&PSRL[0].constant, &PSLL[0].constant][to_high], moved, 8)
            } else {
                moved
            };
            if !is_shifted || words.contains(&ANY) {
                let keep =
                    |position: usize| if position % 2 == to_high && words[position / 2] != ANY { 0xff } else { 0 };
                let kept = self.pattern(&(0..16).map(keep).collect::<Mask>());
                own = self.binary(&PAND, own, kept);
            }
            (result, last) = (Some(result.map_or(own, |others| self.binary(&POR, others, own))), Some((words, moved)));
        }
        result.unwrap_or_else(|| self.repeat(0, 1))
    }

    fn shuffle_wide(&mut self, shuffle: &Shuffle) -> Input {
        let ([first, second], bytes) = (shuffle.inputs, &shuffle.bytes);
        let within_halves =
            |vectors: &Self, inputs, bytes| Shuffle { packing: shuffle.packing, ..vectors.describe(inputs, bytes) };
        if let Some(bytes) = repeated(bytes) {
            return self.shuffle(&within_halves(self, shuffle.inputs, bytes));
        }
        let dwords = coarsen(bytes, 4);
        if let (true, Some(dwords)) = (is_in_place(bytes), &dwords) {
            let bits = dwords.iter().rev().fold(0, |bits, &from| bits << 1 | u8::from(from != ANY && from >= 8));
            return self.binary_with(&BLENDPS, first, second, bits);
        }
        if let Some(halves) = coarsen(bytes, 16) {
            return self.binary_with(&VPERM2F128, first, second, (halves[0] % 4) | (halves[1] % 4) << 4);
        }
        // The rest needs AVX2.
        if is_in_place(bytes) {
            return self.blend_by_mask(shuffle);
        }
        if shuffle.is_single() {
            if let Some(size) = [1, 2, 4, 8].into_iter().find(|&size| shuffle.is(|to| to % size)) {
                return self.broadcast(size.into(), first);
            }
            if let Some(qwords) = coarsen(bytes, 8) {
                return self.unary_with(&VPERMQ, first, selector(&qwords));
            }
            if let Some(dwords) = &dwords {
                let control = self.pattern(&dwords.iter().flat_map(|&from| [from % 8, 0, 0, 0]).collect::<Mask>());
                return self.binary(&VPERMD, control, first);
            }
        }
        // Narrowing and interleaving work within halves, if the middle quarters change places after or before.
        let exchange = |byte: u8| if byte == ANY || byte >> 3 & 1 == byte >> 4 & 1 { byte } else { byte ^ 24 };
        if let Some(bytes) = repeated(&(0..32).map(|to| bytes[usize::from(exchange(to))]).collect::<Mask>()) {
            let mixed = self.shuffle(&within_halves(self, shuffle.inputs, bytes));
            return self.unary_with(&VPERMQ, mixed, selector(&[0, 2, 1, 3]));
        }
        if let Some(bytes) = repeated(&bytes.iter().map(|&from| exchange(from)).collect::<Mask>()) {
            let first = self.unary_with(&VPERMQ, first, selector(&[0, 2, 1, 3]));
            let second =
                if shuffle.is_single() { first } else { self.unary_with(&VPERMQ, second, selector(&[0, 2, 1, 3])) };
            return self.shuffle_bytes([first, second], bytes);
        }
        if dwords.is_some() {
            let parts = [0, 1].map(|which| self.shuffle_bytes(shuffle.inputs, only(bytes, |from| from / 32 == which)));
            return self.shuffle_bytes(
                parts,
                bytes.iter().zip(0..).map(|(&from, to)| if from == ANY { ANY } else { to + from / 32 * 32 }).collect(),
            );
        }
        // `pshufb` stays within halves, so the sources are the inputs and then those with their halves exchanged.
        let end = if shuffle.has_zero { 32 } else { 64 };
        let source = |(&from, to): (&u8, u8)| {
            (from < end).then(|| (usize::from(from / 32 + (from ^ to) / 16 % 2 * 2), from % 16))
        };
        let bytes: SmallVec<_, 32> = bytes.iter().zip(0..).map(source).collect();
        let mut sources = [first, second, first, second];
        for index in (2..4).filter(|&index| bytes.iter().flatten().any(|from| from.0 == index)) {
            sources[index] = self.unary_with(&VPERMQ, sources[index], selector(&[2, 3, 0, 1]));
        }
        self.gather_bytes(&sources, &bytes)
    }
}

/// How many bytes the result starts into two joined inputs, and those inputs, if it is such a window.
fn rotation(shuffle: &Shuffle) -> Option<(u8, [Input; 2])> {
    let end = if shuffle.has_zero { 16 } else { 32 };
    let (from, to) = shuffle.bytes.iter().copied().zip(0u8..).find(|&(from, _)| from < end)?;
    let distance = Some((from + 16 - to) % 16).filter(|&distance| distance != 0)?;
    Some((distance, shuffle.ordered_for(|to| to + distance)?))
}
