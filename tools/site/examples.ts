// Lists examples/ for the page, as the module `virtual:examples`.
import { readdirSync, readFileSync } from "node:fs";
import { marked } from "marked";
import type { Plugin } from "vite";

const MODULE = "virtual:examples";
const ROOT = new URL("../../examples/", import.meta.url);
/** In the order in which LLVM made the fixes. */
const LESSONS = ["i1-valu", "i1-logic", "smrd-kill", "implicit-ops", "undef-lanes"];

const read = (path: string): string => readFileSync(new URL(path, ROOT), "utf8");

function names(folder: string, suffix: string): string[] {
  const files = readdirSync(new URL(folder, ROOT)).filter((file) => file.endsWith(suffix));
  return files.map((file) => file.slice(0, -suffix.length)).sort();
}

function source(): string {
  const inOrder = names("lessons", ".mir").sort((a, b) => LESSONS.indexOf(a) - LESSONS.indexOf(b));
  const lessons = inOrder.map((name) => {
    const [heading = "", ...lines] = read(`lessons/${name}.md`).split("\n");
    const title = heading.replace(/^# /, "").replaceAll("`", "");
    return { name, title, html: marked(lines.join("\n"), { async: false }) };
  });
  // The first line of a kernel's source is a comment: its title, a colon, and what it shows.
  const kernels = names("kernels", ".c").map((name) => {
    return { name, title: /^\/\/ ([^:\n]+)/.exec(read(`kernels/${name}.c`))?.[1] ?? name };
  });
  return `export const lessons = ${JSON.stringify(lessons)}, kernels = ${JSON.stringify(kernels)};`;
}

export function examples(): Plugin {
  return {
    name: "wavemir:examples",
    resolveId: (id) => (id === MODULE ? `\0${MODULE}` : undefined),
    load: (id) => (id === `\0${MODULE}` ? source() : undefined),
  };
}
