//! Tasks of every shape: blocks, mix, dummies, predicates, Definitions and sync-start.

use twinslot_trace::UnboundedWorkload;

use super::*;

const DEFAULT_ENGINES: &[Engine] = &[Search, Model, Sim, Shuttle];
const PAIR: Work = Work { kernels: Some([0, 0, -1]), ..Work::of(Shape::Mix) };

/// The predicate reads its producers' outputs, which takes fewer states than a kernel.
const SKIPPED: Work = Work { predicate: Some(false), ..AIV };

fn build_submission(deps: &[u32], nodes: &[&[u32]]) -> Task {
    let nodes = Scenario::new(Machine::default(), nodes).tasks;
    Task { deps: deps.to_vec(), nodes, ..Task::default() }
}

fn sync_start_work(blocks: u32) -> Work {
    Work { blocks, sync_start: true, ..AIV }
}

pub(super) fn list_scenarios() -> Vec<NamedScenario> {
    [list_task_scenarios(), list_definition_scenarios(), list_sync_start_scenarios()].concat()
}

fn list_task_scenarios() -> Vec<NamedScenario> {
    let whole = |machine, tasks| Subject::Whole(build_scenario(machine, tasks));
    let with_matrix = |schedulers| Machine { matrix_cores: 1, ..build_machine(schedulers) };
    let passed = Work { predicate: Some(true), ..AIV };
    vec![
        standard_scenario(
            "blocks",
            "two schedulers share the blocks of a task, and either completes it",
            DEFAULT_ENGINES,
            whole(build_machine(2), &[(&[], Work { blocks: 2, ..AIV })]),
            Requeue | Close,
        ),
        standard_scenario(
            "mix",
            "a block of two parts, and a matrix task after it",
            DEFAULT_ENGINES,
            whole(with_matrix(1), &[(&[], PAIR), (&[0], Work::of(Shape::Aic))]),
            MixDispatch | Kept | Close,
        ),
        standard_scenario(
            "predicates",
            "a false predicate, a dummy and a true predicate forward a kernel's output",
            DEFAULT_ENGINES,
            whole(
                build_machine(1),
                &[(&[], AIV), (&[0], SKIPPED), (&[1], Work::of(Shape::Dummy)), (&[2], passed)],
            ),
            SkippedCompletion | DummyCompletion | Kept | Close,
        ),
        standard_scenario(
            "refusal",
            "a sync-start task that is wider than the machine fails the run",
            &[Search, Model],
            whole(build_machine(1), &[(&[], AIV), (&[], sync_start_work(2))]),
            Refusal | Settle,
        ),
        deep_scenario(
            "blocks-join",
            "a consumer reads what both blocks of a task wrote, on two schedulers",
            DEFAULT_ENGINES,
            whole(build_machine(2), &[(&[], Work { blocks: 2, ..AIV }), (&[0], SKIPPED)]),
            Requeue | SkippedCompletion | Close,
        ),
        deep_scenario(
            "blocks-spill",
            "tasks return to the spill list between their blocks, while two schedulers pop it",
            DEFAULT_ENGINES,
            whole(
                Machine { queue_slots: 1, slots: 1, ..build_machine(2) },
                &[(&[], AIV), (&[], Work { blocks: 2, ..AIV })],
            ),
            Requeue | Spill | Close,
        ),
    ]
}

