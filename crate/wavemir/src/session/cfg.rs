//! The view of the control-flow graph.

use rustc_hash::FxHashMap;
use wavemir_mir::line;

use super::Session;
use crate::Error;
use crate::report::{Cfg, CfgBlock};

impl Session {
    /// The blocks of the function after a step, with their lines in its listing.
    pub fn cfg(&mut self, step: usize) -> Result<Cfg, Error> {
        let text = &self.focus(step)?.side.text;
        let (mut blocks, mut indices) = (Vec::<CfgBlock>::new(), FxHashMap::default());
        for (text, index) in text.lines().zip(0..) {
            if let Some(number) = line::block_label(text) {
                indices.insert(number, blocks.len() as u32);
                let name = text.split([' ', ':']).next().unwrap_or(text).to_owned();
                blocks.push(CfgBlock { name, start: index, end: index, successors: Vec::new() });
            }
            let Some(block) = blocks.last_mut() else { continue };
            block.end = index + 1;
            if text.trim_start().starts_with("successors:") {
                block.successors.extend(line::block_references(text));
            }
        }
        for block in &mut blocks {
            block.successors =
                block.successors.iter().filter_map(|number| indices.get(number).copied()).collect();
        }
        // A text that is compared may leave its successors for the parser to infer.
        if let Ok(shown) = self.functions(step) {
            let order: FxHashMap<_, _> = shown.function.blocks().zip(0..).collect();
            for (block, id) in blocks.iter_mut().zip(shown.function.blocks()) {
                block.successors = shown.function[id]
                    .succs()
                    .filter_map(|successor| order.get(&successor).copied())
                    .collect();
            }
        }
        Ok(Cfg { blocks })
    }
}
