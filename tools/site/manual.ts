// Publishes README.md and docs/*.md under docs/. A fence such as ```mir passes=a,b becomes a live example.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { Marked, type Token } from "marked";
import type { Plugin } from "vite";

const ROOT = new URL("../../", import.meta.url);
const TYPES: Record<string, string> = {
  ".html": "text/html",
  ".css": "text/css",
  ".png": "image/png",
};

interface Page {
  /** From the root of the repository. */
  source: string;
  target: string;
  title: string;
  markdown: string;
}

const escapeHtml = (text: string): string =>
  text
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;")
    .replaceAll('"', "&quot;");

const inDocs = (suffix: string): string[] =>
  readdirSync(new URL("docs", ROOT))
    .filter((name) => name.endsWith(suffix))
    .sort();

/** The README is the first page, and its links give the order of the others. */
function pages(): Page[] {
  const page = (source: string, target: string): Page => {
    const file = new URL(source, ROOT);
    const markdown = existsSync(file) ? readFileSync(file, "utf8") : "";
    const title = /^# (.*)/m.exec(markdown)?.[1]?.replaceAll("`", "") ?? "wavemir";
    return { source, target, title, markdown };
  };
  const index = page("README.md", "index.html");
  const rank = ({ source }: Page): number => index.markdown.lastIndexOf(`(${source})`) >>> 0;
  const rest = inDocs(".md").map((name) => page(`docs/${name}`, name.replace(/md$/, "html")));
  return [index, ...rest.sort((a, b) => rank(a) - rank(b))];
}

function liveExample(settings: string[], text: string): string {
  const attributes = settings.map((setting) => {
    const [name = "", value] = setting.split(/=(.*)/);
    return ` ${escapeHtml(name)}${value === undefined ? "" : `="${escapeHtml(value)}"`}`;
  });
  return `<wave-mir${attributes.join("")}><pre tabindex="0">${escapeHtml(text)}</pre></wave-mir>\n`;
}

function render(page: Page, all: Page[]): string {
  /** Where a link's file is in the manual. Other files of the repository are not published. */
  function published(href: string): string | undefined {
    if (/^(\w+:|#)/.test(href)) return href;
    const [path = "", fragment] = href.split("#");
    const source = posix.join(posix.dirname(page.source), path);
    const target =
      all.find((other) => other.source === source)?.target ?? /^docs\/(.*\.png)$/.exec(source)?.[1];
    return target && (fragment ? `${target}#${fragment}` : target);
  }
  const marked = new Marked({
    walkTokens(token: Token) {
      if (token.type === "link" || token.type === "image") token.href = published(token.href) ?? "";
    },
    renderer: {
      link({ href, tokens }) {
        return href ? false : this.parser.parseInline(tokens);
      },
      heading({ depth, text, tokens }) {
        const id = text
          .toLowerCase()
          .replace(/[^\w -]/g, "")
          .replaceAll(" ", "-");
        return `<h${depth} id="${id}">${this.parser.parseInline(tokens)}</h${depth}>\n`;
      },
      code({ lang = "", text }) {
        const [language, ...settings] = lang.split(/\s+/);
        if (language === "mir" && settings.length > 0) return liveExample(settings, text);
        return `<pre tabindex="0"><code>${escapeHtml(text)}</code></pre>\n`;
      },
    },
  });
  const links = all.map(({ target, title }) => {
    const name = target === "index.html" ? "Overview" : escapeHtml(title);
    return `<a href="${target}"${target === page.target ? ' aria-current="page"' : ""}>${name}</a>`;
  });
  const body = marked
    .parse(page.markdown, { async: false })
    .replaceAll("<table>", '<table tabindex="0">');
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${escapeHtml(page.title)} · wavemir manual</title>
<link rel="icon" href="../icon.svg">
<link rel="stylesheet" href="manual.css">
<script type="module" src="../wave-mir.js"></script>
<nav aria-label="Manual"><a class="home" href="../">wavemir playground</a>${links.join("")}</nav>
<main>${body}</main>
</html>
`;
}

function files(): Map<string, string | Buffer> {
  const all = pages();
  return new Map<string, string | Buffer>([
    ...all.map((page) => [page.target, render(page, all)] as const),
    ...inDocs(".png").map((name) => [name, readFileSync(new URL(`docs/${name}`, ROOT))] as const),
    ["manual.css", readFileSync(new URL("www/src/styles/manual.css", ROOT))],
  ]);
}

export function manual(): Plugin {
  return {
    name: "wavemir:manual",
    configureServer(server) {
      server.middlewares.use("/docs", (request, response, next) => {
        const name = request.url?.split("?")[0]?.slice(1) || "index.html";
        const content = files().get(name);
        if (content === undefined) return next();
        response.setHeader("Content-Type", TYPES[posix.extname(name)] ?? "text/plain");
        response.end(content);
      });
    },
    generateBundle() {
      for (const [name, source] of files())
        this.emitFile({ type: "asset", fileName: `docs/${name}`, source });
    },
  };
}
