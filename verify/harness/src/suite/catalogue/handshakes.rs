//! Scenarios of one core and its scheduler.

use super::*;

pub(super) fn list_scenarios() -> Vec<NamedScenario> {
    // The wrap comes between the first task and the second.
    let wrapping = Machine { first_token: 0x7FFF_FFEF, ..build_machine(1) };
    let two_buffers = Machine { payload_buffers: 2, ..wrapping };
    let handshake = |machine, tasks| Subject::Handshake(independent_tasks(machine, tasks));
    let required_transitions = Transition::CASES | TokenWrap;
    vec![
        standard_scenario(
            "handshake",
            "the four cases on one core, across a token wrap",
            &[Search, Model],
            handshake(wrapping, 4),
            required_transitions,
        ),
        mark_slow(standard_scenario(
            "handshake-two-buffers",
            "handshake, with a kernel that reads its payload buffer until its fin",
            &[Search, Model],
            handshake(two_buffers, 4),
            required_transitions,
        )),
        standard_scenario(
            "histories-2",
            "two tasks on one core have exactly the model's completion histories",
            &[Loom],
            handshake(wrapping, 2),
            required_transitions,
        ),
        deep_scenario(
            "histories-3",
            "histories-2 for three tasks",
            &[Loom],
            handshake(wrapping, 3),
            required_transitions,
        ),
        deep_scenario(
            "histories-3-two-buffers",
            "histories-3 with two payload buffers",
            &[Loom],
            handshake(two_buffers, 3),
            required_transitions,
        ),
    ]
}
