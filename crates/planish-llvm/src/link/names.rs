//! Decides which definition each name stands for, and edits the units so that they agree on it.

use planish_ir::{AddressUse, Align, Error, Linkage, Result, Symbol, SymbolKind, Visibility};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::syntax::{ConstantKind, Global, GlobalKind, MAX_NESTING, Operand, Unit};

/// Gives what the units say of each name that they share. Errors call the units `files`.
pub fn settle(files: &[&str], units: &mut [Unit]) -> Result<FxHashMap<String, Claim>> {
    let claims = gather_claims(files, units)?;
    for (index, unit) in units.iter_mut().enumerate() {
        let loses = |global: &Global| {
            let winner = || claims.get(shared_name(global)?)?.winner;
            global.is_definition() && winner().is_some_and(|(winner, _)| winner != index)
        };
        unit.displaced = (0..unit.globals.len() as u32).filter(|&at| loses(&unit.globals[at as usize])).collect();
        copy_aliased(unit);
        unit.displaced.iter().for_each(|&at| undefine(&mut unit.globals[at as usize]));
    }
    rename_locals(units);
    Ok(claims)
}

fn is_local(global: &Global) -> bool {
    global.linkage.is_some_and(Linkage::is_local) || global.name.is_empty()
}

/// The name in the object file of a global that other units can see.
fn shared_name(global: &Global) -> Option<&str> {
    Some(global.object_name()).filter(|name| !is_local(global) && !name.starts_with("llvm."))
}

fn rename_locals(units: &mut [Unit]) {
    let mut taken: FxHashSet<String> =
        units.iter().flat_map(|unit| &unit.globals).filter_map(shared_name).map(str::to_owned).collect();
    let mut count = 0;
    for global in units.iter_mut().flat_map(|unit| &mut unit.globals).filter(|global| is_local(global)) {
        let stem = Some(global.object_name()).filter(|name| !name.is_empty()).unwrap_or("__unnamed");
        let mut name = stem.to_owned();
        while !taken.insert(name.clone()) {
            count += 1;
            name = format!("{stem}.{count}");
        }
        global.name = name;
    }
}

/// How strongly a definition holds its name. Of equals, the first wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// An earlier unit has a comdat of the same name.
    Dropped,
    AvailableExternally,
    Weak,
    /// With its size.
    Common(u64),
    Strong,
}

/// What all the units say of one name.
pub struct Claim {
    /// The unit with the best definition so far.
    winner: Option<(usize, Rank)>,
    visibility: Visibility,
    address: AddressUse,
    common_align: Align,
    /// Some unit refers to it other than weakly.
    is_required: bool,
    /// Some unit's definition may not be dropped.
    is_kept: bool,
    /// Some unit may write to it.
    is_mutable: bool,
}

impl Claim {
    const NONE: Claim = Claim {
        winner: None,
        visibility: Visibility::Default,
        address: AddressUse::Insignificant,
        common_align: Align::ONE,
        is_required: false,
        is_kept: false,
        is_mutable: false,
    };

    fn note(&mut self, global: &Global, linkage: Linkage) {
        if self.visibility != Visibility::Hidden && global.visibility != Visibility::Default {
            self.visibility = global.visibility;
        }
        if (global.address as u8) < self.address as u8 {
            self.address = global.address;
        }
        if linkage == Linkage::Common {
            self.common_align = self.common_align.max(global.align.unwrap_or_default());
        }
        self.is_required |= linkage != Linkage::ExternWeak;
        self.is_kept |= global.is_definition() && !linkage.is_discardable();
        self.is_mutable |= matches!(global.kind, GlobalKind::Variable { is_constant: false, .. });
    }

    /// Changes the symbol that the winner, or else the first declaration, has become.
    pub fn apply(&self, symbol: &mut Symbol) {
        (symbol.visibility, symbol.address) = (self.visibility, self.address);
        symbol.dso_local |= symbol.is_defined() && self.visibility != Visibility::Default;
        symbol.align = symbol.align.max(self.common_align);
        symbol.linkage = match symbol.linkage {
            Linkage::ExternWeak if self.is_required => Linkage::External,
            Linkage::LinkOnce if self.is_kept => Linkage::Weak,
            Linkage::LinkOnceOdr if self.is_kept => Linkage::WeakOdr,
            linkage => linkage,
        };
        if let (SymbolKind::Variable(variable), None) = (&mut symbol.kind, self.winner) {
            variable.is_constant &= !self.is_mutable;
        }
    }
}

