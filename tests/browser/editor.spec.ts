import { expect, fragment, input, test } from "./fixtures.ts";

test("opcodes, classes and registers are completed", async ({ app, page }) => {
  await app.open({ text: "" });
  await app.editor.click();
  for (const [typed, wanted] of [
    ["%0:vgpr_3", "vgpr_32"],
    [" = v_bfre", "V_BFREV_B32_e32"],
    [" $m", "$m0"],
  ]) {
    await page.keyboard.type(typed);
    await page.locator(".cm-completionLabel").getByText(wanted, { exact: true }).click();
  }
  await expect(app.editor).toHaveText("%0:vgpr_32 = V_BFREV_B32_e32 $m0");
});

test("hover names operands, explains flags, and links definitions and uses", async ({
  app,
  page,
}) => {
  await app.open({ text: input("loop.mir") });
  const line = app.editor.locator(".cm-line", { hasText: "V_ADD_U32_e64" });
  const tip = page.locator(".hover");
  await line.locator(".t-number").hover();
  await expect(tip).toContainText(/clamp.*saturates/s);
  await page.mouse.move(0, 0);
  await line.getByText("%1").hover();
  await expect(tip).toContainText(/src1.*Defined on line10Used on line1622/s);
  await page.mouse.move(0, 0);
  await app.editor.getByText("implicit-def").first().hover();
  await expect(tip).toContainText("not in the encoding");
  await page.mouse.move(0, 0);
  await line.getByText("%1").click();
  await page.keyboard.press("F12");
  await expect(app.editor.locator(".chosen")).toContainText("COPY $vgpr1");
  await page.keyboard.press("Shift+F12");
  await expect(app.editor.locator(".chosen")).toContainText("V_ADD_U32_e64");
});

test("a problem is shown in place, and one click mends it", async ({ app, page }) => {
  await app.open({ text: input("loop.mir").replace("V_XOR_B32_e64", "V_XOR_B32_e46") });
  const squiggle = app.editor.locator(".cm-lintRange-error");
  await expect(squiggle).toHaveText("V_XOR_B32_e46");
  await squiggle.hover();
  await page.locator(".cm-diagnosticAction").click();
  await expect(app.editor).toContainText("V_XOR_B32_e64");
  await expect(app.findings).toHaveCount(0);
});

test("a verifier error shows the earlier kill, and can be minimised and undone", async ({
  app,
  page,
}) => {
  await app.open({ text: input("use-after-kill.mir") });
  await expect(
    app.editor.locator(".cm-line", { has: page.locator(".cm-lintRange-error") }),
  ).toContainText("V_OR_B32");
  await app.findings.first().click();
  await expect(app.details).toContainText("line 10");
  await app.details.getByRole("button", { name: "Minimise" }).click();
  await expect(app.editor).not.toContainText("V_NOT_B32");
  await expect(app.findings).toHaveCount(1);
  await app.editor.press("ControlOrMeta+z");
  await expect(app.editor).toContainText("V_NOT_B32");
});

test("a flag change can be minimised", async ({ app }) => {
  await app.open({ text: input("loop.mir"), passes: ["livevars"] });
  await app.findings.filter({ hasText: "dead added" }).click();
  await app.button("Minimise").click();
  await expect(app.editor).not.toContainText("bb.1");
  await expect(app.findings.filter({ hasText: "dead added" }).first()).toBeVisible();
});

test("a UTF-16 file can be opened, and a file dropped", async ({ app, page }) => {
  await app.open({ text: "" });
  const buffer = Buffer.from(`\ufeff${input("loop.mir").replaceAll("\n", "\r\n")}`, "utf16le");
  await page
    .getByLabel("Files to open")
    .setInputFiles({ name: "loop.mir", mimeType: "text/plain", buffer });
  await expect(app.view).toContainText("livevars changed");
  const dataTransfer = await page.evaluateHandle((text) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([text], "allocated.mir"));
    return transfer;
  }, input("allocated.mir"));
  await app.editor.dispatchEvent("drop", { dataTransfer });
  await expect(app.view).toContainText("V_AND_B32_e32 $sgpr4");
});

test("bare instructions run, with a note of what was assumed", async ({ app, page }) => {
  await app.open({ text: "%0:vgpr_32 = V_XOR_B32_e64 $vgpr3, $vgpr4, implicit $exec" });
  await expect(app.view).toContainText("liveins: $vgpr3, $vgpr4");
  await expect(page.locator(".note").last()).toContainText("live-in");
});

