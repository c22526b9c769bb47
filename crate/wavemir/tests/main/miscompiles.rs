//! Small random functions, aimed at the optimising passes, must compute the same after each pass.
//!
//! They are put together from `snippets/`, where `;` parts instructions and `[a|b]` is a choice.
//! `{v}` reads a VGPR, `{v=}` writes one, and `{v!}` is the one written last. `s` is an SGPR, `p` and
//! `w` are pairs of each, `m` is a lane mask, and `{k}` is a constant. `=` after a physical register
//! marks a write.

use std::collections::{BTreeMap, BTreeSet};

use wavemir::report::{Severity, StepState};
use wavemir::{Options, Session};

use crate::library::options;
use crate::pipeline::seeds;
use crate::programs::Random;

const CONSTANTS: [i32; 14] = [
    0,
    -1,
    1,
    7,
    65535,
    -65,
    4096,
    -4097,
    40000,
    -40000,
    0x0001_0001,
    0x3f80_0000,
    0x3c00_0000,
    i32::MIN,
];

#[derive(Clone)]
struct Writer {
    is_ssa: bool,
    /// The registers that can be read, by kind, with the latest written last.
    pools: BTreeMap<char, Vec<String>>,
    lines: Vec<String>,
    count: usize,
    block: usize,
}

impl Writer {
    fn new(is_ssa: bool) -> Self {
        Self { is_ssa, pools: BTreeMap::new(), lines: Vec::new(), count: 0, block: 0 }
    }

    fn write(&mut self, random: &mut Random, snippet: &str) {
        let mut snippet = snippet.to_owned();
        while let Some((start, end)) = snippet.find('[').zip(snippet.find(']')) {
            let choice = random.pick(&snippet[start + 1..end].split('|').collect::<Vec<_>>());
            snippet = [&snippet[..start], choice, &snippet[end + 1..]].concat();
        }
        for inst in snippet.split("; ") {
            let (mut line, mut written) = (inst.to_owned(), Vec::new());
            while let Some((start, end)) = line.find('{').zip(line.find('}')) {
                let filling = self.fill(random, &line[start + 1..end], &mut written);
                line.replace_range(start..=end, &filling);
            }
            for (kind, register) in written {
                let pool = self.pools.entry(kind).or_default();
                pool.retain(|other| *other != register);
                pool.push(register);
            }
            self.lines.push(line);
        }
    }

    fn fill(
        &mut self,
        random: &mut Random,
        blank: &str,
        written: &mut Vec<(char, String)>,
    ) -> String {
        let kind = blank.chars().next().unwrap();
        let pool = self.pools.get(&kind).map_or(&[][..], Vec::as_slice);
        match &blank[1..] {
            _ if kind == 'k' => random.pick(&CONSTANTS).to_string(),
            "=" if self.is_ssa => {
                let classes =
                    ["vgpr_32", "sreg_32_xm0", "vreg_64_align2", "sreg_64", "sreg_64_xexec"];
                self.count += 1;
                written.push((kind, format!("%{}", self.count)));
                format!("%{}:{}", self.count, classes["vspwm".find(kind).unwrap()])
            }
            "=" => {
                written.push((kind, random.pick(pool)));
                format!("{}=", written[written.len() - 1].1)
            }
            "!" => {
                let own = written.iter().find(|it| it.0 == kind && !self.is_ssa);
                own.map_or(&pool[pool.len() - 1], |own| &own.1).clone()
            }
            // Recent values are likelier, so that operands repeat and chains form.
            _ => {
                let reach = random.pick(&[2, 4, pool.len()]);
                random.pick(&pool[pool.len().saturating_sub(reach)..])
            }
        }
    }

    fn write_some(&mut self, random: &mut Random, snippets: &[&str], most: usize) {
        for _ in 0..=random.below(most) {
            let snippet = random.pick(snippets);
            self.write(random, snippet);
        }
    }