fn gather_claims(files: &[&str], units: &[Unit]) -> Result<FxHashMap<String, Claim>> {
    let (mut claims, mut comdat_owners) = (FxHashMap::<String, Claim>::default(), FxHashMap::default());
    for (index, unit) in units.iter().enumerate() {
        for global in &unit.globals {
            let (Some(name), Some(linkage)) = (shared_name(global), global.linkage) else { continue };
            let claim = claims.entry(name.to_owned()).or_insert(Claim::NONE);
            claim.note(global, linkage);
            if !global.is_definition() {
                continue;
            }
            // An alias is in the comdat of its target.
            let object = aliased(unit, global).map_or(global, |target| &unit.globals[target as usize]);
            let comdat = object.comdat.and_then(|comdat| unit.comdats.get(comdat as usize));
            let comdat = comdat.filter(|comdat| comdat.deduplicate);
            let is_dropped = comdat.is_some_and(|comdat| *comdat_owners.entry(&comdat.name).or_insert(index) != index);
            let rank = match linkage {
                _ if is_dropped => Rank::Dropped,
                Linkage::AvailableExternally => Rank::AvailableExternally,
                Linkage::Common => Rank::Common(unit.types[global.ty].size),
                Linkage::External => Rank::Strong,
                _ => Rank::Weak,
            };
            match claim.winner {
                Some((other, Rank::Strong)) if rank == Rank::Strong => {
                    let error = Error::new(format_args!("`{name}` is already defined in `{}`", files[other]));
                    return Err(error.in_file(files[index]));
                }
                Some((_, best)) if best >= rank => {}
                _ => claim.winner = Some((index, rank)),
            }
        }
    }
    Ok(claims)
}

/// The global that an alias points into, or that is an ifunc's resolver.
fn aliased(unit: &Unit, global: &Global) -> Option<u32> {
    let (GlobalKind::Alias(start) | GlobalKind::IFunc(start)) = global.kind else { return None };
    let kind_of = |operand: Operand| unit.constants.get(operand.0 as usize).map(|constant| &constant.kind);
    let chain = std::iter::successors(kind_of(start), |kind| match kind {
        ConstantKind::Same(other) => kind_of(*other),
        ConstantKind::Expression(expression) => kind_of(*expression.1.first()?),
        _ => None,
    });
    match chain.take(MAX_NESTING as usize).last()? {
        ConstantKind::Global(target) => Some(*target),
        _ => None,
    }
}

/// An alias stands for its own unit's definition even if that has lost its name. So that lives on in a local copy.
fn copy_aliased(unit: &mut Unit) {
    let is_displaced = |unit: &Unit, global: u32| unit.displaced.binary_search(&global).is_ok();
    // This reaches the copies too, which may be aliases themselves.
    let mut next = 0;
    while let Some(global) = unit.globals.get(next as usize) {
        if let Some(target) = aliased(unit, global)
            && !is_displaced(unit, next)
            && is_displaced(unit, target)
            && !unit.copies.contains_key(&target)
        {
            let original = unit.globals[target as usize].clone();
            let (linkage, visibility) = (Some(Linkage::Internal), Visibility::Default);
            unit.copies.insert(target, unit.globals.len() as u32);
            unit.globals.push(Global { linkage, visibility, comdat: None, ..original });
        }
        next += 1;
    }
}

fn undefine(global: &mut Global) {
    (global.linkage, global.comdat, global.debug, global.refusal) = (Some(Linkage::External), None, Vec::new(), None);
    match &mut global.kind {
        GlobalKind::Function(header) => (header.body, header.personality) = (None, None),
        kind => *kind = GlobalKind::Variable { is_constant: false, externally_initialized: false, initializer: None },
    }
}
