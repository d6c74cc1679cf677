//! The cores that a task needs, which determine its ready queue and whether a machine can run it.

use twinslot_trace::{Machine, Queue, Task, Work, code};

/// The cores that one block needs, all in one cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Parts {
    /// Matrix cores: 0 or 1.
    pub matrix: u32,
    /// Vector cores: 0 to 2.
    pub vector: u32,
}

impl Parts {
    /// One matrix core and two vector cores.
    pub const WHOLE_CLUSTER: Self = Self { matrix: 1, vector: 2 };

    /// Returns the cores that one block of `work` needs, ignoring its predicate.
    pub fn from_work(work: &Work) -> Self {
        let [aic, aiv0, aiv1] = work.kernel_ids().map(|id| u32::from(id >= 0));
        Self { matrix: aic, vector: aiv0 + aiv1 }
    }

    /// Returns the total number of cores.
    pub fn count(self) -> u32 {
        self.matrix + self.vector
    }

    /// Returns how many such blocks fit the cores of `cluster` at once, or `None` for a dummy.
    pub fn count_blocks_per_cluster(self, cluster: Self) -> Option<u32> {
        [(cluster.matrix, self.matrix), (cluster.vector, self.vector)]
            .into_iter()
            .filter_map(|(core_count, needed_count)| core_count.checked_div(needed_count))
            .min()
    }
}

/// Returns each error code with which `machine` may reject `task`, ignoring its predicate. It is
/// empty if the machine can run the task.
pub fn list_refusal_codes(task: &Task, machine: &Machine) -> impl Iterator<Item = i32> {
    let cluster = Parts { matrix: machine.matrix_cores, vector: machine.vector_cores };
    let find_code =
        move |work: Work| match Parts::from_work(&work).count_blocks_per_cluster(cluster)? {
            0 => Some(code::INVALID_TASK),
            block_count => (work.sync_start && work.blocks > block_count * machine.clusters)
                .then_some(code::SYNC_START_TOO_WIDE),
        };
    let has_too_many_nodes = task.nodes.len() > machine.node_slots as usize;
    let own_work = task.nodes.is_empty().then_some(task.work);
    let works = task.nodes.iter().map(|node| node.work).chain(own_work);
    has_too_many_nodes.then_some(code::INVALID_TASK).into_iter().chain(works.filter_map(find_code))
}

/// Returns the ready queue for `work`, assuming that its predicate is not false.
pub fn select_ready_queue(work: &Work) -> Queue {
    let Parts { matrix, vector } = Parts::from_work(work);
    match (matrix, vector, work.sync_start) {
        (0, 0, _) => Queue::Dummy,
        (1, 0, false) => Queue::Aic,
        (1, 0, true) => Queue::SyncAic,
        (0, 1, false) => Queue::Aiv,
        (0, 1, true) => Queue::SyncAiv,
        (_, _, false) => Queue::Mix,
        (_, _, true) => Queue::SyncMix,
    }
}
