//! Where each stack object lies, in bytes of one lane from the frame's base.
//!
//! Objects go in order of creation, so an offset never changes when more are added.

use wavemir_mir::header::{FrameObject, ObjectKind, StackId};
use wavemir_mir::{FrameIndex, Function, SideTable};

/// The largest offset that a buffer instruction holds.
pub const REACH: i64 = 4095;

pub struct Layout {
    offsets: SideTable<FrameIndex, i64>,
    pub size: u64,
    pub alignment: u64,
}

impl Layout {
    pub fn of(f: &Function) -> Self {
        let mut layout = Self { offsets: SideTable::default(), size: 0, alignment: 4 };
        for object in f.frame.objects().filter(|&object| f.frame.is_fixed(object)) {
            layout.offsets[object] = f.frame[object].offset;
            layout.size =
                layout.size.max(f.frame[object].size.saturating_add_signed(f.frame[object].offset));
        }
        for object in f.frame.objects().filter(|&object| {
            !f.frame.is_fixed(object) && f.frame[object].stack == StackId::Default
        }) {
            layout.place(object, &f.frame[object]);
        }
        layout
    }

    fn place(&mut self, index: FrameIndex, object: &FrameObject) {
        // Far beyond any stack, and far from overflow. Lowering refuses it.
        const ABSURD: u64 = 1 << 40;
        let offset = self.size.min(ABSURD).next_multiple_of(object.alignment.into());
        self.offsets[index] = offset as i64;
        self.size = offset + object.size.min(ABSURD);
        self.alignment = self.alignment.max(object.alignment.into());
    }

    /// A new slot for one dword.
    pub fn add_slot(&mut self, f: &mut Function) -> FrameIndex {
        let slot = f.frame.add(
            FrameObject {
                kind: ObjectKind::SpillSlot,
                size: 4,
                alignment: 4,
                ..FrameObject::default()
            },
            false,
        );
        self.place(slot, &f.frame[slot]);
        slot
    }

    pub fn offset(&self, object: FrameIndex) -> i64 {
        self.offsets[object]
    }

    /// Whether an access this far into the object needs no address register.
    pub fn is_in_reach(&self, object: FrameIndex, offset: i64) -> bool {
        (0..=REACH).contains(&self.offset(object).saturating_add(offset))
    }
}
