import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { expect, ROOT, test } from "./fixtures.ts";

const OBJECT = readFileSync(`${ROOT}tests/inputs/calls.hsaco`);
const EXAMPLE = readFileSync(`${ROOT}examples/missing-wait.s`);
const missing = (app) => app.findings.filter({ hasText: "missing-wait" });

async function drop(app, name: string, bytes: Buffer) {
  const dataTransfer = await app.page.evaluateHandle(
    ([name, bytes]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([new Uint8Array(bytes)], name));
      return transfer;
    },
    [name, [...bytes]],
  );
  await app.editor.dispatchEvent("drop", { dataTransfer });
}

test("dropped assembly opens with the audit's finding, whose fix is assembly", async ({ app }) => {
  await app.open();
  await drop(app, "kernel.s", EXAMPLE);
  await expect(missing(app)).toContainText("vmcnt(0)");
  await expect(app.gpu).toContainText("gfx942 (from the file)");
  await expect(app.editor.locator(".t-opcode").first()).toHaveText("s_load_dwordx4");
  await expect(app.editor.locator(".t-register").first()).toHaveText("s[4:7]");
  await app.expectAccessible();
  await missing(app).click();
  await app.details.getByRole("button", { name: /wait for/i }).click();
  await expect(app.editor).toContainText("s_waitcnt vmcnt(0)");
  await expect(missing(app)).toHaveCount(0);
  await expect.poll(async () => (await app.drafts()).at(-1)?.text).toContain("vmcnt(0)");
  await app.page.reload();
  await expect(app.editor).toContainText("s_waitcnt vmcnt(0)");
});

test("the views work on the example, and a link keeps it", async ({ app, page }) => {
  await app.open();
  await app.openExample("Assembly");
  await expect(app.row("v_fmac_f32")).toContainText("VOP2");
  await app.show("Liveness");
  await expect(app.view).toContainText("At most 8 waves");
  await app.show("CFG");
  await expect(app.view).toContainText("bb.2");
  await app.show("Wave");
  await expect(app.view).toContainText("vmcnt");
  await app.button("Share").click();
  await expect(page.getByRole("textbox", { name: "Link" })).toHaveValue(/#v1/);
  const link = await page.getByRole("textbox", { name: "Link" }).inputValue();
  await page.goto("about:blank");
  await page.goto(link);
  await expect(missing(app)).toHaveCount(1);
});

test("a code object opens as its listing, in which an address is found", async ({ app, page }) => {
  const wasm = await import(pathToFileURL(`${ROOT}pkg/node.js`).href);
  await wasm.default();
  const [, address] = /s_setpc_b64 s\[30:31\] +; pc (0x\w+)/.exec(wasm.open(OBJECT)) ?? [];
  await app.open();
  await drop(app, "calls.hsaco", OBJECT);
  const shown = page.getByRole("combobox", { name: "Function" });
  await expect(shown).toHaveValue("calls");
  await app.show("Encoding");
  const box = page.getByRole("textbox", { name: "Go to address" });
  await box.fill(address);
  await box.press("Enter");
  await expect(shown).toHaveValue("look_up");
  await expect(app.view.getByRole("option", { selected: true })).toContainText("s_setpc_b64");
  await expect(app.view.getByRole("option", { selected: true })).toContainText(address.slice(2));
  await box.fill("7f0000001000");
  await box.press("Enter");
  await expect(page.getByText("No instruction is at 0x7f0000001000")).toBeVisible();

  await drop(app, "cut.hsaco", OBJECT.subarray(0, 200));
  await expect(page.getByText("cut.hsaco cannot be opened")).toBeVisible();
  await expect(shown).toHaveValue("look_up");
});

test("pasted instructions ask for their GPU", async ({ app }) => {
  await app.open();
  await app.paste("global_load_b32 v1, v[2:3], off\nv_not_b32 v4, v1\ns_endpgm");
  await expect(app.findings.filter({ hasText: "no-gpu" })).toHaveCount(1);
  await app.gpu.selectOption("gfx1100");
  await expect(missing(app)).toHaveCount(1);
});

test("two builds are compared past their registers, with their costs", async ({ app, page }) => {
  await app.open();
  const later = String(EXAMPLE)
    .replaceAll("v2", "v90")
    .replace("next_free_vgpr 3", "next_free_vgpr 91")
    .replace("accum_offset 4", "accum_offset 92")
    .replace("vmcnt(1)", "vmcnt(0)");
  const files = [EXAMPLE, Buffer.from(later)].map((buffer, index) => ({
    name: `build${index}.s`,
    mimeType: "text/plain",
    buffer,
  }));
  await page.locator("input[type=file]").first().setInputFiles(files);
  await expect(page.getByText("1 instruction differs")).toBeVisible();
  await expect(page.locator(".cell.after")).toHaveText(/s_waitcnt vmcnt\(0\)/);
  await expect(page.getByLabel("Costs")).toContainText("3 → 91 (+88)");
  await expect(page.getByLabel("Costs")).toContainText("8 → 5 waves");
  await app.expectAccessible();
});