    fn branch(&mut self, random: &mut Random, snippets: &[&str]) {
        let (head, body, join) = (self.block, self.block + 1, self.block + 2);
        let effects = "implicit-def dead $exec, implicit-def dead $scc, implicit $exec";
        let saved = format!("%saved{head}");
        self.write(random, &format!("{saved}:sreg_64 = SI_IF {{m}}, %bb.{join}, {effects}; S_BRANCH %bb.{body}; bb.{body}:"));
        let outside = self.pools.clone();
        self.write_some(random, snippets, 3);
        let inner =
            std::mem::replace(&mut self.pools, outside).remove(&'v').unwrap().pop().unwrap();
        self.write(random, &format!("bb.{join}:; {{v=}} = PHI {{v}}, %bb.{head}, {inner}, %bb.{body}; SI_END_CF {saved}, {effects}"));
        self.block = join;
    }

    /// Lanes leave at different counts, and every value of the body is still there afterwards.
    fn repeat(&mut self, random: &mut Random, snippets: &[&str]) {
        let (head, body, exit) = (self.block, self.block + 1, self.block + 2);
        let effects = "implicit-def dead $exec, implicit-def dead $scc, implicit $exec";
        self.write(random, &format!(
            "%turns{head}:vgpr_32 = V_AND_B32_e32 3, %1, implicit $exec; %none{head}:sreg_64 = S_MOV_B64 0; \
             %zero{head}:sreg_32_xm0 = S_MOV_B32 0; bb.{body}:; \
             %gone{head}:sreg_64 = PHI %none{head}, %bb.{head}, %left{head}, %bb.{body}; \
             {{s=}} = PHI %zero{head}, %bb.{head}, %count{head}, %bb.{body}; \
             %count{head}:sreg_32_xm0 = S_ADD_I32 {{s!}}, 1, implicit-def dead $scc; \
             {{v=}} = COPY {{s!}}"
        ));
        self.write_some(random, snippets, 4);
        self.write(random, &format!(
            "%done{head}:sreg_64 = V_CMP_GT_U32_e64 %count{head}, %turns{head}, implicit $exec; \
             %left{head}:sreg_64 = SI_IF_BREAK %done{head}, %gone{head}, implicit-def dead $scc; \
             SI_LOOP %left{head}, %bb.{body}, {effects}; S_BRANCH %bb.{exit}; bb.{exit}:; \
             SI_END_CF %left{head}, {effects}"
        ));
        self.block = exit;
    }
}

fn snippets(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.starts_with('#')).collect()
}

fn function(header: &str, live_ins: &str, lines: &[String]) -> String {
    let indented =
        |line: &String| format!("{}{line}\n", if line.starts_with("bb.") { "  " } else { "    " });
    let body: String = lines.iter().map(indented).collect();
    format!(
        "---\nname: f\ntracksRegLiveness: true\n{header}body: |\n  bb.0:\n    liveins: {live_ins}\n{body}...\n"
    )
}

fn ssa_function(random: &mut Random) -> String {
    let (snippets, mut w) = (snippets(include_str!("snippets/ssa.txt")), Writer::new(true));
    w.write(
        random,
        "{v=} = COPY $vgpr0; {v=} = COPY $vgpr1; {p=} = COPY $vgpr2_vgpr3; {s=} = COPY $sgpr4; \
         {w=} = COPY $sgpr6_sgpr7; {m=} = V_CMP_LT_U32_e64 %1, %2, implicit $exec",
    );
    for _ in 0..2 {
        w.write_some(random, &snippets, 4);
        match random.below(3) {
            0 => w.branch(random, &snippets),
            1 => w.repeat(random, &snippets),
            _ => {}
        }
    }
    w.write_some(random, &snippets, 5);
    w.write(
        random,
        "{v=} = V_CNDMASK_B32_e64 0, {v!}, 0, {v}, {m!}, implicit $exec; $vgpr0 = COPY {v!}; \
         $vgpr1 = COPY {v}; $vgpr2_vgpr3 = COPY {p!}; $vgpr4 = COPY {s!}; $vgpr5 = COPY {s}; \
         $vgpr6_vgpr7 = COPY {w!}; SI_RETURN implicit $vgpr0, implicit $vgpr1, implicit $vgpr2_vgpr3, \
         implicit $vgpr4, implicit $vgpr5, implicit $vgpr6_vgpr7",
    );
    // Output modifiers work only in this mode.
    let fast = "machineFunctionInfo:\n  mode: { ieee: false, fp32-input-denormals: false, fp32-output-denormals: false }\n";
    function(
        random.pick(&["", fast]),
        "$vgpr0, $vgpr1, $vgpr2_vgpr3, $sgpr4, $sgpr6_sgpr7",
        &w.lines,
    )
}

