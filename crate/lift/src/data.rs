//! Names for the places that code refers to, and the IR variables that hold their bytes.

use std::fmt::Write;
use std::ops::Range;

use object::elf::{SHF_WRITE, SHN_COMMON, STB_LOCAL};
use rustc_hash::{FxHashMap, FxHashSet};
use wavemir_mc::elf::{
    Image, Location, R_AMDGPU_ABS64, R_AMDGPU_REL64, SHN_AMDGPU_LDS, Symbol, Target,
};
use wavemir_mc::{CounterSum, Decoded, descriptor};

/// A name and a distance from it.
pub(crate) type Near = (String, i64);

pub(crate) struct Data<'a> {
    image: &'a Image,
    symbols: FxHashMap<&'a str, &'a Symbol>,
    /// By section: where each variable starts. It reaches to the next.
    variables: Vec<Vec<(u64, Option<&'a Symbol>)>>,
    /// By section and offset.
    pub functions: FxHashMap<(usize, u64), String>,
    /// The variables that were asked for, by section and place in it, and the other names.
    wanted: Vec<(usize, usize)>,
    externals: Vec<String>,
    seen: FxHashSet<String>,
    pub called: FxHashSet<String>,
}

impl<'a> Data<'a> {
    /// A symbol with a size is a variable of its own. Labels without one share theirs, since code
    /// may go from one to the next.
    pub fn new(image: &'a Image, by_section: &[Vec<&'a Symbol>]) -> Self {
        let variables = |symbols: &Vec<&'a Symbol>| {
            let (mut starts, mut end, mut is_open) = (vec![(0, None)], 0, false);
            for &symbol in symbols {
                if symbol.address >= end && (symbol.size > 0 || !is_open) {
                    starts.push((symbol.address, Some(symbol)));
                    (end, is_open) = (symbol.address.saturating_add(symbol.size), symbol.size == 0);
                }
            }
            starts
        };
        Self {
            image,
            symbols: image.symbols.iter().map(|symbol| (&*symbol.name, symbol)).collect(),
            variables: by_section.iter().map(variables).collect(),
            functions: FxHashMap::default(),
            wanted: Vec::new(),
            externals: Vec::new(),
            seen: FxHashSet::default(),
            called: FxHashSet::default(),
        }
    }

    pub fn symbol(&self, name: &str) -> Option<&'a Symbol> {
        self.symbols.get(name).copied()
    }

    /// The section and the offset of a relocation's target, unless that is in another file.
    pub fn place_of(&self, target: &Target) -> Option<(usize, u64)> {
        match target {
            Target::Section(section) => Some((*section, 0)),
            Target::Symbol(name) => match self.symbol(name)? {
                &Symbol { location: Location::Section(section), address, .. } => {
                    Some((section, address))
                }
                _ => None,
            },
        }
    }

    /// The section and the offset that a sum in this code comes to, unless that is in another file.
    pub fn place_of_sum(
        &self,
        section: usize,
        code: &[Decoded],
        sum: &CounterSum,
    ) -> Option<(usize, u64)> {
        let (filled, low) = (&self.image.sections[section], &code[sum.halves[0]]);
        let Some(one) = filled.relocations_in(low.offset..low.end()).first() else {
            return (sum.target < filled.size).then_some((section, sum.target));
        };
        let (section, offset) = self.place_of(&one.target)?;
        Some((section, offset.wrapping_add_signed(one.addend.wrapping_sub(sum.bias(code)))))
    }

    pub fn name_of(&mut self, target: &Target) -> Near {
        match (self.place_of(target), target) {
            (None, Target::Symbol(name)) => {
                self.externals.extend(self.seen.insert(name.clone()).then(|| name.clone()));
                (name.clone(), 0)
            }
            (place, _) => self.name_at(place.unwrap_or_default()),
        }
    }

    pub fn name_at(&mut self, (section, offset): (usize, u64)) -> Near {
        if let Some(name) = self.functions.get(&(section, offset)) {
            return (name.clone(), 0);
        }
        let starts = &self.variables[section];
        let nth = starts.partition_point(|start| start.0 <= offset) - 1;
        let (name, distance) = (self.variable_name(section, nth), offset - starts[nth].0);
        self.wanted.extend(self.seen.insert(name.clone()).then_some((section, nth)));
        (name, distance as i64)
    }

    fn variable_name(&self, section: usize, nth: usize) -> String {
        match self.variables[section][nth] {
            (start, Some(symbol)) if !self.functions.contains_key(&(section, start)) => {
                symbol.name.clone()
            }
            _ => format!("data {section}.{nth}"),
        }
    }

    /// Declares all that was named, and all that those variables point to.
    pub fn write_ir(&mut self, out: &mut String) {
        while let Some((section, nth)) = self.wanted.pop() {
            self.write_named(out, section, nth);
        }
        for name in &self.externals {
            let (global, symbol) = (ir_name(name), self.symbol(name));
            let _ = match symbol.map(|it| (it.location, it.size)) {
                _ if self.called.contains(name) => writeln!(out, "declare void {global}()"),
                Some((Location::Special(SHN_AMDGPU_LDS), size)) => {
                    writeln!(out, "{global} = addrspace(3) global [{size} x i8] poison")
                }
                Some((Location::Special(SHN_COMMON), size)) => {
                    writeln!(out, "{global} = addrspace(1) global [{size} x i8] zeroinitializer")
                }
                _ => writeln!(out, "{global} = external addrspace(1) global [0 x i8]"),
            };
        }
    }

    /// Constants are aliases into their whole section, since a linked object does not say which
    /// of them an address just outside one belongs to.
    fn write_named(&mut self, out: &mut String, section: usize, nth: usize) {
        let (filled, starts) = (&self.image.sections[section], &self.variables[section]);
        let (start, symbol) = (starts[nth].0.min(filled.size), starts[nth].1);
        let end = starts.get(nth + 1).map_or(filled.size, |next| next.0.min(filled.size));
        let linkage =
            if symbol.is_none_or(|it| it.binding == STB_LOCAL) { "internal " } else { "" };
        let name = ir_name(&self.variable_name(section, nth));
        if filled.section.flags & SHF_WRITE != 0 {
            return self.write_variable(out, &name, linkage, section, start..end);
        }
        let whole = ir_name(&format!("data {section}"));
        let pointer = "ptr addrspace(1)";
        let _ = writeln!(
            out,
            "{name} = {linkage}alias i8, getelementptr (i8, {pointer} {whole}, i64 {start})"
        );
        if self.seen.insert(whole.clone()) {
            self.write_variable(out, &whole, "internal ", section, 0..filled.size);
        }
    }

    fn write_variable(
        &mut self,
        out: &mut String,
        name: &str,
        linkage: &str,
        section: usize,
        range: Range<u64>,
    ) {
        let filled = &self.image.sections[section];
        let bytes = |from: u64, to: u64| {
            let stored = filled.bytes.get(from as usize..to as usize);
            let value = stored.map_or("zeroinitializer".into(), |it| format!("c{}", ir_string(it)));
            (format!("[{} x i8]", to - from), value)
        };
        let kind = if filled.section.flags & SHF_WRITE == 0 { "constant" } else { "global" };
        let (mut members, mut done) = (Vec::new(), range.start);
        for one in filled.relocations_in(range.clone()) {
            // Only the hardware follows a descriptor to its kernel.
            if one.kind == R_AMDGPU_REL64
                && one.address % descriptor::SIZE as u64 == descriptor::ENTRY_OFFSET
            {
                continue;
            } else if one.kind != R_AMDGPU_ABS64
                || one.address < done
                || one.address + 8 > range.end
            {
                // Only the linker knows these bytes.
                let size = range.end - range.start;
                let _ = writeln!(out, "{name} = external addrspace(1) {kind} [{size} x i8]");
                return;
            }
            let (target, distance) = self.name_of(&one.target);
            let is_function = self.called.contains(&target)
                || self.place_of(&one.target).is_some_and(|it| self.functions.contains_key(&it));
            let pointer = if is_function { "ptr" } else { "ptr addrspace(1)" };
            let (target, offset) = (ir_name(&target), distance.wrapping_add(one.addend));
            members.push(bytes(done, one.address));
            members.push((
                pointer.into(),
                format!("getelementptr (i8, {pointer} {target}, i64 {offset})"),
            ));
            done = one.address + 8;
        }
        members.push(bytes(done, range.end));
        let types: Vec<_> = members.iter().map(|(ty, _)| ty.as_str()).collect();
        let values: Vec<_> = members.iter().map(|(ty, value)| format!("{ty} {value}")).collect();
        let (types, values) = (types.join(", "), values.join(", "));
        let alignment = 1u64 << (range.start | filled.alignment.max(1)).trailing_zeros().min(12);
        let _ = writeln!(
            out,
            "{name} = {linkage}addrspace(1) {kind} <{{ {types} }}> <{{ {values} }}>, align {alignment}"
        );
    }
}

pub(crate) fn ir_name(name: &str) -> String {
    format!("@{}", ir_string(name.as_bytes()))
}

fn ir_string(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b'"' | b'\\' | ..b' ' | 0x7f.. => _ = write!(text, "\\{byte:02X}"),
            _ => text.push(byte.into()),
        }
    }
    text + "\""
}
