//! The protocol, stepped manually on one thread. The harness checks the invariants of every
//! schedule. These tests check the choices that affect only speed and fairness, and states it
//! cannot reach.

mod accesses;
mod audit;
mod counting_platform;
mod dispatch;
mod fixture;
mod idle_steps;
mod queue;
mod races;