fn allocated_function(random: &mut Random) -> String {
    let all = snippets(include_str!("snippets/allocated.txt"));
    let (ends, snippets): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.starts_with("END "));
    let mut w = Writer::new(false);
    let pools = [
        ('v', "$vgpr0 $vgpr1 $vgpr2 $vgpr3"),
        ('p', "$vgpr0_vgpr1 $vgpr2_vgpr3"),
        ('s', "$sgpr4 $sgpr5 $sgpr6"),
        ('w', "$sgpr4_sgpr5 $sgpr6_sgpr7 $sgpr10_sgpr11"),
    ];
    w.pools.extend(pools.map(|(kind, all)| (kind, all.split(' ').map(String::from).collect())));
    w.write(random, "$sgpr12_sgpr13= = S_MOV_B64 $exec; $sgpr8_sgpr9= = S_MOV_B64 0; S_CMP_LT_U32 {s}, {s}, implicit-def $scc=");
    w.write_some(random, &snippets, 4);
    let end = random.pick(&ends);
    w.write(random, &end["END ".len()..]);
    w.lines.push("bb.1:".into());
    // As in LLVM, code that a branch on EXEC skips must do no harm if it runs without lanes.
    let is_vector = |snippet: &&str| snippet.starts_with("{v=} =") || snippet.starts_with("{p=} =");
    w.write_some(random, &Vec::from_iter(snippets.into_iter().filter(is_vector)), 2);
    w.write(
        random,
        "bb.2:; $sgpr14_sgpr15= = S_MOV_B64 $exec; $exec= = S_MOV_B64 $sgpr12_sgpr13; \
         SI_RETURN implicit $vgpr0, implicit $vgpr1, implicit {v}, implicit {s}, implicit $sgpr14_sgpr15, \
         implicit [{s}|{w}|$vcc|$sgpr8_sgpr9]",
    );
    let lines = with_liveness(random, w.lines);
    function(
        "",
        "$vgpr0, $vgpr1, $vgpr2, $vgpr3, $sgpr4, $sgpr5, $sgpr6, $sgpr7, $sgpr10, $sgpr11, $vcc",
        &lines,
    )
}

/// In SSA form: selections of bytes, moves between lanes, and accesses to one buffer and to LDS.
fn merging_function(random: &mut Random) -> String {
    let (snippets, mut w) = (snippets(include_str!("snippets/merging.txt")), Writer::new(true));
    w.write(
        random,
        "{v=} = COPY $vgpr0; {v=} = COPY $vgpr1; {p=} = COPY $vgpr2_vgpr3; {s=} = COPY $sgpr4; \
         {m=} = V_CMP_LT_U32_e64 %1, %2, implicit $exec; %base:sreg_64_xexec_xnull = COPY $sgpr6_sgpr7; \
         %lane:vgpr_32 = V_MBCNT_LO_U32_B32_e64 -1, 0, implicit $exec; \
         %id:vgpr_32 = V_MBCNT_HI_U32_B32_e64 -1, %lane, implicit $exec; \
         %at:vgpr_32 = V_LSHLREV_B32_e64 5, %id, implicit $exec",
    );
    w.write_some(random, &snippets, 10);
    w.write(
        random,
        "$vgpr0 = COPY {v!}; $vgpr1 = COPY {v}; $vgpr2 = COPY {v}; $vgpr3 = COPY {s!}; \
         SI_RETURN implicit $vgpr0, implicit $vgpr1, implicit $vgpr2, implicit $vgpr3",
    );
    function("", "$vgpr0, $vgpr1, $vgpr2_vgpr3, $sgpr4, $sgpr6_sgpr7", &w.lines)
}

