//! Descriptions of the error codes of the runtime and the driver.

pub(crate) fn describe_runtime_code(code: i32) -> Option<&'static str> {
    Some(match code {
        1 => "one scope has as many tasks as the ring has slots",
        2 => "no output memory was freed",
        3 => "no task slot was freed",
        4 => "no dependency entry was freed",
        5 => "a submission was malformed",
        6 => "one task has too many producers",
        7 => "a sync-start task has more blocks than there are cores",
        8 => "the orchestrator's wait for a tensor timed out",
        9 => "the orchestration code aborted",
        10 => "a scope's task table is full",
        11 => "the tensor map is full",
        100 => "the schedulers made no progress before their timeout",
        101 => "a deferred completion had an invalid record",
        102 => "too many completions were deferred",
        103 => "a deferred completion could not be registered",
        104 => "a ready queue was full",
        110 => "a kernel panicked",
        111 => "the caller cancelled the run",
        _ => return None,
    })
}

pub(crate) fn describe_driver_code(code: u32) -> Option<&'static str> {
    Some(match code {
        507_018 => "a generic exception on the scheduling processor, which identifies no cause",
        507_014 => "the driver's timeout for the cores expired",
        507_017 => "the driver's timeout for the scheduling processor expired",
        507_046 => "the driver's timeout for the stream expired",
        507_015 => "a core faulted, or was trapped",
        507_000 | 507_899 | 507_901 | 107_022 | 207_001 => {
            "usually a consequence of an earlier error"
        }
        _ => return None,
    })
}
