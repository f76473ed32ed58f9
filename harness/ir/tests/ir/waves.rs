use wavediff_ir::{Launch, Undefined};

use crate::trial;

/// `body` has the lane's number in `%id`, and leaves `%r`.
fn lanes(exec: u64, body: &str) -> Result<Vec<Option<u64>>, Undefined> {
    let text = format!(
        "define i32 @f() {{ %id = call i32 @llvm.amdgcn.workitem.id.x() {body} ret i32 %r }}"
    );
    let trial = trial(&text.replace("@.", "@llvm.amdgcn."), &Launch::wave(exec, 32))?;
    Ok(trial.results.iter().map(|result| result[0].known()).collect())
}

#[test]
fn lanes_read_each_other_as_the_manuals_say() {
    for (call, expected) in [
        ("ballot.i32(i1 true)", [Some(0x10016); 4]),
        ("readfirstlane.i32(i32 %id)", [Some(1); 4]),
        ("readlane.i32(i32 %id, i32 3)", [None; 4]),
        ("writelane.i32(i32 9, i32 4, i32 %id)", [1, 2, 9, 16].map(Some)),
        ("mbcnt.lo(i32 7, i32 10)", [11, 12, 13, 13].map(Some)),
        (
            "update.dpp.i32(i32 99, i32 %id, i32 273, i32 15, i32 15, i1 false)",
            [99, 1, 99, 99].map(Some),
        ),
        (
            "update.dpp.i32(i32 99, i32 %id, i32 258, i32 1, i32 15, i1 true)",
            [0, 4, 0, 99].map(Some),
        ),
        (
            "permlanex16.i32(i32 0, i32 %id, i32 4, i32 0, i1 false, i1 false)",
            [16, 16, 16, 4].map(Some),
        ),
        ("ds.swizzle(i32 %id, i32 3103)", [2, 1, 0, 0].map(Some)),
        ("ds.bpermute(i32 64, i32 %id)", [Some(16); 4]),
        ("ds.permute(i32 64, i32 %id)", [Some(0), Some(0), Some(0), None]),
        ("wave.reduce.umax.i32(i32 %id, i32 0)", [Some(16); 4]),
    ] {
        assert_eq!(lanes(0x10016, &format!("%r = call i32 @.{call}")).unwrap(), expected, "{call}");
    }
}

#[test]
fn lanes_meet_again_after_a_loop_whatever_the_order_of_its_blocks() {
    let body = "br label %head
        head: %n = phi i32 [ 0, %0 ], [ %next, %latch ] %seen = phi i32 [ 0, %0 ], [ %mask, %latch ]
          %done = icmp eq i32 %n, %id br i1 %done, label %exit, label %latch
        latch: %mask = call i32 @.ballot.i32(i1 true) %next = add i32 %n, 1 br label %head
        exit: %all = call i32 @.ballot.i32(i1 true) %high = shl i32 %all, 8 %r = or i32 %high, %seen";
    assert_eq!(lanes(0b1111, body).unwrap(), [0xf00, 0xf0e, 0xf0c, 0xf08].map(Some));
}

#[test]
fn what_depends_on_where_lanes_meet_is_not_judged() {
    let early_exit = "br label %head
        head: %n = phi i32 [ 0, %0 ], [ %next, %latch ]
          %done = icmp eq i32 %n, %id br i1 %done, label %left, label %latch
        latch: %next = add i32 %n, 1 %more = icmp ult i32 %n, 1 br i1 %more, label %head, label %end
        left: %mask = call i32 @.ballot.i32(i1 true) br label %end
        end: %r = phi i32 [ %mask, %left ], [ 0, %latch ]";
    let whole_wave = "%s = call i32 @.set.inactive.i32(i32 %id, i32 0)
        %t = call i32 @.ballot.i32(i1 true) %r = call i32 @.strict.wwm.i32(i32 %t)";
    let loading = "%p = alloca i32, addrspace(5) store i32 %id, ptr addrspace(5) %p
        %v = load i32, ptr addrspace(5) %p %r = call i32 @.strict.wwm.i32(i32 %v)";
    for body in [early_exit, whole_wave, loading, "%r = call i32 @.readlane.i32(i32 1, i32 %id)"] {
        assert_eq!(lanes(0b1111, body), Err(Undefined::Divergent), "{body}");
    }
}

#[test]
fn whole_wave_code_sees_the_lanes_that_are_not_active() {
    let body = "%s = call i32 @.set.inactive.i32(i32 %id, i32 100) %t = add i32 %s, 1
        %u = call i32 @.update.dpp.i32(i32 9, i32 %t, i32 273, i32 15, i32 15, i1 false)
        %r = call i32 @.strict.wwm.i32(i32 %u)";
    assert_eq!(lanes(0b1101, body).unwrap(), [9, 101, 3].map(Some));
    assert_eq!(
        lanes(0b1101, &body.replace("add i32 %s", "add i32 %id")).unwrap(),
        [Some(9), None, Some(3)]
    );
}

#[test]
fn a_killed_lane_has_no_result_and_no_vote() {
    let text = "define amdgpu_ps i32 @f() { %id = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
        %stays = icmp ne i32 %id, 1 call void @llvm.amdgcn.kill(i1 %stays)
        %r = call i32 @llvm.amdgcn.ballot.i32(i1 true) ret i32 %r }";
    let results = trial(text, &Launch::wave(7, 32)).unwrap().results;
    assert!(results.iter().map(|own| own[0].known()).eq([Some(5), None, Some(5)]));
}

#[test]
fn a_lane_that_is_undefined_gets_the_input_of_another() {
    let text = "define i8 @f(i8 %a, i1 %b) { %d = zext i1 %b to i8 %r = udiv i8 %a, %d ret i8 %r }";
    let trial = trial(text, &Launch::wave(u64::MAX, 64)).unwrap();
    assert!(
        trial
            .arguments
            .iter()
            .zip(&trial.results)
            .all(|(own, result)| result[0].known() == Some(own[0]))
    );
    assert!(trial.arguments.iter().any(|own| own[0] != trial.arguments[0][0]));
}