/// Allocated blocks that are much alike, with branches forward and loops that count their trips.
fn branching_function(random: &mut Random, changes_exec: bool) -> String {
    const LIVE: &str = "$vgpr0, $vgpr1, $vgpr2, $sgpr4, $sgpr5, $sgpr6_sgpr7";
    const CODE: [&str; 14] = [
        "$sgpr4 = S_MOV_B32 5",
        "$sgpr9 = S_MOV_B32 77; $vgpr0 = V_XOR_B32_e32 killed $sgpr9, $vgpr0, implicit $exec",
        "$vgpr9 = V_MOV_B32_e32 9, implicit $exec; $vgpr1 = V_ADD_U32_e32 killed $vgpr9, $vgpr1, implicit $exec",
        "$sgpr5 = S_ADD_I32 $sgpr5, $sgpr4, implicit-def dead $scc",
        "renamable $sgpr4 = COPY renamable $sgpr5",
        "renamable $vgpr0 = COPY renamable $vgpr1",
        "renamable $vgpr1 = COPY renamable $vgpr0",
        "renamable $vgpr2 = COPY renamable $sgpr4",
        "renamable $vgpr2 = V_SUB_U32_e32 renamable $vgpr0, renamable $vgpr2, implicit $exec",
        "renamable $vgpr8 = V_NOT_B32_e32 $vgpr2, implicit $exec; renamable $vgpr1 = COPY killed renamable $vgpr8",
        "$exec = S_AND_B64 $exec, $sgpr6_sgpr7, implicit-def dead $scc",
        "$exec = S_MOV_B64 $sgpr12_sgpr13",
        "$m0 = S_MOV_B32 3",
        "$sgpr5 = S_XOR_B32 $m0, $sgpr5, implicit-def dead $scc",
    ];
    let all =
        Vec::from_iter(CODE.into_iter().filter(|it| changes_exec || !it.starts_with("$exec")));
    let code = Vec::from_iter((0..3 + random.below(5)).map(|_| random.pick(&all)));
    let (last, mut w) = (3 + random.below(6), Writer::new(false));
    w.write(random, "$sgpr12_sgpr13 = S_MOV_B64 $exec; $sgpr10 = S_MOV_B32 0; $m0 = S_MOV_B32 1");
    for block in 1..=last {
        w.lines
            .extend([format!("bb.{block}:"), format!("liveins: {LIVE}, $sgpr10, $sgpr12_sgpr13")]);
        if random.below(5) > 0 {
            w.write_some(random, &code, 3);
        }
        let [later, further] = [(); 2].map(|()| (block + 1 + random.below(3)).min(last));
        let test = format!(
            "S_BITCMP1_B32 $sgpr5, [0|1|2], implicit-def $scc; S_CBRANCH_SCC[0|1] %bb.{later}, implicit $scc"
        );
        let end = match random.below(6) {
            _ if block == last => format!(
                "$exec = S_MOV_B64 $sgpr12_sgpr13; SI_RETURN implicit {}",
                LIVE.replace(", ", ", implicit ")
            ),
            0 => continue,
            1 => format!("S_BRANCH %bb.{later}"),
            2 => format!("{test}; S_BRANCH %bb.{further}"),
            3 => test,
            _ => format!(
                "$sgpr10 = S_ADD_I32 $sgpr10, 1, implicit-def dead $scc; S_CMP_LT_U32 $sgpr10, 5, implicit-def $scc; \
                 S_CBRANCH_SCC1 %bb.{}, implicit $scc",
                1 + random.below(block)
            ),
        };
        w.write(random, &end);
    }
    function("", LIVE, &w.lines)
}

