//! Every exported call, in a worker of a real browser, against the library that it wraps.

use std::cell::Cell;
use std::rc::Rc;

use js_sys::JSON;
use serde_json::{Value, json, to_value};
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;
use wasm_bindgen_test::{wasm_bindgen_test, wasm_bindgen_test_configure};
use wavemir_wasm::{self as api, Session};

wasm_bindgen_test_configure!(run_in_dedicated_worker);

const LOOP: &str = include_str!("../../../tests/inputs/loop.mir");
const ALLOCATED: &str = include_str!("../../../tests/inputs/allocated.mir");
const USE_AFTER_KILL: &str = include_str!("../../../tests/inputs/use-after-kill.mir");
const LOG: &str = include_str!("../../../tests/inputs/saxpy.log");

fn given<T: Tsify>(value: Value) -> Ts<T> {
    Ts::new_unchecked(JSON::parse(&value.to_string()).unwrap())
}

fn got(value: impl Into<JsValue>) -> Value {
    serde_json::from_str(&String::from(JSON::stringify(&value.into()).unwrap())).unwrap()
}

fn options() -> Value {
    json!({"mcpu": "gfx900", "passes": ["si-shrink-instructions", "livevars"]})
}

fn native_options() -> wavemir::Options {
    serde_json::from_value(options()).unwrap()
}

fn session(text: &str) -> Session {
    Session::new(text.into(), Some(given(options())), None, None).unwrap()
}

fn message(error: JsError) -> String {
    JsValue::from(error).unchecked_into::<js_sys::Error>().message().into()
}

#[wasm_bindgen_test]
fn run_and_compare_give_plain_objects() {
    let report = got(api::run(LOOP, Some(given(options()))).unwrap());
    assert_eq!(report, to_value(wavemir::run(LOOP, &native_options())).unwrap());
    assert_eq!(report["timelines"][0]["steps"][2]["flags"][0]["kind"], "killed");
    let compared = got(api::compare(vec![LOG.into()], None).unwrap());
    assert_eq!(compared, to_value(wavemir::compare(&[LOG], &Default::default())).unwrap());
    assert_eq!(compared["functions"], json!(["saxpy"]));
}

#[wasm_bindgen_test]
fn bad_input_is_a_problem_and_bad_calls_throw() {
    assert_eq!(got(api::run("é S_NOP", None).unwrap())["problems"][0]["severity"], "error");
    assert!(api::run("", Some(given(json!({"passes": 1})))).is_err());
    assert_eq!(message(session(LOOP).changes(9).err().unwrap()), "step 9 did not run");
}

#[wasm_bindgen_test]
fn the_audit_finds_a_missing_wait() {
    let text = "$vgpr0 = GLOBAL_LOAD_DWORD $vgpr4_vgpr5, 0, 0, implicit $exec
$vgpr1 = V_NOT_B32_e32 $vgpr0, implicit $exec
S_ENDPGM 0";
    let report = got(api::audit(text, Some(given(json!({"mcpu": "gfx942"})))).unwrap());
    assert_eq!(report["problems"][0]["code"], "missing-wait");
}

#[wasm_bindgen_test]
fn bytes_are_disassembled() {
    let (options, what) = (given(json!({"mcpu": "gfx900"})), given(json!({"disassemble": true})));
    let translation = got(api::mc("[0x00,0x00,0x81,0xbf]", Some(options), Some(what)).unwrap());
    assert_eq!(translation["text"], "\ts_endpgm\n");
}

#[wasm_bindgen_test]
fn the_limits_hold() {
    let code = |text: &str| got(api::run(text, None).unwrap())["problems"][0]["code"].clone();
    assert_eq!(code(&" ".repeat(33 << 20)), "limit");
    assert_eq!(code(&format!("name: f\nstack: {}", "[".repeat(100_000))), "header-value");
    assert_eq!(code("bb.4000000000:\n%4000000000:vgpr_32 = IMPLICIT_DEF"), Value::Null);
}

