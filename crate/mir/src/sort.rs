//! Sorting that costs the wasm one copy of the code, where the standard sorts cost one a call site.

pub trait Sort<T> {
    /// As `sort_unstable`.
    fn put_in_order(&mut self)
    where
        T: Ord;

    /// As `sort_by_key`: equal items keep their order.
    fn order_by<K: Ord>(&mut self, key: impl Fn(&T) -> K);
}

#[cfg(not(target_arch = "wasm32"))]
impl<T> Sort<T> for [T] {
    fn put_in_order(&mut self)
    where
        T: Ord,
    {
        self.sort_unstable();
    }

    fn order_by<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.sort_by_key(key);
    }
}

#[cfg(target_arch = "wasm32")]
impl<T> Sort<T> for [T] {
    fn put_in_order(&mut self)
    where
        T: Ord,
    {
        for (a, b) in swaps(self.len(), &|a, b| self[a].cmp(&self[b])) {
            self.swap(a, b);
        }
    }

    fn order_by<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        for (a, b) in swaps(self.len(), &|a, b| key(&self[a]).cmp(&key(&self[b]))) {
            self.swap(a, b);
        }
    }
}

/// The swaps that sort `count` items, given how those at two indices compare.
#[cfg(any(target_arch = "wasm32", test))]
#[inline(never)]
fn swaps(
    count: usize,
    compare: &dyn Fn(usize, usize) -> std::cmp::Ordering,
) -> Vec<(usize, usize)> {
    let mut swaps = Vec::new();
    if (1..count).all(|index| compare(index - 1, index).is_le()) {
        return swaps;
    }
    let mut sources: Vec<_> = (0..count).collect();
    sources.sort_unstable_by(|&a, &b| compare(a, b).then(a.cmp(&b)));
    for start in 0..count {
        let mut place = start;
        while let source = std::mem::replace(&mut sources[place], start)
            && source > start
        {
            swaps.push((place, source));
            place = source;
        }
    }
    swaps
}

#[cfg(test)]
mod tests {
    #[test]
    fn swaps_give_the_stable_order() {
        for count in 0..60usize {
            let mut items: Vec<_> =
                (0..count).map(|index| (index * index * 7 % 11, index)).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.0);
            for (a, b) in super::swaps(count, &|a, b| items[a].0.cmp(&items[b].0)) {
                items.swap(a, b);
            }
            assert_eq!(items, expected);
        }
    }
}