/// Where each block leads. Only a block's first edge may go back, and the last block has none.
fn random_edges(random: &mut Random) -> Vec<Vec<usize>> {
    let last = 4 + random.below(7);
    let mut edges = Vec::new();
    for block in 0..last {
        let [later, further] = [(); 2].map(|()| (block + 1 + random.below(4)).min(last));
        let mut own = match random.below(6) {
            0 if block > 0 => vec![1 + random.below(block), later],
            0..3 => vec![further, later],
            _ => vec![later],
        };
        own.dedup();
        edges.push(own);
    }
    edges.push(Vec::new());
    edges
}

/// The blocks that the entry reaches without passing through `avoided`.
fn reached(edges: &[Vec<usize>], avoided: Option<usize>) -> BTreeSet<usize> {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![0]);
    while let Some(block) = pending.pop() {
        if Some(block) != avoided && seen.insert(block) {
            pending.extend(&edges[block]);
        }
    }
    seen
}

/// In SSA form: short blocks with PHIs, in any layout, whose values are read far below. M0 counts trips.
fn jumping_function(random: &mut Random) -> String {
    const CODE: [&str; 7] = [
        "{v=} = V_SUB_U32_e32 {v}, {v}, implicit $exec",
        "{v=} = V_XOR_B32_e32 {s}, {v}, implicit $exec",
        "{v=} = V_NOT_B32_e32 {p}.sub[0|1], implicit $exec",
        "{p=} = REG_SEQUENCE {v}, %subreg.sub0, {v}, %subreg.sub1",
        "{s=} = S_ADD_I32 {s}, {k}, implicit-def dead $scc",
        "{s=} = S_MUL_I32 {s}, {s}",
        "{v=} = COPY {s}",
    ];
    let (edges, mut w) = (random_edges(random), Writer::new(true));
    let blocks = reached(&edges, None);
    let (mut pools, mut bodies) = (BTreeMap::new(), BTreeMap::new());
    for &block in &blocks {
        let mut above = blocks.range(..block).rev();
        match above.find(|&&it| !reached(&edges, Some(it)).contains(&block)) {
            Some(dominator) => w.pools.clone_from(&pools[dominator]),
            None => w.write(random, "{v=} = COPY $vgpr0; {v=} = COPY $vgpr1; {p=} = COPY $vgpr2_vgpr3; {s=} = COPY $sgpr4; $m0 = S_MOV_B32 0"),
        }
        for _ in 0..random.below(3).min(block) {
            w.write(random, "[{v=}|{v=}|{s=}|{p=}] = PHI");
        }
        if random.below(3) > 0 {
            w.write_some(random, &CODE, 2);
        }
        let end = match edges[block][..] {
            [only] => format!("S_BRANCH %bb.{only}"),
            [back, other] if back <= block => format!(
                "$m0 = S_ADD_I32 $m0, 1, implicit-def dead $scc; S_CMP_LT_U32 $m0, 4, implicit-def $scc; \
                 S_CBRANCH_SCC1 %bb.{back}, implicit $scc; S_BRANCH %bb.{other}"
            ),
            [one, other] => format!(
                "S_BITCMP1_B32 {{s}}, [0|1|2], implicit-def $scc; S_CBRANCH_SCC1 %bb.{one}, implicit $scc; S_BRANCH %bb.{other}"
            ),
            _ => "$vgpr0 = COPY {v!}; $vgpr1 = COPY {v}; $vgpr2_vgpr3 = COPY {p!}; $vgpr4 = COPY {s!}; \
                  SI_RETURN implicit $vgpr0, implicit $vgpr1, implicit $vgpr2_vgpr3, implicit $vgpr4".into(),
        };
        w.write(random, &end);
        pools.insert(block, w.pools.clone());
        bodies.insert(block, std::mem::take(&mut w.lines));
    }
    let mut layout = Vec::from_iter(blocks.iter().copied());
    layout[1..].sort_by_cached_key(|_| random.below(100));
    for block in layout {
        w.lines.extend((block > 0).then(|| format!("bb.{block}:")));
        for line in &bodies[&block] {
            let input = match line.split_once(':').map(|it| it.1) {
                Some("vgpr_32 = PHI") => "[{v}|{v}|{v!}|{p}.sub1]",
                Some("sreg_32_xm0 = PHI") => "{s}",
                Some("vreg_64_align2 = PHI") => "{p}",
                _ => {
                    w.lines.push(line.clone());
                    continue;
                }
            };
            let inputs = blocks.iter().filter(|&&from| edges[from].contains(&block)).map(|from| {
                w.pools.clone_from(&pools[from]);
                w.write(random, &format!("{input}, %bb.{from}"));
                w.lines.pop().unwrap()
            });
            let phi = format!("{line} {}", Vec::from_iter(inputs).join(", "));
            w.lines.push(phi);
        }
    }
    function("", "$vgpr0, $vgpr1, $vgpr2_vgpr3, $sgpr4", &w.lines)
}