#[wasm_bindgen_test]
fn tools_need_no_session() {
    assert_eq!(got(api::catalog().unwrap())["fixes"][0]["name"], "i1-valu");
    assert_eq!(
        got(api::inspect(LOOP).unwrap())["runLines"][0]["options"]["passes"],
        options()["passes"]
    );
    assert!(
        got(api::commands(given(options())).unwrap())["llc"]
            .as_str()
            .unwrap()
            .starts_with("llc -mtriple=amdgcn -mcpu=gfx900")
    );
    assert_eq!(got(api::complete("S_ENDPG", "gfx900").unwrap())["choices"][0]["name"], "S_ENDPGM");
    assert_eq!(got(api::hover("COPY killed %0", 6, "").unwrap())["title"], "killed");
    assert!(api::hover("", 0, "").unwrap().is_none());
    assert_eq!(got(api::parts("COPY %10").unwrap())["registers"], json!([{"from": 5, "to": 8}]));
    assert!(api::refusals("gfx900").unwrap().is_empty());
    assert_eq!(api::decode(b"\xff\xfea\0"), "a");
}

#[wasm_bindgen_test]
fn reduce_reports_progress() {
    let calls = Rc::new(Cell::new(0));
    let counter = calls.clone();
    let progress = Closure::<dyn Fn()>::new(move || counter.set(counter.get() + 1)).into_js_value();
    let reduction = got(api::reduce(
        USE_AFTER_KILL,
        given(options()),
        given(json!({})),
        Some(progress.unchecked_into()),
    )
    .unwrap());
    assert!(calls.get() > 0 && !reduction["text"].as_str().unwrap().contains("V_NOT"));
}

#[wasm_bindgen_test]
fn a_session_shows_changes_and_flow() {
    let (mut session, mut native) = (session(LOOP), wavemir::Session::new(LOOP, &native_options()));
    assert_eq!(got(session.report().unwrap()), to_value(native.report()).unwrap());
    assert_eq!(got(session.changes(2).unwrap()), to_value(native.changes(2).unwrap()).unwrap());
    assert_eq!(got(session.liveness(1).unwrap()), to_value(native.liveness(1).unwrap()).unwrap());
    assert_eq!(got(session.cfg(0).unwrap())["blocks"][1]["successors"], json!([1, 2]));
    assert_eq!(got(session.history(0, 1, 22).unwrap())[0]["pass"], "livevars");
    assert_eq!(
        got(session.references(LOOP.find("%0:").unwrap() as u32).unwrap())["uses"][0]["line"],
        15
    );
    assert!(session.mir(1).unwrap().contains("V_XOR_B32_e32"));
    assert!(session.lit_test(1).unwrap().contains("CHECK-LABEL"));
}

#[wasm_bindgen_test]
fn a_session_opens_a_pass_at_a_time() {
    let mut opening = api::Opening::new(LOOP.into(), Some(given(options())), None, None).unwrap();
    while opening.advance() {}
    let mut opened = opening.finish();
    let changes: Value = serde_json::from_str(&opened.changes_as_json(2).unwrap()).unwrap();
    assert_eq!(changes, got(session(LOOP).changes(2).unwrap()));
    assert_eq!(got(opened.follow(0, 1, 22, 2).unwrap())["start"], 27);
}

#[wasm_bindgen_test]
fn a_session_encodes() {
    let mut session = session(ALLOCATED);
    assert_eq!(got(session.encoding(0).unwrap())["rows"][1]["bytes"], "87 02 02 7e");
    assert_eq!(got(session.bits(0, 1).unwrap())[0]["format"], "VOP1");
    assert!(session.assembly(0).unwrap().contains("v_mov_b32_e32 v1, 7"));
    assert!(session.object(0).unwrap().starts_with(b"\x7fELF"));
}

#[wasm_bindgen_test]
fn a_session_simulates() {
    let inputs = || given(json!({"values": "$vgpr0 = 1\n$vgpr1 = 10"}));
    let wave = got(session(LOOP).wave(0, inputs(), 1000).unwrap());
    let result =
        wave["registers"].as_array().unwrap().iter().find(|row| row["name"] == "%7").unwrap();
    assert_eq!(result["values"][63], 31 ^ 10);
    assert_eq!(got(session(LOOP).check_lanes(1, inputs()).unwrap())["verdict"], "same");
}

#[wasm_bindgen_test]
fn a_session_compares() {
    let mut session =
        Session::compare(vec!["USE %0".into(), "USE killed %0".into()], None, None).unwrap();
    assert_eq!(got(session.changes(1).unwrap())["flags"][0]["action"], "added");
}
