//! The intrinsics that load and store some lanes of a vector.

use super::{Machine, Step, undefined, unsupported};
use crate::eval::{Datum, Lane};

impl Machine<'_> {
    /// `name` is what follows `llvm.masked.`. Before LLVM 22, an alignment comes before the mask.
    pub(super) fn masked_access(&mut self, name: &str, arguments: &[Datum]) -> Step<Vec<Datum>> {
        let kind = name.split('.').next().unwrap_or(name);
        let (is_load, places, mask, mut vector) = match (kind, arguments) {
            ("load" | "gather" | "expandload", [places, .., mask, inactive]) => (true, places, mask, inactive.clone()),
            ("store" | "scatter" | "compressstore", [vector, places, .., mask]) => {
                (false, places, mask, vector.clone())
            }
            _ => return Err(unsupported(format_args!("a call to `llvm.masked.{name}`"))),
        };
        if mask.has_poison() {
            return Err(undefined("the mask of an access is poison"));
        }
        let (ty, is_packed) = (vector.ty.lane(), matches!(kind, "expandload" | "compressstore"));
        let active = vector.lanes.iter_mut().zip(&mask.lanes).enumerate().filter(|(_, it)| *it.1 != Lane::Word(0));
        for (count, (position, (lane, _))) in active.enumerate() {
            let (start, index) = match places.ty.is_vector() {
                true => (places.lanes.get(position), 0),
                false => (places.lanes.first(), if is_packed { count } else { position }),
            };
            let start = start.and_then(Lane::word).ok_or_else(|| undefined("an address is poison"))?;
            let address = start.wrapping_add(index as u64 * u64::from(ty.bytes()));
            match is_load {
                true => *lane = self.memory.load(ty, address)?.lanes.remove(0),
                false => self.memory.store(address, &Datum::splat(ty, lane.clone()))?,
            }
        }
        Ok(is_load.then_some(vector).into_iter().collect())
    }
}
