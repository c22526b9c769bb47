import { expect, input, kernel, test } from "./fixtures.ts";

const withoutRunLine = (text) => text.replace(/^# RUN.*\n/, "");

test("pasted MIR with two passes ticked shows undef added, and says why", async ({ app }) => {
  await app.open({ text: "" });
  await app.paste(withoutRunLine(input("undef-lanes.mir")));
  await app.addPass("two-address");
  await app.addPass("liveintervals");
  await expect(app.steps).toHaveText(["input", "liveintervals", "twoaddressinstruction"]);
  const mark = app.view.locator("mark.kind-undef", { hasText: "undef %2.sub2" });
  await expect(mark).toHaveAttribute("data-symbol", "+?");
  await mark.click();
  await expect(app.view.locator(".reasons")).toContainText(/undef added.*REG_SEQUENCE/s);
});

test("passes can be searched, reordered and unticked", async ({ app, page }) => {
  await app.open({ text: input("loop.mir"), passes: ["si-shrink-instructions", "livevars"] });
  await app.steps.getByText("livevars").hover();
  await app.button("Move livevars up").click();
  await expect(app.steps).toHaveText(["input", "livevars", "si-shrink-instructions"]);
  await app.steps.getByText("livevars").click();
  await page.keyboard.press("Alt+ArrowDown");
  await expect(app.steps).toHaveText(["input", "si-shrink-instructions", "livevars"]);
  await app.steps.getByText("livevars").dragTo(app.steps.getByText("si-shrink-instructions"));
  await expect(app.steps).toHaveText(["input", "livevars", "si-shrink-instructions"]);
  await page.getByRole("checkbox", { name: "livevars" }).click();
  await expect(app.steps).toHaveText(["input", "si-shrink-instructions"]);
  await expect(page.locator('[data-step="0"]')).toBeFocused();
  await app.addPass("regalloc spilling");
  await expect(app.steps.last()).toHaveText("greedy");
  await expect(app.button("Add a pass")).toBeFocused();
});

test("the timeline gives each pass's counts and the verifier's state", async ({ app, page }) => {
  await app.open({ text: input("loop.mir"), passes: ["si-shrink-instructions", "livevars"] });
  const shrink = page.locator('[data-step="1"]');
  await expect(shrink.getByTitle("Instructions changed")).toHaveText("2");
  await expect(shrink.getByRole("img")).toHaveAccessibleName("verified, with the same results");
  await expect(page.locator('[data-step="2"]').getByTitle("Flag changes")).toHaveText(
    `${await app.view.locator("mark").count()}`,
  );
  await app.paste(withoutRunLine(input("use-after-kill.mir")));
  await app.addPass("livevars");
  await expect(page.locator('[data-step="0"]').getByRole("img")).toHaveAccessibleName(
    "fails verification",
  );
  await expect(shrink.getByRole("img")).toHaveAccessibleName("did not run");
});

test("a preset runs the whole pipeline, for the GPU that is picked", async ({ app, page }) => {
  await app.open({ text: input("loop.mir"), view: "output", output: "assembly" });
  await app.choose("Presets", "Full pipeline");
  await expect(app.view).toContainText("v_add_u32");
  await page.getByRole("combobox", { name: "GPU" }).selectOption("gfx1030");
  await expect(app.view).toContainText("v_add_nc_u32");
  await page.getByRole("combobox", { name: "GPU" }).selectOption("gfx1250");
  await expect(app.findings.first()).toContainText("not gfx1250");
  await expect(app.banner).toContainText("cannot run on this input");
  await app.show("Changes");
  await expect(app.view).not.toContainText("changed no instruction");
  await app.button("Presets").click();
  await expect(page.getByRole("button", { name: "Full pipeline" })).toContainText("Stops at");
  await page.keyboard.press("Escape");
  await app.button("Add a pass").click();
  await expect(
    page.getByRole("group").getByRole("button", { name: /^prologepilog/ }),
  ).toBeDisabled();
});

test("switching a fix off brings its bug back", async ({ app, page }) => {
  await app.open({ text: input("loop.mir"), passes: ["si-shrink-instructions"] });
  await expect(app.view).not.toContainText("implicit $exec, implicit $exec");
  await page.getByRole("switch", { name: "implicit-ops" }).click();
  await expect(app.view.locator("mark.kind-implicit")).toHaveCount(2);
  await expect(app.findings.first()).toContainText(/warning.*After si-shrink-instructions/s);
});

test("a pasted file's RUN line sets the GPU and passes, and another can be picked", async ({
  app,
  page,
}) => {
  await app.open({ text: "" });
  await app.paste(
    `${input("loop.mir")}# RUN: llc -mtriple=amdgcn -mcpu=gfx1010 -run-pass livevars -O0 -global-isel %s | FileCheck %s\n`,
  );
  await expect(app.steps).toHaveText(["input", "si-shrink-instructions", "livevars"]);
  await page.getByRole("combobox", { name: "RUN line" }).selectOption({ index: 1 });
  await expect(app.steps).toHaveText(["input", "livevars"]);
  await expect(page.getByRole("combobox", { name: "GPU" })).toContainText(
    "gfx1010 (from the RUN line)",
  );
  await expect(page.getByLabel("Flags of passes")).toHaveValue("-O0");
  await expect(page.getByText("Left out: -global-isel")).toBeVisible();
});

test("a function can be picked", async ({ app, page }) => {
  await app.open({ text: input("loop.mir") + input("allocated.mir") });
  await page.getByRole("combobox", { name: "Function" }).selectOption("allocated");
  await expect(app.view).toContainText("V_AND_B32_e32 $sgpr4");
});

test("a held Alt+↓ carries one pass along, without waiting for the runs", async ({ app, page }) => {
  const others = ["dead-mi-elimination", "si-fold-operands", "si-shrink-instructions"];
  await app.open({ text: input("loop.mir"), passes: ["livevars", ...others] });
  await app.steps.getByText("livevars").click();
  await page.evaluate(() => {
    Worker.prototype.postMessage = () => {};
  });
  for (let count = 0; count < 4; count++) await page.keyboard.press("Alt+ArrowDown");
  await expect(app.steps).toHaveText(["input", ...others, "livevars"]);
});

test("an arrow key opens a menu, and runs nothing", async ({ app, page }) => {
  await app.open({ text: input("loop.mir"), passes: ["livevars"] });
  await app.button("Presets").press("ArrowDown");
  await expect(page.getByRole("button", { name: "Full pipeline" })).toBeFocused();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Escape");
  await expect(app.button("Presets")).toBeFocused();
  await expect(app.steps).toHaveText(["input", "livevars"]);
});

test("a long timeline folds the steps that have nothing to show, and keys pass over them", async ({
  app,
  page,
}) => {
  await app.open({ text: input("loop.mir") });
  await app.choose("Presets", "Full pipeline");
  await expect(app.steps.getByText("virtregrewriter").first()).toBeVisible();
  await expect(app.steps.getByText("si-i1-copies")).toHaveCount(0);
  await app.steps.first().click();
  await expect(app.view).toContainText("The input");
  const second = await app.steps.nth(1).textContent();
  await page.keyboard.press("Alt+]");
  await expect(app.view).toContainText(`${second} changed`);
  await page.getByRole("button", { name: /^renamable \d/ }).click();
  await expect(app.steps.getByText("livevars")).toHaveCount(0);
  await expect(app.steps.getByText("virtregrewriter").first()).toBeVisible();
  await page
    .getByRole("button", { name: /\d more/ })
    .first()
    .click();
  await expect(app.steps.getByText("si-i1-copies")).toBeVisible();
});

test("an error in another function fails its step, leads there, and can be minimised", async ({
  app,
  page,
}) => {
  await app.open({ text: input("loop.mir") + input("use-after-kill.mir") });
  const name = /^name: *(\S+)/m.exec(input("use-after-kill.mir"))[1];
  await expect(app.banner).toContainText(`The input fails in the function ${name}`);
  await expect(app.findings.first()).toContainText(name);
  await app.button("Minimise").click();
  await expect(app.editor).not.toContainText("V_XOR_B32_e64 %");
  await expect(page.getByRole("status")).toContainText("Minimised from");
  await app.editor.press("ControlOrMeta+z");
  await expect(app.banner).toContainText("in the function");
  await app.findings.first().click();
  await expect(page.getByRole("combobox", { name: "Function" })).toHaveValue(name);
  await expect(app.editor.locator(".chosen")).toContainText("V_OR_B32");
});

test("so does a pass that fails only in another function", async ({ app, page }) => {
  await app.open({ text: input("allocated.mir") + input("loop.mir"), passes: ["postrapseudos"] });
  await expect(app.banner).toContainText("postrapseudos fails in the function triple");
  await app.button("Show").click();
  await expect(page.getByRole("combobox", { name: "Function" })).toHaveValue("triple");
  await expect(app.banner).toContainText("postrapseudos cannot run");
});

test("a pass that does not fit the stage is greyed out, with the reason", async ({ app, page }) => {
  await app.open({ text: kernel("saxpy") });
  const waits = page
    .getByRole("button", { name: /^si-insert-waitcnts/ })
    .and(page.locator(".choice"));
  await app.button("Add a pass").click();
  await expect(waits).toBeDisabled();
  await expect(waits).toContainText("still has virtual registers");
  await page.keyboard.press("Escape");
  await app.choose("Presets", "Up to allocation");
  await app.settled();
  await app.addPass("si-insert-waitcnts");
  await expect(app.steps.last()).toHaveText("si-insert-waitcnts");
});

test("a spill leads to its summary, and that to the value", async ({ app, page }) => {
  const text = `name: crowded
machineFunctionInfo: { stackPtrOffsetReg: '$sgpr32' }
body: |
  bb.0:
    S_NOP 0, implicit-def %0:vgpr_32
    S_NOP 1, implicit-def %1:vreg_1024, implicit-def %2:vreg_1024
    S_NOP 2, implicit %1, implicit %2
    S_ENDPGM 0, implicit %0
`;
  await app.open({ text, mcpu: "gfx900", passes: ["greedy", "virtregrewriter"] });
  const summary = page.getByRole("list", { name: "Summary" });
  await expect(summary).toContainText("greedy added 2 accesses");
  await summary.getByRole("button", { name: "Why?" }).click();
  await expect(summary).toContainText("The budget is 64 VGPRs");
  await expect(summary).toContainText("at once is 65");
  await summary
    .getByRole("listitem")
    .filter({ hasText: "%0 is spilt" })
    .getByRole("button")
    .click();
  await expect(app.view.locator(".reasons")).toContainText("It is spilt");
});

test("an instruction that was left alone says which rule stopped it", async ({ app }) => {
  const text = `%0:sreg_32 = COPY $sgpr0
%1:sreg_32 = S_MOV_B32 1000
%2:vgpr_32 = COPY $vgpr0
%3:vgpr_32 = V_MAD_U32_U24_e64 %0, %2, %2, 0, implicit $exec
%4:sreg_32 = S_ADD_I32 %0, %1, implicit-def $scc
%5:vgpr_32 = V_MAD_U32_U24_e64 %1, %2, %3, 0, implicit $exec
S_ENDPGM 0, implicit %4, implicit %5
`;
  await app.open({ text, mcpu: "gfx900", passes: ["si-fold-operands"] });
  const reasons = app.view.locator(".reasons");
  await app.view.getByText("S_ENDPGM").click();
  await expect(reasons).toContainText("The pass found nothing to do here");
  await app.view.getByText("V_MAD_U32_U24_e64").last().click();
  await expect(reasons).toContainText(
    "Why not? The value of S_MOV_B32 (line 5) is not folded into it: the value would be a literal",
  );
});

test("the scheduler says what it did to pressure and to occupancy", async ({ app, page }) => {
  const text = `%0:vgpr_32 = V_MOV_B32_e32 0, implicit $exec
S_ENDPGM 0, implicit %0
`;
  await app.open({ text, mcpu: "gfx900", passes: ["machine-scheduler"] });
  const summary = page.getByRole("list", { name: "Summary" });
  await expect(summary).toContainText("live vector registers stays at 1");
  await expect(summary).toContainText("stays at 10 waves a SIMD");
});
