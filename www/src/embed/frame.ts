// embed.html: the widget, filled from a share link, for pages that allow frames but not scripts.
import { decodeLink, isLink } from "../state/link.ts";
import { messageOf } from "../state/store.ts";
import { mountWidget } from "./Widget.tsx";

async function start(host: HTMLElement): Promise<void> {
  try {
    if (!isLink(location.hash))
      throw new Error("This frame's address holds no MIR. Copy it from Embed in the playground.");
    const state = await decodeLink(location.hash);
    const readOnly = new URLSearchParams(location.search).has("readonly");
    mountWidget(host.attachShadow({ mode: "open" }), { state, readOnly });
  } catch (error) {
    host.textContent = messageOf(error);
  }
}

const host = document.getElementById("app");
if (host) start(host);
addEventListener("hashchange", () => location.reload());