test("markup in names, comments and links stays text", async ({ app, page }) => {
  const markup = "<img src=x onerror=location=1>";
  const text = `${input("loop.mir").replace("triple\n", `'${markup}'\n`).replace("bb.2:", `bb.2: ; ${markup}`)}${input("allocated.mir")}# RUN: llc '${markup}'\n`;
  await app.open({
    text,
    lesson: markup,
    passes: [markup],
    selection: { inst: 1, register: markup },
  });
  await expect(app.findings.first()).toContainText(markup);
  await page.getByRole("checkbox", { name: markup }).click();
  await expect(page.getByRole("combobox", { name: "Function" })).toContainText(markup);
  await app.button("Embed").click();
  await expect(page.getByLabel("Element", { exact: true })).toHaveValue(/&lt;img src=x/);
  await expect(page.locator("img")).toHaveCount(0);
});

test("a trap in the worker loses no edit", async ({ app, page }) => {
  await app.open({ text: input("loop.mir"), passes: ["livevars"] });
  // The trap is meant for the next run, not for the check of this one.
  await expect(page.locator(".state.is-pending")).toHaveCount(0);
  // The wasm calls this in the middle of a run.
  await page.workers()[0].evaluate(() => {
    performance.now = () => {
      throw new WebAssembly.RuntimeError("unreachable");
    };
  });
  await app.editor.press("ControlOrMeta+End");
  await page.keyboard.insertText("# my edit");
  await expect(page.getByRole("alert")).toContainText("unreachable");
  await expect(app.editor).toContainText("# my edit");
  await app.button("Run again").click();
  await expect(app.view).toContainText("livevars changed");
});

test("a long run shows progress, and can be cancelled", async ({ app, page }) => {
  await app.open({ text: input("loop.mir") });
  await page.workers()[0].evaluate(() => {
    const send = postMessage;
    self.postMessage = (message) => {
      send(message);
      while (message.kind === "progress");
    };
  });
  await app.addPass("livevars");
  await expect(page.getByRole("progressbar")).toBeVisible();
  await app.button("Cancel").click();
  await expect(page.getByRole("alert")).toContainText("cancelled");
  await app.button("Run again").click();
  await expect(app.view).toContainText("livevars changed");
});

test("a slow run shows the step on show before it takes the later ones", async ({ app, page }) => {
  const text = "%0:vgpr_32 = COPY $vgpr0\nS_NOP 0, implicit %0\n";
  await app.open({ text, passes: ["livevars", "liveintervals"], step: 1 });
  const [worker] = page.workers();
  // Every pass takes a second on this clock, and the whole result is held back.
  await worker.evaluate(() => {
    let now = 0;
    performance.now = () => (now += 1000);
    const [send, held] = [postMessage, []];
    self.postMessage = (message) => (message.value?.changes ? held.push(message) : send(message));
    self.release = () => {
      self.postMessage = send;
      for (const message of held) send(message);
    };
  });
  await app.typeAtEnd("%1:vgpr_32 = COPY $vgpr1\nS_NOP 1, implicit %1");
  await expect(app.view).toContainText("S_NOP 1, implicit killed %1");
  await expect(page.getByRole("img", { name: "has yet to run" })).toHaveCount(1);
  await expect(page.locator(".views")).toHaveAttribute("aria-busy", "true");
  await worker.evaluate(() => self.release());
  await app.settled();
  await expect(page.getByRole("img", { name: "has yet to run" })).toHaveCount(0);
  await expect(app.view).toContainText("S_NOP 1, implicit killed %1");
});

test("with 100,000 lines, only the rows on show exist", async ({ app, page }) => {
  const chain = Array.from(
    { length: 100_000 },
    (_, n) => `%${n + 1}:vgpr_32 = V_NOT_B32_e32 %${n}, implicit $exec`,
  );
  await app.open({ text: "", passes: ["livevars"] });
  const buffer = Buffer.from(`%0:vgpr_32 = COPY $vgpr0\n${chain.join("\n")}\n`);
  await page
    .getByLabel("Files to open")
    .setInputFiles({ name: "long.mir", mimeType: "text/plain", buffer });
  await expect(app.view).toContainText("livevars changed 100001 instructions", { timeout: 60_000 });
  await page.getByRole("listbox", { name: "Changes" }).press("End");
  await expect(app.view.getByRole("option", { selected: true })).toContainText("killed %99999");
  expect(await page.locator(".row, .cm-line").count()).toBeLessThan(400);
});