/// Out of SSA form: a few virtual registers and their parts, written again and again, in a loop.
fn copying_function(random: &mut Random) -> String {
    let (snippets, mut w) = (snippets(include_str!("snippets/copies.txt")), Writer::new(false));
    w.write(
        random,
        "%a:vgpr_32 = COPY $vgpr0; %b:vgpr_32 = COPY $vgpr1; %c:vgpr_32 = V_MOV_B32_e32 {k}, implicit $exec; \
         %p:vreg_64_align2 = COPY $vgpr2_vgpr3; %q:vreg_64_align2 = COPY %p; \
         undef %t.sub0_sub1:vreg_128_align2 = COPY %p; %t.sub2 = COPY %a; %t.sub3 = COPY %b; \
         %s:sreg_32 = COPY $sgpr4; %r:sreg_32 = S_MOV_B32 {k}; %w:sreg_64 = COPY $sgpr6_sgpr7; \
         %x:sreg_64 = S_MOV_B64 [0|-1|7]; %turns:sreg_32 = S_MOV_B32 0",
    );
    let pools = [
        ('v', "%t.sub0 %t.sub3 %q.sub0 %q.sub1 %p.sub0 %p.sub1 %a %b %c"),
        ('p', "%t.sub0_sub1 %t.sub2_sub3 %p %q"),
        ('s', "%w.sub0 %x.sub1 %s %r"),
        ('w', "%w %x"),
    ];
    w.pools.extend(pools.map(|(kind, all)| (kind, all.split(' ').map(String::from).collect())));
    for end in [
        "bb.1:",
        "S_BITCMP1_B32 %turns, 0, implicit-def $scc; S_CBRANCH_SCC1 %bb.3, implicit $scc; bb.2:",
        "[S_BRANCH %bb.4|S_NOP 0]; bb.3:",
        "bb.4:",
        "%turns = S_ADD_I32 %turns, 1, implicit-def $scc; S_CMP_LT_U32 %turns, 3, implicit-def $scc; \
         S_CBRANCH_SCC1 %bb.1, implicit $scc; bb.5:",
        "$vgpr0 = COPY {v!}; $vgpr1 = COPY {v}; $vgpr2_vgpr3 = COPY {p}; $sgpr4 = COPY {s}; \
         SI_RETURN implicit $vgpr0, implicit $vgpr1, implicit $vgpr2_vgpr3, implicit $sgpr4",
    ] {
        w.write_some(random, &snippets, 3);
        w.write(random, end);
    }
    let lines = Vec::from_iter(w.lines.iter().map(|line| line.replace("= =", " =")));
    function("", "$vgpr0, $vgpr1, $vgpr2_vgpr3, $sgpr4, $sgpr6_sgpr7", &lines)
}

