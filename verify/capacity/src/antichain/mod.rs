//! A maximum-weight antichain: a set of tasks with no path between any two.
//!
//! By Dilworth's theorem, its weight is the minimum number of chains that cover each task as often
//! as its weight. Each task starts as that many one-task chains, and each unit of flow from a
//! task's exit to a later task's entry joins two chains. A minimum cut then yields the antichain.

mod flow;
mod network;

use self::flow::{Amount, Preflow};
pub(crate) use self::network::Network;
use self::network::{get_entry, get_exit};

#[derive(Default)]
pub(crate) struct Antichain {
    pub(crate) weight: u64,
    /// Task indices, ascending. No member has a weight of 0.
    pub(crate) members: Vec<u32>,
}

impl Antichain {
    /// Returns a maximum-weight antichain. The sum of all weights must not exceed `total`.
    pub(crate) fn find_max(network: &Network, total: u64, get_weight: impl Fn(u32) -> u64) -> Self {
        if i32::try_from(total).is_ok() {
            Self::find_by_flow::<i32>(network, get_weight)
        } else {
            Self::find_by_flow::<i64>(network, get_weight)
        }
    }

    fn find_by_flow<A: Amount>(network: &Network, get_weight: impl Fn(u32) -> u64) -> Self {
        let tasks = 0..network.vertex_count() as u32 / 2;
        let flow = Preflow::<A>::maximize(network, tasks.clone().map(&get_weight));
        let is_cut =
            |&task: &u32| flow.is_stranded(get_exit(task)) && !flow.is_stranded(get_entry(task));
        let (mut weight, mut members) = (0, Vec::new());
        for (task, task_weight) in tasks.filter(is_cut).map(|task| (task, get_weight(task))) {
            weight += task_weight;
            members.extend((task_weight > 0).then_some(task));
        }
        debug_assert_eq!(weight, flow.count_chains(), "the antichain must match the chain cover");
        Self { weight, members }
    }
}
