//! Tests of a run's limits, which are too large to reach by submitting.

use twinslot_types::{Machine, Work};

use super::*;
use crate::host::fixture::create_run;
use crate::protocol::agent::LayoutBuilder;

#[test]
fn reserve_slot_enforces_node_and_block_limits() {
    let shared = create_run(Machine::default());
    let three_blocks = CoreRequirements::from(Work { blocks: 3, ..Work::default() });
    let mut builder = LayoutBuilder::default();
    (0..2).for_each(|_| _ = builder.add_node(three_blocks, []));
    let layout = builder.build();
    let (task, definition) =
        (SubmitRequest::Task(three_blocks), SubmitRequest::Definition(&layout));
    // A queue cell counts two turns for each block, in 32 bits.
    let (nodes_max, blocks_max) = (536_870_911, u64::from(u32::MAX - 2) / 2);
    for (request, node_count, block_count, accepted_count) in [
        (task, nodes_max, blocks_max - 6, 2),
        (task, 0, blocks_max - 5, 1),
        (definition, nodes_max - 2, blocks_max - 12, 2),
        (definition, 0, blocks_max - 11, 1),
        (definition, nodes_max - 1, 0, 0),
    ] {
        let mut orchestrator = Orchestrator::new(&shared).with_counts(node_count, block_count);
        let errors = [(); 3].map(|()| orchestrator.reserve_slot(&shared, request).err());
        let expected = |index| (index >= accepted_count).then_some(SubmitError::TooManyTasks);
        assert_eq!(errors, [0, 1, 2].map(expected));
    }
}
