// Colours for one line of MIR or assembly. This is only looks: what a word means, and what can be selected, comes from the wasm.

export interface Token {
  from: number;
  to: number;
  kind: string;
}

const PATTERNS = {
  comment: /(?:;|^\s*#).*|\/\*.*?\*\//,
  memory: /::[^;{]*/,
  string: /"[^"]*"?|'[^']*'/,
  block: /%?\bbb\.\d+[\w.-]*/,
  name: /%(?:subreg|stack|fixed-stack|const|jump-table|ir|ir-block)\.[\w.-]*|@[\w.$-]+/,
  register: /[%$][\w-]+/,
  sub: /(?<=\w)\.[a-z]\w*/,
  class: /(?<=\w):[a-z_]\w*/,
  key: /^\s*(?:- )?[\w-]+:(?=\s|$)|^---|^\.\.\./,
  implicit: /\bimplicit(?:-def)?\b/,
  killed: /\bkilled\b/,
  undef: /\bundef\b/,
  dead: /\bdead\b/,
  flag: /\b(?:early-clobber|renamable|internal|debug-use|def|tied-def)\b/,
  opcode: /\b[A-Z][A-Z0-9_]\w+/,
  word: /[A-Za-z_][\w-]*/,
  number: /-?\b(?:0x[\da-fA-F]+|\d[\d.e+]*)\b/,
};

const ASSEMBLY_PATTERNS = {
  comment: /(?:;|\/\/|^\s*#).*|\/\*.*?\*\//,
  string: /"[^"]*"?/,
  block: /^[\w.$]+:|\.L[\w.$]+/,
  key: /(?<![\w.])\.[a-z][\w.]*/,
  opcode:
    /\b(?:(?:[sv]|ds|t?buffer|global|flat|scratch|image|lds)_[a-z]\w*(?![\w@])|exp(?:ort)?\b)/,
  register:
    /\b(?:(?:[sva]|ttmp)(?:\d+(?:\.[lh])?\b|\[[\d:]+\])|(?:vcc|exec|flat_scratch)(?:_lo|_hi)?\b|(?:m0|scc|null|off)\b)/,
  word: /[A-Za-z_][\w.$]*/,
  number: /-?\b(?:0x[\da-fA-F]+|\d[\da-fA-F.]*)\b/,
};

function language(patterns: Record<string, RegExp>): { kinds: string[]; any: RegExp } {
  const groups = Object.values(patterns).map(({ source }) => `(${source})`);
  return { kinds: Object.keys(patterns), any: new RegExp(groups.join("|"), "g") };
}

/** MIR starts no line with such a word. */
const MNEMONIC = /^\s*[a-z]+_\w+(\s|$)/;
const [MIR, ASSEMBLY] = [language(PATTERNS), language(ASSEMBLY_PATTERNS)];

/** Lines longer than this are coloured only so far. */
const LENGTH_LIMIT = 2000;

export function tokenize(line: string, isAssembly = MNEMONIC.test(line)): Token[] {
  const { kinds, any } = isAssembly ? ASSEMBLY : MIR;
  return Array.from(line.slice(0, LENGTH_LIMIT).matchAll(any), (match) => ({
    from: match.index,
    to: match.index + match[0].length,
    kind: kinds[match.findIndex((group, index) => index > 0 && group !== undefined) - 1] ?? "word",
  }));
}
