// Makes `vite preview` send the headers of netlify.toml, so that tests meet what users meet.
import { readFileSync } from "node:fs";
import { parse } from "smol-toml";
import type { Plugin } from "vite";

interface Rule {
  for: string;
  values: Record<string, string>;
}

const config = parse(readFileSync(new URL("../../netlify.toml", import.meta.url), "utf8"));
const rules = config.headers as unknown as Rule[];

export function headersFor(path: string): Record<string, string> {
  const applies = (rule: Rule): boolean =>
    new RegExp(`^${rule.for.replaceAll(".", "\\.").replaceAll("*", ".*")}$`).test(path);
  return Object.assign({}, ...rules.filter(applies).map((rule) => rule.values));
}

export function headers(): Plugin {
  return {
    name: "wavemir:headers",
    configurePreviewServer(server) {
      server.middlewares.use((request, response, next) => {
        const path = request.url?.split("?")[0] ?? "/";
        response.setHeaders(new Map(Object.entries(headersFor(path))));
        next();
      });
    },
  };
}
