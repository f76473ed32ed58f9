//! Keeps one copy of equal lists. Most forms have the operands of many others, and sharing them
//! lets a whole instruction set stay in the processor's cache.

use std::borrow::Cow;
use std::hash::Hash;
use std::sync::Mutex;

use rustc_hash::{FxBuildHasher, FxHashSet};

pub struct Pool<T: 'static>(Mutex<FxHashSet<&'static [T]>>);

impl<T: Clone + Eq + Hash> Pool<T> {
    pub const fn new() -> Pool<T> {
        Pool(Mutex::new(FxHashSet::with_hasher(FxBuildHasher)))
    }

    pub fn share(&self, list: Cow<'static, [T]>) -> Cow<'static, [T]> {
        let mut lists = self.0.lock().expect("the forms build");
        Cow::Borrowed(lists.get(&*list).copied().unwrap_or_else(|| {
            let shared = &*Box::leak(list.into_owned().into_boxed_slice());
            lists.insert(shared);
            shared
        }))
    }
}
