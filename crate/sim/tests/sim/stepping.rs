use wavemir_sim::{Launch, Runnable, Stepper};

use crate::{document, functions};

fn stepper(body: &str) -> Stepper {
    let functions = functions("gfx900", &document("f", "", body));
    Runnable::new(&functions[0], &[]).stepper(&Launch::default()).unwrap()
}

fn value(stepper: &Stepper, name: &str) -> Option<u32> {
    stepper.registers(100).iter().find(|register| register.name == name)?.words[0][0].known()
}

#[test]
fn a_step_says_what_it_wrote_spoilt_and_stored() {
    let mut stepper = stepper(
        "
        %a:vgpr_32 = V_MOV_B32_e32 5 +x
        %b:vgpr_32 = V_NOT_B32_e32 killed %a +x
        DS_WRITE_B32_gfx9 $vgpr0, %b, 0, 0 +x",
    );
    let first = stepper.position().next;
    stepper.forward();
    assert_eq!(stepper.position().last, first);
    stepper.forward();
    let touched: Vec<_> = stepper
        .registers(0)
        .into_iter()
        .map(|state| (state.name, state.written, state.spoilt))
        .collect();
    assert_eq!(touched, [("%a".into(), false, true), ("%b".into(), true, false)]);
    stepper.forward();
    assert_eq!(stepper.stores().iter().filter(|store| store.value.bits == !5).count(), 64);
    stepper.back();
    stepper.back();
    assert_eq!((value(&stepper, "%a"), value(&stepper, "%b")), (Some(5), None));
}

#[test]
fn seeking_reaches_any_step_of_a_long_run() {
    let mut stepper = stepper(
        "
        bb.0:
        $sgpr0 = S_MOV_B32 0
        bb.1:
        $sgpr0 = S_ADD_U32 $sgpr0, 1, implicit-def $scc
        S_CMP_LT_U32 $sgpr0, 30000, implicit-def $scc
        S_CBRANCH_SCC1 %bb.1, implicit $scc
        bb.2:
        S_ENDPGM 0",
    );
    for step in [1024, 1025, 80_000, 2, 2048, 70_001, 2049] {
        stepper.seek(step);
        assert_eq!(
            (stepper.position().step, value(&stepper, "$sgpr0")),
            (step, Some((step as u32 + 1) / 3))
        );
    }
    stepper.seek(u64::MAX);
    let end = stepper.position();
    assert_eq!(
        (end.step, end.is_stopped, end.next, end.last.is_some()),
        (90_002, true, None, true)
    );
}

#[test]
fn stepping_back_from_a_fault_clears_it() {
    let mut stepper = stepper("$sgpr0 = S_MOV_B32 0\nS_TRAP 2");
    stepper.seek(9);
    assert_eq!((stepper.position().step, stepper.findings().len()), (1, 1));
    stepper.back();
    assert_eq!((stepper.position().step, stepper.findings().len()), (1, 0));
}
