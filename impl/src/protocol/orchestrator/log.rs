//! Logs the `submit` events of a submission.

use twinslot_types::{Event, Submission, TaskId};

use super::{Orchestrator, SubmitRequest};
use crate::protocol::{CoreRequirements, Environment, Kernels, Shared, Sink, Task};

impl Orchestrator {
    /// A Definition is logged as its nodes, followed by a dummy that depends on them.
    #[inline(always)]
    pub(super) fn log_submission<E: Environment>(
        &self,
        shared: &Shared<E>,
        task: Task,
        request: SubmitRequest<'_>,
        deps: impl Iterator<Item = Task> + Clone,
        kernel: &<E::Kernels as Kernels>::Kernel,
    ) {
        let (sink, deps) = (shared.env.sink(), deps.map(TaskId::from));
        let to_work = |requirements: CoreRequirements, node| {
            requirements.to_work(shared.env.kernels().peek_predicate(kernel, node))
        };
        let node_id = |index| TaskId::from(Task::node(self.node_count + index));
        let (requirements, node_count) = match request {
            SubmitRequest::Task(requirements) => (requirements, 0),
            SubmitRequest::Definition(layout) => {
                for (index, (node, producers)) in (0..).zip(layout.iter_with_producers()) {
                    let deps = || match producers {
                        [] => deps.clone().collect(),
                        _ => producers.iter().copied().map(node_id).collect(),
                    };
                    sink.emit(|| {
                        let work = to_work(node.requirements, Some(index));
                        let (task, node_of) = (node_id(index), Some(task.into()));
                        Event::Submit(Submission { task, work, deps: deps(), node_of })
                    });
                }
                (CoreRequirements::SUBMISSION, layout.node_count())
            }
        };
        sink.emit(|| {
            let deps = deps.chain((0..node_count).map(node_id)).collect();
            let work = to_work(requirements, None);
            Event::Submit(Submission { task: task.into(), work, deps, node_of: None })
        });
    }
}
