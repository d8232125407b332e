//! Source locations.
//!
//! Debug information lives in side tables and never in instructions, so it cannot change the code.

use crate::{IdVec, define_id};

define_id!(
    /// An index into a function's own table of locations.
    pub Loc, "loc"
);
define_id!(
    /// A subprogram or lexical block in the module's debug information.
    pub ScopeId, "scope"
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub line: u32,
    pub column: u32,
    pub scope: ScopeId,
    /// The call that this was inlined at, or `Loc::NONE`.
    pub inlined_at: Loc,
}

/// The debug information of one body. A copy of the function takes it over unchanged.
#[derive(Clone, Debug, Default)]
pub struct FunctionDebug {
    pub locations: IdVec<Loc, Location>,
}

impl FunctionDebug {
    pub fn clear(&mut self) {
        self.locations.raw().clear();
    }

    /// Takes in the tables of a callee that is inlined at `call`. Returns what gives each of its locations here.
    pub fn inline(&mut self, callee: &FunctionDebug, call: Loc) -> impl Fn(Loc) -> Loc + Copy + use<> {
        let base = self.locations.len() as u32;
        let translate = move |loc: Loc| loc.some().and(call.some()).map_or(call, |_| Loc(loc.0 + base));
        if call != Loc::NONE {
            let inlined = |location: &Location| Location { inlined_at: translate(location.inlined_at), ..*location };
            self.locations.raw().extend(callee.locations.iter().map(inlined));
        }
        translate
    }
}

/// The debug information that functions share.
#[derive(Default)]
pub struct ModuleDebug {}
