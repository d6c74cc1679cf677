//! Runs an agent's steps one operation at a time, in a coroutine.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};
use twinslot_explore::Limit;

use super::{Program, Request};

/// Enough for a panic to print its backtrace. Pages that are never touched cost nothing.
const STACK_BYTES: usize = 512 * 1024;
/// A thread keeps this many stacks after a run that needed more.
const RETAINED_STACK_COUNT: usize = 32;
/// The reply to `Request::StepEnd` that terminates the coroutine.
const TERMINATE: u64 = 1;

thread_local! {
    /// Mapping a stack takes longer than a small run does.
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// Allocates the stacks for a run of `agent_count` agents on the calling thread. Without this call,
/// a run that cannot allocate one panics.
///
/// # Errors
/// [`Limit::Allocation`]. The thread's unused stacks are then freed.
pub fn reserve_stacks(agent_count: usize) -> Result<(), Limit> {
    SPARE_STACKS.with_borrow_mut(|stacks| {
        // Each stack takes two of the process's memory mappings, of which there are about 65,000.
        stacks.truncate(agent_count.max(RETAINED_STACK_COUNT));
        while stacks.len() < agent_count {
            let stack = DefaultStack::new(STACK_BYTES).inspect_err(|_| stacks.clear());
            stacks.push(stack.map_err(|_| Limit::Allocation)?);
        }
        Ok(())
    })
}

type AgentCoroutine<P> =
    Coroutine<u64, Request<<P as Program>::Observation>, <P as Program>::Agent>;

/// One agent, suspended at its next request.
pub(crate) struct Stepper<P: Program> {
    coroutine: Option<AgentCoroutine<P>>,
    /// Whether the current step has made a request.
    is_mid_step: bool,
}

impl<P: Program> Stepper<P> {
    pub fn new(program: &Rc<P>, mut agent: P::Agent) -> Self {
        let stack = SPARE_STACKS.with_borrow_mut(Vec::pop);
        let stack = stack.unwrap_or_else(|| {
            DefaultStack::new(STACK_BYTES).expect("cannot allocate an agent's stack")
        });
        let program = Rc::clone(program);
        let coroutine = Coroutine::with_stack(stack, move |yielder, _| {
            let context = program.context();
            context.with_yielder(yielder, || {
                while context.send_request(Request::StepEnd(program.run_step(&mut agent)))
                    != TERMINATE
                {}
                agent
            })
        });
        Self { coroutine: Some(coroutine), is_mid_step: false }
    }

    /// Sends `reply` to the agent's last request, and returns its next request or its panic
    /// message. `reply` is 0 for an observation, for the end of a step and for the first call.
    #[inline]
    pub fn resume(&mut self, reply: u64) -> Result<Request<P::Observation>, String> {
        let coroutine = self.coroutine.as_mut().expect("present until dropped");
        match catch_unwind(AssertUnwindSafe(|| coroutine.resume(reply))) {
            Ok(CoroutineResult::Yield(mut request)) => {
                if let Request::Observation { is_atomic, .. } = &mut request {
                    *is_atomic &= self.is_mid_step;
                }
                self.is_mid_step = !matches!(request, Request::StepEnd(_));
                Ok(request)
            }
            Ok(CoroutineResult::Return(_)) => unreachable!("only `finish_agent` ends the loop"),
            Err(payload) => Err(extract_panic_message(&*payload)),
        }
    }

    /// Terminates the coroutine and returns the agent. The last request must be `StepEnd`.
    pub fn finish_agent(&mut self) -> P::Agent {
        let coroutine = self.coroutine.as_mut().expect("present until dropped");
        coroutine.resume(TERMINATE).as_return().expect("the agent is between steps")
    }
}

impl<P: Program> Drop for Stepper<P> {
    fn drop(&mut self) {
        if let Some(mut coroutine) = self.coroutine.take() {
            coroutine.force_unwind();
            SPARE_STACKS.with_borrow_mut(|spare| spare.push(coroutine.into_stack()));
        }
    }
}

/// Returns the message in the `payload` of a caught panic.
pub fn extract_panic_message(payload: &(dyn Any + Send)) -> String {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic with no message").into()
}
