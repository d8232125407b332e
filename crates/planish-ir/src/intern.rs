//! A table that gives equal things one id, and that threads may read and extend at once.
//!
//! Ids depend on the order in which threads arrive, so nothing that is output may be named or ordered by them.

use std::hash::Hash;
use std::ops::Index;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::Id;

pub struct Interner<I, T: ?Sized> {
    items: boxcar::Vec<Arc<T>>,
    ids: Mutex<FxHashMap<Arc<T>, I>>,
}

impl<I, T: ?Sized> Default for Interner<I, T> {
    fn default() -> Self {
        Self { items: boxcar::Vec::new(), ids: Mutex::default() }
    }
}

impl<I: Id, T: ?Sized + Hash + Eq + ToOwned> Interner<I, T>
where
    Arc<T>: From<T::Owned>,
{
    pub fn intern(&self, item: &T) -> I {
        let mut ids = self.ids.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&id) = ids.get(item) {
            return id;
        }
        let item = Arc::from(item.to_owned());
        let id = I::new(self.items.push(Arc::clone(&item)));
        ids.insert(item, id);
        id
    }

    /// One more than the greatest id so far.
    pub fn count(&self) -> usize {
        self.items.count()
    }
}

impl<I: Id, T: ?Sized> Index<I> for Interner<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.items[id.index()]
    }
}