/// Adds live-ins, and most of the `killed` and `dead` flags that would be true.
fn with_liveness(random: &mut Random, lines: Vec<String>) -> Vec<String> {
    let parts = |word: &str| -> Vec<String> {
        let name = word.trim_matches(['$', '=', ',']);
        let is_tracked = word.starts_with('$') && !["exec", "mode"].contains(&name);
        name.split('_').filter(|_| is_tracked).map(|part| format!("${part}")).collect()
    };
    let is_write = |word: &str| word.trim_end_matches(',').ends_with('=');
    let (mut live, mut at_join, mut marked) = (BTreeSet::new(), None, Vec::new());
    for line in lines.into_iter().rev() {
        if line.starts_with("bb.") {
            marked.extend([format!("liveins: {}", Vec::from_iter(live.clone()).join(", ")), line]);
            live.extend(at_join.get_or_insert(live.clone()).clone());
            continue;
        }
        let mut words: Vec<_> = line.split(' ').map(String::from).collect();
        for (writes, flag) in [(true, "dead"), (false, "killed")] {
            for word in
                words.iter_mut().filter(|word| word.starts_with('$') && is_write(word) == writes)
            {
                let own = parts(word);
                let ends = !own.is_empty() && own.iter().all(|part| !live.contains(part));
                match writes {
                    true => live.retain(|part| !own.contains(part)),
                    false => live.extend(own),
                }
                if ends && random.below(5) > 0 {
                    *word = format!("{flag} {word}");
                }
            }
        }
        let bare = |word: &String| if word == "=" { word.clone() } else { word.replace('=', "") };
        marked.push(words.iter().map(bare).collect::<Vec<_>>().join(" "));
    }
    marked.reverse();
    marked
}

/// Runs each function through one of the pipelines, each a GPU and its passes with any flags. A pass may refuse one.
fn survives(write: fn(&mut Random) -> String, pipelines: &[(&str, &str)]) {
    const PER_SEED: u64 = 8;
    let (mut cleared, mut faults, mut count) = (0, Vec::new(), 0);
    for seed in 0..seeds().end * PER_SEED {
        let random = &mut Random::new(seed);
        let (text, (gpu, passes)) = (write(random), random.pick(pipelines));
        let mut words = passes.split(' ');
        let mut options: Options = options(words.next().unwrap());
        options.flags = words.map(String::from).collect();
        (options.mcpu, options.mattr) = (gpu.into(), "+wavefrontsize64".into());
        options.check_passes = true;
        let session = Session::new(text.as_str(), &options);
        let report = session.report();
        let mut errors = report
            .problems
            .iter()
            .filter(|it| it.severity == Severity::Error && it.code != "unsupported");
        if let Some(error) = errors.next() {
            faults.push(format!(
                "# seed {seed}, step {}: {}\n# RUN: wavemir -mcpu={gpu} -mattr=+wavefrontsize64 -run-pass={passes} -check-passes\n{text}",
                error.step, error.message
            ));
        }
        let steps = report.timelines.iter().flat_map(|timeline| &timeline.steps[1..]);
        cleared += steps.filter(|step| step.edits > 0 && step.state == StepState::Ok).count();
        count += 1;
    }
    assert!(faults.is_empty(), "{} of {count} fail:\n{}", faults.len(), faults.join("\n"));
    assert!(cleared > count, "only {cleared} steps of {count} functions were compared");
}