test("the editor works while the wasm is on its way", async ({ app, page }) => {
  let release = () => {};
  const held = new Promise<void>((resolve) => {
    release = resolve;
  });
  await page.route("**/*.wasm", (route) => held.then(() => route.continue()));
  await page.goto(app.url + fragment({ text: "S_NOP 1", mcpu: "gfx900" }));
  await expect(page.getByRole("progressbar", { name: "Download" })).toBeVisible();
  await app.typeAtEnd("2");
  release();
  await expect(app.view).toContainText("S_NOP 12");
});

test("typing recolours its own line and keeps the others", async ({ app, page }) => {
  await app.open({ text: "S_NOP 0, implicit $vgpr0\nS_ENDPGM 0, implicit " });
  await app.editor.press("ControlOrMeta+End");
  await page.keyboard.type("killed $sgpr4");
  await expect(app.editor.locator(".t-killed")).toHaveText(["killed"]);
  await expect(app.editor.locator(".t-register")).toHaveText(["$vgpr0", "$sgpr4"]);
  await expect(app.view).toContainText("implicit killed $sgpr4");
});

test("an edit stops a run between two passes, and the worker lives on", async ({ app, page }) => {
  await app.open({ text: "S_ENDPGM 1", passes: ["livevars", "dead-mi-elimination"] });
  const [worker] = page.workers();
  // Each look at the clock now seems to end a slice, and takes long enough to type meanwhile.
  await worker.evaluate(() => {
    const [now, send] = [performance.now.bind(performance), postMessage];
    self.replies = [];
    self.postMessage = (message) => {
      replies.push(message.kind);
      if (message.kind === "stopped") performance.now = now;
      send(message);
    };
    performance.now = () => {
      console.log("running");
      for (const end = now() + 200; now() < end; );
      return now();
    };
  });
  await app.editor.press("ControlOrMeta+End");
  await Promise.all([worker.waitForEvent("console"), page.keyboard.press("2")]);
  await page.keyboard.press("3");
  await expect(app.view).toContainText("S_ENDPGM 123");
  expect(await worker.evaluate(() => replies)).toContain("stopped");
  expect(page.workers()).toEqual([worker]);
});

test("the draft is the very text that many scattered edits leave", async ({ app, page }) => {
  const nops = (value: (line: number) => number) =>
    Array.from({ length: 40 }, (_, line) => `S_NOP ${value(line)}`);
  await app.open({ text: nops(() => 1).join("\n"), passes: [] });
  await app.editor.press("ControlOrMeta+Home");
  for (let line = 0; line < 40; line++) {
    await page.keyboard.press("End");
    await page.keyboard.press("Shift+ArrowLeft");
    await page.keyboard.type(`${line}9`);
    await page.keyboard.press("Backspace");
    await page.keyboard.press("ArrowDown");
  }
  await expect
    .poll(async () => (await app.drafts()).map(({ text }) => text))
    .toContain(nops((line) => line).join("\n"));
});

test("Enter ends the line though completions are on offer, and Tab completes a whole word", async ({
  app,
  page,
}) => {
  await app.open({ text: "" });
  await app.editor.pressSequentially("$vgpr0 = COPY $vgpr1");
  await expect(page.locator(".cm-tooltip-autocomplete")).toBeVisible();
  // The editor ignores keys for a moment after the list opens.
  await page.waitForTimeout(150);
  await page.keyboard.press("Enter");
  await page.keyboard.insertText("V_ADD_U32_e32");
  for (let count = 0; count < 6; count++) await page.keyboard.press("ArrowLeft");
  await page.keyboard.type("16_dp");
  await expect(page.locator(".cm-completionLabel")).toHaveText(["V_ADD_U16_dpp"]);
  await page.waitForTimeout(150);
  await page.keyboard.press("Tab");
  await expect(app.editor.locator(".cm-line")).toHaveText([
    "$vgpr0 = COPY $vgpr1",
    "V_ADD_U16_dpp",
  ]);
});

test("no message, tooltip or button shows backticks", async ({ app, page }) => {
  await app.open({ text: input("loop.mir").replace("V_XOR_B32_e64", "V_XOR_B32_e46") });
  await app.findings.first().click();
  await app.editor.locator(".cm-lintRange-error").hover();
  await expect(page.locator(".cm-diagnostic code").first()).toHaveText("V_XOR_B32_e46");
  await expect(page.locator(".app")).not.toContainText("`");
  await app.open({ text: input("undef-lanes.mir"), passes: ["livevars", "twoaddressinstruction"] });
  await expect(app.view.locator("mark[title*=undef]").first()).toBeVisible();
  await expect(page.locator('[title*="`"]')).toHaveCount(0);
});