fn list_definition_scenarios() -> Vec<NamedScenario> {
    let whole = |machine, tasks: &[Task]| {
        Subject::Whole(Scenario { tasks: tasks.to_vec(), ..Scenario::new(machine, &[]) })
    };
    let graph = Prepare | Launch | Close;
    let skipped = |deps: &[u32]| Task { deps: deps.to_vec(), work: SKIPPED, ..Task::default() };
    let build_skipped_submission =
        |deps| Task { nodes: vec![skipped(&[])], ..build_submission(deps, &[]) };
    vec![
        standard_scenario(
            "definition",
            "a submission is prepared as its producer completes, and its nodes fork and join",
            DEFAULT_ENGINES,
            whole(
                build_machine(1),
                &[Task::default(), build_submission(&[0], &[&[], &[], &[0, 1]])],
            ),
            graph | Kept | EarlyConsumer | LateConsumer,
        ),
        standard_scenario(
            "node-reuse",
            "a second submission waits for the first one's node slot",
            DEFAULT_ENGINES,
            whole(
                Machine { node_slots: 1, ..build_machine(1) },
                &[build_submission(&[], &[&[]]), build_submission(&[], &[&[]])],
            ),
            graph,
        ),
        deep_scenario(
            "definition-2",
            "two schedulers run a submission of two last nodes, and a consumer reads what both wrote",
            DEFAULT_ENGINES,
            whole(build_machine(2), &[build_submission(&[], &[&[], &[]]), skipped(&[0])]),
            graph,
        ),
        deep_scenario(
            "prepare-2",
            "one scheduler prepares a submission while the other completes its producer",
            DEFAULT_ENGINES,
            whole(build_machine(2), &[Task::default(), build_skipped_submission(&[0])]),
            graph,
        ),
        deep_scenario(
            "node-reuse-2",
            "one scheduler prepares a node slot that the other has just used",
            DEFAULT_ENGINES,
            whole(
                Machine { node_slots: 1, ..build_machine(2) },
                &[build_skipped_submission(&[]), build_skipped_submission(&[])],
            ),
            graph,
        ),
    ]
}

fn list_sync_start_scenarios() -> Vec<NamedScenario> {
    let across = Reserve | SyncAcrossSchedulers;
    vec![
        standard_scenario(
            "sync-start",
            "two schedulers reserve a core each",
            DEFAULT_ENGINES,
            Subject::Whole(build_scenario(build_machine(2), &[(&[], sync_start_work(2))])),
            across | Close,
        ),
        mark_slow(standard_scenario(
            "sync-error",
            "sync-start, with an error at any step",
            DEFAULT_ENGINES,
            Subject::Whole(
                build_scenario(build_machine(2), &[(&[], sync_start_work(2))]).with_cancellation(),
            ),
            across | Close | Settle,
        )),
        standard_scenario(
            "sync-busy",
            "a sync-start task waits for a core that is running an ordinary one",
            DEFAULT_ENGINES,
            Subject::Whole(build_scenario(
                build_machine(1),
                &[(&[], AIV), (&[], sync_start_work(1)), (&[], AIV)],
            )),
            Reserve | Close,
        ),
        standard_scenario(
            "sync-stream",
            "no stream of ordinary tasks starves a sync-start task",
            &[Model],
            Subject::Whole(Scenario {
                unbounded_workload: Some(UnboundedWorkload::Stream),
                ..build_scenario(
                    Machine { slots: 1, ..build_machine(2) },
                    &[(&[], sync_start_work(2))],
                )
            }),
            across,
        ),
        standard_scenario(
            "sync-stream-pending",
            "sync-stream on one core, whose pending slot could keep it busy forever",
            &[Model],
            Subject::Whole(Scenario {
                unbounded_workload: Some(UnboundedWorkload::Stream),
                ..build_scenario(build_machine(1), &[(&[], sync_start_work(1))])
            }),
            Reserve | CaseB,
        ),
        deep_scenario(
            "sync-two",
            "two sync-start tasks that each need the whole machine",
            DEFAULT_ENGINES,
            Subject::Whole(build_scenario(
                build_machine(2),
                &[(&[], sync_start_work(2)), (&[], sync_start_work(2))],
            )),
            across | Close,
        ),
        deep_scenario(
            "sync-mixed",
            "a sync-start task and an ordinary one, on two schedulers",
            DEFAULT_ENGINES,
            Subject::Whole(build_scenario(
                build_machine(2),
                &[(&[], AIV), (&[], sync_start_work(2))],
            )),
            across | Close,
        ),
    ]
}