#[test]
fn ssa_passes_keep_results() {
    let early = "si-fix-sgpr-copies,si-fold-operands,dead-mi-elimination,si-shrink-instructions,\
                 detect-dead-lanes,livevars,phi-node-elimination,si-lower-control-flow,twoaddressinstruction";
    let unfolded = "si-fix-sgpr-copies,si-shrink-instructions,livevars,phi-node-elimination,\
                    si-lower-control-flow,twoaddressinstruction,register-coalescer,greedy,virtregrewriter,\
                    si-optimize-exec-masking,branch-folder,postrapseudos,block-placement,si-shrink-instructions,si-pre-emit-peephole";
    survives(
        ssa_function,
        &[("gfx906", early), ("gfx90a", early), ("gfx1030", early), ("gfx906", unfolded)],
    );
}

#[test]
fn moving_and_merging_keeps_results() {
    let moved =
        "si-fix-sgpr-copies,opt-phis,early-machinelicm,machine-cse,machine-sink,peephole-opt";
    let folded = "si-fix-sgpr-copies,peephole-opt,si-fold-operands,early-machinelicm,machine-cse";
    survives(
        ssa_function,
        &[("gfx906", moved), ("gfx90a", moved), ("gfx1030", moved), ("gfx906", folded)],
    );
}

#[test]
fn copying_blocks_in_ssa_form_keeps_results() {
    let short = "early-tailduplication,opt-phis,dead-mi-elimination";
    let long = &format!("{short} -tail-dup-size=5");
    survives(jumping_function, &[("gfx906", short), ("gfx90a", long), ("gfx1030", long)]);
}

#[test]
fn coalescing_keeps_results() {
    let merged = "register-coalescer";
    let lowered = "si-fix-sgpr-copies,livevars,phi-node-elimination,si-lower-control-flow,\
                   twoaddressinstruction,register-coalescer";
    let measured = "liveintervals,register-coalescer";
    survives(copying_function, &[("gfx906", merged), ("gfx90a", measured), ("gfx1100", merged)]);
    survives(ssa_function, &[("gfx90a", lowered), ("gfx1030", lowered)]);
}

#[test]
fn preparing_for_allocation_keeps_results() {
    let reshaped = "rename-independent-subregs,rewrite-partial-reg-uses,machine-scheduler,\
                    amdgpu-pre-ra-optimizations,si-optimize-exec-masking-pre-ra,si-form-memory-clauses";
    let merged = &format!("register-coalescer,{reshaped}");
    let lowered = &format!(
        "si-fix-sgpr-copies,amdgpu-prepare-agpr-alloc,si-opt-vgpr-liverange,phi-node-elimination,\
         si-lower-control-flow,twoaddressinstruction,{merged}"
    );
    survives(copying_function, &[("gfx906", reshaped), ("gfx90a", merged), ("gfx1100", merged)]);
    survives(ssa_function, &[("gfx908", lowered), ("gfx90a", lowered), ("gfx1030", lowered)]);
}

#[test]
fn late_passes_keep_results() {
    let late = "si-optimize-exec-masking,postrapseudos,si-shrink-instructions,si-pre-emit-peephole";
    survives(
        allocated_function,
        &[
            ("gfx900", late),
            ("gfx900", "si-shrink-instructions,postrapseudos,si-pre-emit-peephole"),
            ("gfx1030", "si-shrink-instructions"),
        ],
    );
}

#[test]
fn cleaning_up_and_ordering_keep_results() {
    let all = "machine-cp,machinelicm,postra-machine-sink,machine-latecleanup,branch-folder,\
               tailduplication,postrapseudos,block-placement";
    survives(|it| branching_function(it, true), &[("gfx900", all), ("gfx1030", all)]);
    // As in llc, fresh kill flags take a write of a VGPR to end its value in every lane.
    let scheduled = "postmisched,block-placement,tailduplication,post-RA-sched";
    survives(|it| branching_function(it, false), &[("gfx900", scheduled), ("gfx1030", scheduled)]);
}

#[test]
fn merging_instructions_keeps_results() {
    let all = "gcn-dpp-combine,si-load-store-opt,si-peephole-sdwa,si-fold-operands";
    survives(merging_function, &[("gfx906", all), ("gfx90a", all), ("gfx1030", all)]);
}
